#include "tokenizer/plan/chunker.h"

#include "tokenizer/aligned_tokens.h"

namespace tokenmill {

std::size_t Chunker::add_valid_text(std::string_view text, bool parse_special_tokens,
                                    bool continues_text) {
  const NormalizedString input(text, NormalizedString::Offsets{steps_.tracks_offsets},
                               continues_text);
  const auto add_part = [&](const NormalizedString& part) {
    if (steps_.leading.empty()) return add_segment(part);
    segments_.assign(1, {part});
    run_steps(steps_.leading, segments_);
    for (const Piece& segment : segments_) {
      if (!segment.text.empty()) add_segment(segment.text);
    }
    segments_.clear();
  };
  return steps_.segmenter.split(
      input, steps_.normalizer.get(), parse_special_tokens, add_part,
      [&](const NormalizedString& enclosing_text, IndexRange span, TokenId id) {
        on_added_token(span.slice(enclosing_text.get_text()));
        add_separator(id);
      });
}

void Chunker::add_segment(const NormalizedString& segment) {
  if (!chunk_.empty() && chunk_[chunk_.size() - 1] != Scanner::kSeparator)
    add_separator(kNoSeparatorId);
  if (steps_.needs_prefix(segment)) chunk_.push_back(' ');
  std::string_view text = segment.get_text();
  while (true) {
    const std::size_t split_offset =
        steps_.find_scanner_split(text, kChunkSize - std::min(chunk_.size(), kChunkSize - 1));
    add_to_chunk(text.substr(0, split_offset));
    text.remove_prefix(split_offset);
    if (text.empty()) return;
    add_separator(kNoSeparatorId);
  }
}

void Chunker::add_to_chunk(std::string_view text) {
  check_unsplit_text_size(text);
  chunk_.append(text);
}

void Chunker::add_separator(TokenId separator_id) {
  chunk_.push_back(Scanner::kSeparator);
  separator_ids_.push_back(separator_id);
  if (chunk_.size() >= kChunkSize) flush();
}

void Chunker::flush() {
  if (chunk_.empty()) return;
  if (chunk_[chunk_.size() - 1] != Scanner::kSeparator) {
    chunk_.push_back(Scanner::kSeparator);
    separator_ids_.push_back(kNoSeparatorId);
  }
  process_chunk(chunk_, separator_ids_);
  clear_chunk();
}

void Chunker::clear_chunk() {
  chunk_.clear();
  separator_ids_.clear();
}

}  // namespace tokenmill
