#include "tokenizer/pre_tokenizers/steps.h"

#include "text/utf8.h"
#include "tokenizer/byte_alphabet.h"

namespace tokenmill {

void run_steps(std::span<const std::shared_ptr<const Step>> steps, std::vector<Piece>& pieces) {
  std::vector<Piece> result;
  for (const auto& step : steps) {
    result.clear();
    for (Piece& piece : pieces) {
      if (piece.has_tokens()) {
        result.push_back(std::move(piece));
      } else if (!piece.text.empty()) {
        step->apply(std::move(piece.text), result);
      }
    }
    pieces.swap(result);
  }
}

void SplitStep::apply(NormalizedString text, std::vector<Piece>& out) const {
  for (const IndexRange span : rule_.split(text.get_text())) out.push_back({text.slice(span)});
}

void ReplaceSpacesStep::apply(NormalizedString text, std::vector<Piece>& out) const {
  static const Pattern space = Pattern::from_literal(" ");
  replace_matches(text, space, utf8::encode(marker_));
  out.push_back({std::move(text)});
}

bool PrefixStep::is_needed(const NormalizedString& text) const {
  return !text.continues_text() && utf8::decode_at(text.get_text(), 0) != marker_ &&
         (!is_first_only_ || text.get_original_range().begin == 0);
}

void PrefixStep::apply(NormalizedString text, std::vector<Piece>& out) const {
  if (is_needed(text)) prepend(text, utf8::encode(marker_));
  out.push_back({std::move(text)});
}

void EncodeBytesStep::apply(NormalizedString text, std::vector<Piece>& out) const {
  byte_alphabet::encode_in_place(text);
  out.push_back({std::move(text)});
}

}  // namespace tokenmill
