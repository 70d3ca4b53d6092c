#include "tokenizer/plan/aligner.h"

#include <algorithm>

#include "text/utf8.h"
#include "tokenizer/plan/encoder.h"

namespace tokenmill {
namespace {

template <class Kind>
const Kind* get_step_as(const PreTokenizer::Steps& steps, std::size_t index) {
  return index < steps.size() ? dynamic_cast<const Kind*>(steps[index].get()) : nullptr;
}

// Returns true for Metaspace after a split at spaces, which only prepends a marker to each piece.
bool is_marker_prefix_only(const PreTokenizer::Steps& steps) {
  const auto* marker_step = get_step_as<ReplaceSpacesStep>(steps, 0);
  const auto* prefix = get_step_as<PrefixStep>(steps, 1);
  if (marker_step == nullptr || prefix == nullptr ||
      prefix->get_marker() != marker_step->get_marker() || marker_step->get_marker() < 0x80)
    return false;
  const auto* split = get_step_as<SplitStep>(steps, 2);
  return steps.size() == 2 ||
         (steps.size() == 3 && split != nullptr && !split->get_rule().delimiter_policy.invert &&
          split->get_rule().delimiter_policy.behavior == SplitBehavior::kMergedWithNext &&
          split->get_rule().pattern.is_literal(utf8::encode(marker_step->get_marker())));
}

// Computes the offsets and word indices of the tokens that the plan produces.
class Aligner {
 public:
  Aligner(const Plan& plan, AlignedTokens& out)
      : plan_(plan),
        token_sizes_(plan.token_sizes.get(plan)),
        encoder_(plan.encoders.acquire(plan)),
        out_(out) {}

  // Returns false if the offsets cannot be computed from the plan's ids.
  bool add_segment(NormalizedString segment) {
    if (plan_.steps.needs_prefix(segment)) prepend(segment, " ");
    const std::string_view text = segment.get_text();
    for (std::size_t begin = 0; begin < text.size();) {
      const std::size_t end = plan_.steps.find_scanner_split(text, begin + Encoder::kChunkSize);
      if (!add_chunk(segment, {begin, end})) return false;
      begin = end;
    }
    if (!plan_.steps.scanner_finds_words) ++out_.word_index;
    return true;
  }

 private:
  bool add_chunk(const NormalizedString& segment, IndexRange chunk) {
    std::span ids = encoder_->encode_chunk(chunk.slice(segment.get_text()));
    const Pieces& pieces = encoder_->get_chunk_encoder().get_pieces();
    if (pieces.is_contiguous() && !token_sizes_.prepends_marker && add_whole_chunk(chunk, ids)) {
      resolve_offsets(segment);
      return true;
    }
    bool is_aligned = true;
    encoder_->get_chunk_encoder().for_each_piece([&](IndexRange piece, std::size_t id_count) {
      const IndexRange span{chunk.begin + piece.begin, chunk.begin + piece.end};
      const bool ends_word = plan_.steps.scanner_finds_words && !pieces.is_safe_split(piece.end);
      const bool is_whole_word = ends_word && !pieces.is_safe_split(piece.begin);
      if (!add_by_sizes(segment.get_text(), span, ids.first(id_count))) {
        // A character-level model gives a piece the same tokens alone as within its word.
        if (is_whole_word || plan_.char_ids) {
          resolve_offsets(segment);
          add_unfused(segment.slice(span));
          out_.word_index -= ends_word ? 0 : 1;
        } else {
          is_aligned = false;
        }
      } else if (ends_word) {
        ++out_.word_index;
      }
      ids = ids.subspan(id_count);
    });
    resolve_offsets(segment);
    return is_aligned;
  }

  // Returns true if the sizes of all `ids` are known and sum to `size`.
  [[nodiscard]] bool has_total_size(std::span<const TokenId> ids, std::size_t size) const {
    const std::span sizes(token_sizes_.sizes);
    bool is_known = true;
    for (const TokenId id : ids) {
      const std::size_t token_size = id < sizes.size() ? sizes[id] : 0;
      is_known &= token_size != 0;
      size -= token_size;
    }
    return is_known && size == 0;
  }

  // Adds all `ids` in one pass. Returns false, and adds nothing, if their sizes are not exact.
  bool add_whole_chunk(IndexRange chunk, std::span<const TokenId> ids) {
    if (!has_total_size(ids, chunk.size())) return false;
    const Pieces& pieces = encoder_->get_chunk_encoder().get_pieces();
    const std::uint32_t word_increment = plan_.steps.scanner_finds_words ? 1 : 0;
    Encoding::TokenLocation* location = append_unresolved(ids);
    std::uint32_t word_index = out_.word_index;
    auto end = static_cast<std::uint32_t>(chunk.begin);
    for (const TokenId id : ids) {
      const std::uint32_t begin = std::exchange(end, end + token_sizes_.sizes[id]);
      *location++ = {begin, end, word_index};
      word_index +=
          word_increment & static_cast<std::uint32_t>(pieces.is_word_start(end - chunk.begin));
    }
    out_.word_index = word_index;
    return true;
  }

  // Adds the `ids` of one piece. Returns false, and adds nothing, if their sizes are not exact.
  bool add_by_sizes(std::string_view text, IndexRange piece, std::span<const TokenId> ids) {
    const std::uint32_t marker_size = token_sizes_.prepends_marker ? 1 : 0;
    if (!has_total_size(ids, piece.size() + marker_size)) return false;
    if (marker_size > 0 && std::ranges::count(piece.slice(text), ' ') > 0) return false;
    // A space marker has the offsets of the character after it.
    Encoding::TokenLocation* location = append_unresolved(ids);
    const auto piece_begin = static_cast<std::uint32_t>(piece.begin);
    std::uint32_t end = piece_begin;
    for (const TokenId id : ids) {
      const std::uint32_t begin = std::exchange(end, end + token_sizes_.sizes[id]);
      *location++ = {std::max(begin, piece_begin + marker_size) - marker_size,
                     std::max(end - marker_size, piece_begin + 1), out_.word_index};
    }
    return true;
  }

  // Appends `ids` and returns their locations, which the caller fills with offsets into the
  // segment. `resolve_offsets` then maps those to offsets into the original text.
  Encoding::TokenLocation* append_unresolved(std::span<const TokenId> ids) {
    auto& locations = out_.alignment.locations;
    out_.ids.append(ids);
    unresolved_count_ += ids.size();
    locations.resize(out_.ids.size());
    return locations.end() - ids.size();
  }

  void resolve_offsets(const NormalizedString& segment) {
    segment.map_to_original(
        std::span(out_.alignment.locations).last(std::exchange(unresolved_count_, 0)));
  }

  // Runs the trailing steps and the model on `piece` in their reference form, which tracks offsets.
  void add_unfused(NormalizedString piece) {
    sub_pieces_.assign(1, {std::move(piece)});
    run_steps(plan_.steps.trailing, sub_pieces_);
    for (const Piece& sub_piece : sub_pieces_) out_.add_word(sub_piece, plan_.model);
  }

  const Plan& plan_;
  const TokenSizes& token_sizes_;
  Pool<Encoder>::Lease encoder_;
  AlignedTokens& out_;
  std::size_t unresolved_count_ = 0;
  std::vector<Piece> sub_pieces_;
};

}  // namespace

TokenSizes::TokenSizes(const Plan& plan)
    : prepends_marker(is_marker_prefix_only(plan.steps.trailing)) {
  const FusedSteps& steps = plan.steps;
  const bool is_byte_level = steps.has_only_trailing<EncodeBytesStep>();
  const bool has_space_marker = prepends_marker || steps.has_only_trailing<ReplaceSpacesStep>();
  if (!is_byte_level && !has_space_marker && !steps.trailing.empty()) return;
  const char32_t marker =
      has_space_marker ? get_step_as<ReplaceSpacesStep>(steps.trailing, 0)->get_marker() : ' ';
  // A fallback byte of a byte-level character or of a space marker is not a byte of the text.
  const auto* bpe = dynamic_cast<const Bpe*>(&plan.model);
  const bool has_byte_fallback = bpe != nullptr && bpe->get_options().byte_fallback;
  if (has_byte_fallback &&
      (is_byte_level || (has_space_marker && !bpe->get_vocabulary().find_id(utf8::encode(marker)))))
    return;

  sizes.resize(plan.model.get_vocabulary().get_id_limit());
  for (TokenId id = 0; id < sizes.size(); ++id) {
    const std::string_view text = plan.model.get_min_source_text(id);
    std::size_t size = 0;
    for (std::size_t offset = 0; offset < text.size();) {
      const std::size_t char_size = utf8::get_char_size(text[offset]);
      size += utf8::decode_next(text, offset) == marker || is_byte_level ? 1 : char_size;
    }
    sizes[id] = size <= UINT8_MAX ? size : 0;
  }
}

bool align_with_plan(const Plan& plan, std::string_view text, bool parse_special_tokens,
                     AlignedTokens& out) {
  std::vector<Piece> segments = plan.steps.segmenter.split_into_pieces(
      NormalizedString(text), plan.steps.normalizer.get(), parse_special_tokens);
  run_steps(plan.steps.leading, segments);
  Aligner aligner(plan, out);
  out.word_index = 0;
  return std::ranges::all_of(segments, [&](const Piece& segment) {
    if (segment.added_token_id) out.add_word(segment, plan.model);
    return segment.added_token_id || segment.text.empty() || aligner.add_segment(segment.text);
  });
}

}  // namespace tokenmill
