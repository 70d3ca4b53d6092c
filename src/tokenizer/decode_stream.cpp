#include "tokenizer/decode_stream.h"

#include <algorithm>

#include "text/utf8.h"
#include "tokenizer/compiled_state.h"
#include "tokenizer/models/models.h"

namespace tokenmill {
namespace {

constexpr std::string_view kReplacementChar = "\uFFFD";
// The number of emitted ids above which `window_` is shortened.
constexpr std::size_t kMaxContextIdCount = 16;

// Returns the index at which the last `id_count` ids start, moved back to the first byte token of a
// character. A suffix that starts inside a character would decode as an invalid run of byte tokens.
std::size_t find_suffix_start(const Tokenizer& tokenizer, std::span<const TokenId> ids,
                              std::size_t id_count) {
  constexpr std::size_t kMaxContinuationBytes = 3;
  std::size_t start = ids.size() - id_count;
  const std::size_t min_start = start - std::min(start, kMaxContinuationBytes);
  for (; start > min_start; --start) {
    const auto byte =
        models::ByteTokens::parse_byte(tokenizer.id_to_token(ids[start]).value_or(""));
    if (!byte || (*byte & 0xC0) != 0x80) break;
  }
  return start;
}

}  // namespace

void DecodeStream::consume_prompt(const Tokenizer& tokenizer) {
  const DecodeTable& table = tokenizer.compiled_->get_decode_table();
  std::erase_if(prompt_, [&](TokenId id) { return !table.is_decoded(id, skip_special_tokens_); });
  window_ = std::exchange(prompt_, {});
  emitted_id_count_ = window_.size();
  std::string text = table.decode(window_, /*skip_special_tokens=*/false);
  emitted_texts_ = {text};
  if (!text.ends_with(kReplacementChar)) return;
  // An incomplete character has at most three bytes, so it is within the last three tokens.
  emitted_texts_.push_back(text.substr(0, text.size() - kReplacementChar.size()));
  for (std::size_t dropped_count = 1; dropped_count <= std::min<std::size_t>(3, emitted_id_count_);
       ++dropped_count) {
    emitted_texts_.push_back(
        table.decode(std::span(window_).first(emitted_id_count_ - dropped_count),
                     /*skip_special_tokens=*/false));
  }
  std::ranges::sort(emitted_texts_, std::greater(), &std::string::size);
}

bool DecodeStream::has_complete_prefix() const {
  return emitted_texts_.empty() || (emitted_texts_.size() == 1 && !emitted_texts_[0].empty() &&
                                    !emitted_texts_[0].ends_with(kReplacementChar));
}

std::optional<std::string> DecodeStream::step(const Tokenizer& tokenizer,
                                              std::span<const TokenId> ids) {
  if (!prompt_.empty()) consume_prompt(tokenizer);
  const DecodeTable& table = tokenizer.compiled_->get_decode_table();
  const std::size_t previous_size = window_.size();
  std::ranges::copy_if(ids, std::back_inserter(window_),
                       [&](TokenId id) { return table.is_decoded(id, skip_special_tokens_); });
  if (window_.size() == previous_size) return std::nullopt;
  // If ByteFallback runs after the tokens are joined, a byte token decodes as a byte only when it
  // is alone. If it were emitted now, it would be the only context of the next step, and would then
  // decode differently.
  if (table.has_late_byte_fallback() && table.is_byte_token(window_.back())) return std::nullopt;
  // One invalid byte turns the rest of its run into U+FFFD, which is buffered until the run ends.
  const auto is_byte_token = [&](TokenId id) { return table.is_byte_token(id); };
  is_in_invalid_run_ =
      is_in_invalid_run_ &&
      std::ranges::all_of(std::span(window_).subspan(previous_size), is_byte_token);
  if (is_in_invalid_run_) return std::nullopt;
  // The last few ids determine how the text ends. Decoding the whole window at each step of a long
  // run of U+FFFD would be quadratic.
  constexpr std::size_t kTailIdCount = 32;
  const auto pending_ids = std::span(window_).subspan(emitted_id_count_);
  if (auto piece = has_complete_prefix() && pending_ids.size() <= kTailIdCount
                       ? table.decode_continuation(pending_ids)
                       : std::nullopt) {
    if (piece->ends_with(kReplacementChar)) return std::nullopt;
    if (window_.size() > kMaxContextIdCount) {
      const std::size_t start = find_suffix_start(tokenizer, window_, kMaxContextIdCount / 2);
      window_.erase(window_.begin(), window_.begin() + static_cast<std::ptrdiff_t>(start));
    }
    emitted_id_count_ = window_.size();
    emitted_texts_.clear();
    return piece;
  }
  const bool has_tail = window_.size() > kTailIdCount;
  if (has_tail) {
    const auto tail =
        std::span(window_).subspan(find_suffix_start(tokenizer, window_, kTailIdCount));
    if (table.decode(tail, /*skip_special_tokens=*/false).ends_with(kReplacementChar))
      return std::nullopt;
  }
  const std::string text = table.decode(window_, /*skip_special_tokens=*/false);
  if (!text.ends_with(kReplacementChar)) return emit_new_text(tokenizer, text);
  // If the tail is valid, the invalid byte precedes it.
  is_in_invalid_run_ = has_tail && is_byte_token(window_.back());
  return std::nullopt;
}

std::optional<std::string> DecodeStream::flush(const Tokenizer& tokenizer) {
  is_in_invalid_run_ = false;
  if (emitted_id_count_ == window_.size()) return std::nullopt;
  return emit_new_text(tokenizer, tokenizer.decode(window_, /*skip_special_tokens=*/false));
}

std::optional<std::string> DecodeStream::emit_new_text(const Tokenizer& tokenizer,
                                                       const std::string& text) {
  if (emitted_texts_.empty())
    emitted_texts_.push_back(tokenizer.decode(std::span(window_).first(emitted_id_count_),
                                              /*skip_special_tokens=*/false));
  const auto emitted_prefix = std::ranges::find_if(
      emitted_texts_, [&](const std::string& prefix) { return text.starts_with(prefix); });
  const auto pending_ids = std::span(window_).subspan(emitted_id_count_);
  std::string context = tokenizer.decode(pending_ids, /*skip_special_tokens=*/false);
  // If the new ids changed text that was already emitted, that text cannot be retracted.
  std::string piece =
      emitted_prefix != emitted_texts_.end() ? text.substr(emitted_prefix->size()) : context;

  // The new ids are sufficient context for the next step, unless a decoder may still be stripping
  // the start of the text, or the new ids begin inside a character.
  const bool is_sufficient_context = !context.empty() && !context.starts_with(kReplacementChar);
  if (is_sufficient_context || emitted_id_count_ > kMaxContextIdCount) {
    window_.erase(window_.begin(),
                  window_.begin() + static_cast<std::ptrdiff_t>(emitted_id_count_));
    emitted_texts_.assign(1, context);
  } else {
    emitted_texts_.assign(1, text);
  }
  emitted_id_count_ = window_.size();
  return piece.empty() ? std::nullopt : std::optional(std::move(piece));
}

}  // namespace tokenmill
