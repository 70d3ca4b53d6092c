#include "translation/transforms/placeholders.h"

#include <algorithm>

namespace tokenmill::translation::transforms {
namespace {

constexpr std::string_view kNewline = "｟newline｠";

// A placeholder that ends a chunk, and the token that replaces it. A chunk is text that is
// segmented as a line of its own. As in OpenNMT, the options `eos_token` and `pad_token` do not
// change these tokens.
struct Delimiter {
  std::string_view text;
  std::string_view token;
};
constexpr std::array<Delimiter, 2> kDelimiters{
    {{"</s>", "</s>"}, {"｟_mask_before_｠", "<blank>"}}};

const Delimiter* find_leading_delimiter(std::string_view text) {
  for (const Delimiter& delimiter : kDelimiters) {
    if (text.starts_with(delimiter.text)) return &delimiter;
  }
  return nullptr;
}

const Delimiter* find_delimiter_by_token(std::string_view token) {
  const auto* match = std::ranges::find(kDelimiters, token, &Delimiter::token);
  return match == kDelimiters.end() ? nullptr : match;
}

bool may_need_splitting(std::string_view word) {
  return std::ranges::any_of(
      word, [](char byte) { return byte == ' ' || byte == '<' || byte == kNewline.front(); });
}

std::string replace_all(std::string_view text, std::string_view pattern,
                        std::string_view replacement) {
  std::string result;
  for (std::size_t offset = text.find(pattern); offset != std::string_view::npos;
       offset = text.find(pattern)) {
    result.append(text.substr(0, offset)).append(replacement);
    text.remove_prefix(offset + pattern.size());
  }
  return result.append(text);
}

// Collects the space-separated fragments of one chunk, and segments them together.
class ChunkSegmenter {
 public:
  ChunkSegmenter(const Segmenter& segmenter, const Segmenter::Context& context, TrackedWords& out)
      : segmenter_(segmenter), context_(context), out_(out) {}

  void add_fragment(std::string_view fragment, std::size_t word_index) {
    if (!segmenter_.encodes_whitespace()) {
      if (fragment.empty()) return;
    } else if (fragment.contains(kNewline)) {
      fragment = context_.arena.store(replace_all(fragment, kNewline, "\n"));
    }
    fragments_.push_back(fragment);
    word_indices_.push_back(word_index);
  }

  void finish_chunk() {
    if (fragments_.empty()) return;
    const std::size_t first_index = out_.size();
    segmenter_.segment(fragments_, context_, out_);
    for (auto& [subword, origin] : std::span(out_).subspan(first_index)) {
      origin = word_indices_[origin];
      // A model with no byte fallback can return a subword that contains a literal LF, which no
      // vocabulary file can list.
      if (subword.contains('\n'))
        subword = context_.arena.store(replace_all(subword, "\n", kNewline));
    }
    fragments_.clear();
    word_indices_.clear();
  }

 private:
  const Segmenter& segmenter_;
  const Segmenter::Context& context_;
  TrackedWords& out_;
  Words fragments_;
  std::vector<std::size_t> word_indices_;
};

}  // namespace

void segment_with_placeholders(const Segmenter& segmenter, const Words& words,
                               const Segmenter::Context& context, TrackedWords& out) {
  if (std::ranges::none_of(words, may_need_splitting)) {
    segmenter.segment(words, context, out);
    return;
  }
  ChunkSegmenter chunk(segmenter, context, out);
  for (std::size_t word_index = 0; word_index < words.size(); ++word_index) {
    std::string_view rest = words[word_index];
    std::size_t offset = 0;
    while (offset < rest.size()) {
      const Delimiter* delimiter = find_leading_delimiter(rest.substr(offset));
      if (delimiter == nullptr && rest[offset] != ' ') {
        ++offset;
        continue;
      }
      chunk.add_fragment(rest.substr(0, offset), word_index);
      rest.remove_prefix(offset + (delimiter != nullptr ? delimiter->text.size() : 1));
      offset = 0;
      if (delimiter == nullptr) continue;
      chunk.finish_chunk();
      out.push_back({delimiter->token, word_index});
    }
    chunk.add_fragment(rest, word_index);
  }
  chunk.finish_chunk();
}

void decode_with_placeholders(const Segmenter& segmenter, const Words& subwords, std::size_t index,
                              std::string& text) {
  std::string piece;
  if (const Delimiter* delimiter = find_delimiter_by_token(subwords[index])) {
    // With subword-nmt, each decoded word ends with a space, so the delimiter needs one too.
    text.append(delimiter->text).append(segmenter.encodes_whitespace() ? "" : " ");
    return;
  }
  segmenter.append_decoded(subwords[index], piece);
  // SentencePiece starts each chunk with a space that the text did not have.
  const bool starts_chunk = index > 0 && find_delimiter_by_token(subwords[index - 1]) != nullptr;
  if (starts_chunk && piece == " ") return;
  text.append(replace_all(piece, "\n", kNewline));
}

}  // namespace tokenmill::translation::transforms
