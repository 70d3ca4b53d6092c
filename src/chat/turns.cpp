#include "chat/turns.h"

#include <fmt/format.h>

#include <algorithm>

#include "text/unicode/whitespace.h"
#include "tokenmill/base/error.h"

namespace tokenmill::chat {
namespace {

using SegmentKind = Request::Segment::Kind;
constexpr std::string_view kGenerationBlockRemedy = "; use a template with {% generation %} blocks";

// Consecutive segments of one message. A segment is a message's content, reasoning or tool call,
// which markers locate in the rendered text. `span` is the run's byte range in that text.
struct SegmentRun {
  std::size_t message_index;
  IndexRange span;
};

// Returns the runs in text order, and records omitted reasoning in `out`. Throws DataError if the
// template omitted any other segment.
std::vector<SegmentRun> find_runs(const Conversation& conversation, const Request& request,
                                  const MarkedText& marked, RenderedChat& out) {
  std::vector<SegmentRun> runs;
  std::vector<bool> is_found(request.segments.size());
  for (const auto& [segment_index, span] : marked.segments) {
    if (segment_index >= is_found.size()) continue;
    is_found[segment_index] = true;
    const std::size_t message_index = request.segments[segment_index].message_index;
    if (runs.empty() || runs.back().message_index != message_index)
      runs.push_back({message_index, span});
    runs.back().span.end = span.end;
  }
  for (std::size_t segment_index = 0; segment_index < is_found.size(); ++segment_index) {
    const auto [message_index, kind] = request.segments[segment_index];
    if (is_found[segment_index]) continue;
    if (kind != SegmentKind::kReasoning)
      throw DataError(
          fmt::format("the template omits {} of message {} ({}); use a template that renders it, "
                      "or remove it from the message",
                      kind == SegmentKind::kCall ? "a tool call" : "the content", message_index,
                      conversation.messages[message_index].role));
    if (out.omitted_reasoning_indices.empty() ||
        out.omitted_reasoning_indices.back() != message_index)
      out.omitted_reasoning_indices.push_back(message_index);
  }
  return runs;
}

// Generation ends at the stop token, so whitespace after it is excluded from the turn.
RenderedChat::Turn find_turn_by_generation_blocks(const SegmentRun& run, const MarkedText& marked) {
  const auto first =
      std::ranges::upper_bound(marked.generation_blocks, run.span.begin, {}, &IndexRange::end);
  const auto last =
      std::ranges::lower_bound(marked.generation_blocks, run.span.end, {}, &IndexRange::end);
  if (last == marked.generation_blocks.end() || first > last || first->begin > run.span.begin)
    throw DataError(
        fmt::format("the template's {{% generation %}} blocks omit message {}", run.message_index));
  std::size_t end = last->end;
  if (const std::size_t trimmed_end = skip_whitespace_backward(marked.text, end, run.span.end);
      trimmed_end > run.span.end)
    end = trimmed_end;
  return {run.message_index, first->begin, end, {first->begin, end}};
}

void check_tools_are_rendered(const Conversation& conversation, std::string_view text) {
  for (const Json tool : conversation.tools) {
    const auto name =
        tool.is_object() ? tool.find("function").value_or(tool).find("name") : std::nullopt;
    if (name && !text.contains(name->string()))
      throw DataError(
          fmt::format("the template omits the tool {}; use a template that renders tools",
                      quote(name->string())));
  }
}

}  // namespace

RenderedChat find_turns(const Conversation& conversation, const Request& request,
                        std::string_view unmarked_text, MarkedText marked,
                        const TurnSyntax& syntax) {
  // A template that writes an escaped control token as ASCII JSON turns its marker into this.
  constexpr std::string_view kJsonEscapedMarker = "\\ufdd0";
  if (marked.text != unmarked_text ||
      (request.escaped_control_token_count > 0 && unmarked_text.contains(kJsonEscapedMarker)))
    throw RewriteError(
        "the template alters the message text of this row, so the rendered "
        "text cannot be attributed to its messages");
  check_tools_are_rendered(conversation, unmarked_text);
  RenderedChat out;
  const std::vector<SegmentRun> runs = find_runs(conversation, request, marked, out);
  for (std::size_t run_index = 0; run_index < runs.size(); ++run_index) {
    const auto& [message_index, span] = runs[run_index];
    const Message& message = conversation.messages[message_index];
    if (!message.is_trained && !message.ids) continue;
    if (!marked.generation_blocks.empty()) {
      out.turns.push_back(find_turn_by_generation_blocks(runs[run_index], marked));
      continue;
    }
    const IndexRange before{run_index > 0 ? runs[run_index - 1].span.end : 0, span.begin};
    const IndexRange after{span.end, run_index + 1 < runs.size() ? runs[run_index + 1].span.begin
                                                                 : unmarked_text.size()};
    const auto header = syntax.find_header(
        before.slice(unmarked_text),
        run_index > 0 && conversation.messages[runs[run_index - 1].message_index].is_tool());
    const auto stop = syntax.find_stop(after.slice(unmarked_text), !message.calls.empty());
    if (!header)
      throw DataError(
          fmt::format("cannot determine where the template starts the turn of message {}{}",
                      message_index, kGenerationBlockRemedy));
    if (!stop)
      throw DataError(fmt::format("the template writes no token that ends the turn of message {}{}",
                                  message_index, kGenerationBlockRemedy));
    out.turns.push_back({message_index,
                         before.begin + header->begin,
                         after.begin + stop->begin,
                         {before.begin + header->end, after.begin + stop->end}});
  }
  out.text = std::move(marked.text);
  return out;
}

void RenderedChat::replace_turn(const RenderedChat& other) {
  if (other.turns.empty()) return;
  const Turn& source_turn = other.turns.back();
  const auto target_turn =
      std::ranges::find(turns, source_turn.message_index, &Turn::message_index);
  if (target_turn == turns.end() ||
      std::ranges::count(other.omitted_reasoning_indices, source_turn.message_index) > 0)
    return;
  const IndexRange source_range{source_turn.header_offset, source_turn.stop_offset};
  // Unsigned arithmetic wraps around, so adding `size_change` also works for a shorter turn.
  const std::size_t size_change =
      source_range.size() - (target_turn->stop_offset - target_turn->header_offset);
  text.replace(target_turn->header_offset, target_turn->stop_offset - target_turn->header_offset,
               source_range.slice(other.text));
  target_turn->generated_range = {
      target_turn->header_offset + (source_turn.generated_range.begin - source_turn.header_offset),
      target_turn->generated_range.end + size_change};
  target_turn->stop_offset += size_change;
  for (Turn& later_turn : std::span(target_turn + 1, turns.end())) {
    for (std::size_t* offset : {&later_turn.header_offset, &later_turn.stop_offset,
                                &later_turn.generated_range.begin, &later_turn.generated_range.end})
      *offset += size_change;
  }
  std::erase(omitted_reasoning_indices, source_turn.message_index);
}

}  // namespace tokenmill::chat
