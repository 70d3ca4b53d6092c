#include "chat/turn_syntax.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "text/unicode/whitespace.h"

namespace tokenmill::chat {
namespace {

constexpr std::string_view kProbeUserMessage = R"({"role":"user","content":"u"})";
constexpr std::string_view kProbeAnswerMessage = R"({"role":"assistant","content":"a"})";
constexpr std::string_view kProbeResultMessage =
    R"({"role":"tool","name":"f","tool_call_id":"123456789","content":"r"})";

constexpr std::string_view kProbeCallMessage =
    R"({"role":"assistant","content":"","tool_calls":[{"type":"function","id":"123456789","function":{"name":"f","arguments":{"k":"v"}}}]})";

// Returns the size of a leading `<name>` or `[name]`, or 0.
std::size_t get_leading_tag_size(std::string_view text) {
  constexpr std::size_t kMaxTagSize = 64;
  if (text[0] != '<' && text[0] != '[') return 0;
  const std::size_t end = text.substr(0, kMaxTagSize).find_first_of("<>[] \n\"'", 1);
  return end != std::string_view::npos && end > 1 && text[end] == (text[0] == '<' ? '>' : ']')
             ? end + 1
             : 0;
}

std::size_t get_common_prefix_size(const auto& first, const auto& second) {
  return std::ranges::mismatch(first, second).in1 - first.begin();
}

}  // namespace

TurnSyntax::Atoms TurnSyntax::split_into_atoms(std::string_view text) const {
  Atoms atoms;
  std::size_t offset = 0;
  const auto add_atom = [&](std::size_t size, Atom::Kind kind) {
    atoms.push_back({std::string(text.substr(offset, size)), kind, offset});
    offset += size;
  };
  const auto add_until = [&](std::size_t end) {
    while (offset < end) {
      const std::string_view rest = text.substr(offset, end - offset);
      const std::size_t alphanumeric_count =
          std::ranges::find_if(rest, [](unsigned char c) { return std::isalnum(c) == 0; }) -
          rest.begin();
      if (const std::size_t tag_length = get_leading_tag_size(rest);
          tag_length > 0 || alphanumeric_count > 0) {
        add_atom(tag_length + alphanumeric_count,
                 tag_length > 0 ? Atom::Kind::kTag : Atom::Kind::kWord);
      } else {
        add_atom(utf8::get_char_size(rest[0]),
                 is_whitespace(utf8::decode_at(rest, 0)) ? Atom::Kind::kSpace : Atom::Kind::kOther);
      }
    }
  };
  added_tokens_.split(
      NormalizedString(text, NormalizedString::Offsets::kSkip), /*parse_special=*/true,
      [](const NormalizedString&) {},
      [&](const NormalizedString&, IndexRange span, TokenId) {
        add_until(span.begin);
        add_atom(span.size(), Atom::Kind::kTag);
      });
  add_until(text.size());
  return atoms;
}

// A turn's closing text is the text that follows the turn both when it is the last turn and when
// another turn follows. The last tag of the closing text is the stop token.
std::vector<std::string> TurnSyntax::infer_stop_tokens(
    const std::optional<std::string>& after_last_turn,
    const std::optional<std::string>& after_inner_turn) const {
  const auto extract_tags = [&](const std::optional<std::string>& text) {
    Atoms tags = split_into_atoms(text.value_or(""));
    std::erase_if(tags, [](const Atom& atom) { return atom.kind != Atom::Kind::kTag; });
    if (!generation_prompt_.empty())
      tags.erase(std::ranges::find(tags, generation_prompt_[0]), tags.end());
    return tags;
  };
  Atoms last_tags = extract_tags(after_last_turn);
  const Atoms inner_tags = extract_tags(after_inner_turn ? after_inner_turn : after_last_turn);
  std::size_t shared_tag_count = get_common_prefix_size(last_tags, inner_tags);
  // Some templates always end with the header of the next answer, which starts like the header of
  // any other turn. `after_last_turn` and `after_inner_turn` then diverge at the role name,
  // although the tags after the role name are equal.
  while (generation_prompt_.empty() && after_inner_turn && shared_tag_count > 1 &&
         last_tags[shared_tag_count - 1].begin >=
             get_common_prefix_size(after_last_turn.value_or(""), *after_inner_turn))
    --shared_tag_count;
  const std::optional<Atoms>& answer_prefix = before_answer_[0];
  if (generation_prompt_.empty() && answer_prefix && shared_tag_count > 1 &&
      shared_tag_count < last_tags.size() && shared_tag_count < inner_tags.size() &&
      std::ranges::count(*answer_prefix, last_tags[shared_tag_count - 1]) > 0)
    --shared_tag_count;
  if (shared_tag_count > 0) return {last_tags[shared_tag_count - 1].text};
  if (last_tags.empty()) return {};
  return inner_tags.empty() ? std::vector{last_tags[0].text}
                            : std::vector{last_tags[0].text, inner_tags[0].text};
}

TurnSyntax::TurnSyntax(const AddedTokenFinder& added_tokens, const Probe& probe)
    : added_tokens_(added_tokens) {
  const auto format_list = [](const auto&... messages) {
    return fmt::format("[{}]", fmt::join(std::array{std::string_view(messages)...}, ","));
  };
  const auto probe_atoms = [&](const std::string& messages, std::size_t message_index,
                               bool add_generation_prompt) {
    const auto text = probe(messages, message_index, add_generation_prompt);
    return text ? std::optional(split_into_atoms(*text)) : std::nullopt;
  };
  before_answer_[0] = probe_atoms(format_list(kProbeUserMessage), 0, true);
  if (const auto without_prompt = probe_atoms(format_list(kProbeUserMessage), 0, false);
      without_prompt && before_answer_[0]) {
    const Atoms& answer_prefix = *before_answer_[0];
    generation_prompt_.assign(
        std::ranges::find_if(std::span(answer_prefix)
                                 .subspan(get_common_prefix_size(answer_prefix, *without_prompt)),
                             [](const Atom& atom) { return atom.kind != Atom::Kind::kSpace; }),
        std::span(answer_prefix).end());
  }
  answer_stops_ = infer_stop_tokens(
      probe(format_list(kProbeUserMessage, kProbeAnswerMessage), 1, false),
      probe(format_list(kProbeUserMessage, kProbeAnswerMessage, kProbeUserMessage), 1, false));
  if (const auto at_end = probe(format_list(kProbeUserMessage, kProbeCallMessage), 1, false)) {
    call_stops_ = infer_stop_tokens(
        at_end,
        probe(format_list(kProbeUserMessage, kProbeCallMessage, kProbeResultMessage), 1, false));
    before_answer_[1] = probe_atoms(
        format_list(kProbeUserMessage, kProbeCallMessage, kProbeResultMessage), 2, true);
  }
}

std::optional<IndexRange> TurnSyntax::find_header(std::string_view gap, bool follows_tool) const {
  const Atoms atoms = split_into_atoms(gap);
  const auto to_byte_range = [&](std::size_t first, std::size_t size) {
    const auto get_atom_offset = [&](std::size_t index) {
      return index < atoms.size() ? atoms[index].begin : gap.size();
    };
    return IndexRange{get_atom_offset(first), get_atom_offset(first + size)};
  };
  // The generation prompt may be longer than the header of an earlier turn, for example by the tag
  // that opens reasoning, so a prefix of the prompt is enough. That prefix must include the role
  // name, if the prompt's second atom is a word.
  const std::size_t min_match_size =
      generation_prompt_.size() > 1 && generation_prompt_[1].kind == Atom::Kind::kWord ? 2 : 1;
  std::size_t best_size = 0;
  std::size_t best_index = 0;
  for (std::size_t index = 0; index < atoms.size(); ++index) {
    if (const std::size_t size =
            get_common_prefix_size(std::span(atoms).subspan(index), generation_prompt_);
        size > best_size)
      std::tie(best_size, best_index) = std::pair(size, index);
  }
  if (best_size >= min_match_size) return to_byte_range(best_index, best_size);

  // If answers have no header, an answer starts after the text that the template writes before
  // generation.
  const std::optional<Atoms>& answer_prefix = before_answer_[follows_tool ? 1 : 0];
  if (!answer_prefix) return std::nullopt;
  const auto is_visible = [](const Atom& atom) { return atom.kind != Atom::Kind::kSpace; };
  const std::span expected(std::ranges::find_if(*answer_prefix, is_visible), answer_prefix->end());
  const std::size_t first = std::ranges::find_if(atoms, is_visible) - atoms.begin();
  const std::size_t size = get_common_prefix_size(std::span(atoms).subspan(first), expected);
  if (std::ranges::any_of(expected.subspan(size), is_visible)) return std::nullopt;
  return to_byte_range(first, size);
}

std::optional<IndexRange> TurnSyntax::find_stop(std::string_view gap, bool calls_tool) const {
  for (const auto* stops : {&answer_stops_, &call_stops_}) {
    IndexRange first{gap.size(), gap.size()};
    for (const std::string& stop : *stops) {
      if (const std::size_t offset = gap.find(stop); offset < first.begin)
        first = {offset, offset + stop.size()};
    }
    if (!first.empty()) return first;
    if (!calls_tool) break;
  }
  return std::nullopt;
}

}  // namespace tokenmill::chat
