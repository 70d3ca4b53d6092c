#include "tokenizer/plan/plan.h"

#include "tokenizer/plan/aligner.h"
#include "tokenizer/plan/encoder.h"

namespace tokenmill {

Plan::Plan(const Definition& definition, const Segmenter& segmenter, PlanArchive& archive)
    : model(*definition.model), steps(definition, segmenter, archive) {
  if (!model.is_deterministic()) return;
  const auto* bpe_model = dynamic_cast<const Bpe*>(&model);
  if (bpe_model != nullptr && !bpe_model->has_affixes()) prepare_merging(*bpe_model, archive);
  // Encoding the vocabulary costs more than it saves in one run, so it is done only for a saved
  // plan.
  if (archive.is_persistent()) {
    known_pieces = archive.get_or_build([&] { return KnownPieces::from_plan(*this); });
  } else if (bpe != nullptr && bpe->get_options().ignore_merges) {
    known_pieces.whole_tokens = model.get_vocabulary();
  }
}

void Plan::prepare_merging(const Bpe& bpe_model, PlanArchive& archive) {
  // A `ReplaceSpacesStep` after a split is not fused into the scanner, which leaves `steps.space`
  // as ' '. Such a model runs unbatched.
  const bool only_replaces_spaces =
      steps.has_only_trailing<ReplaceSpacesStep>() && steps.space != ' ';
  const bool is_byte_level =
      steps.has_only_trailing<EncodeBytesStep>() && bpe_model.get_user_symbols().empty();
  const bool is_char_level =
      (steps.trailing.empty() || only_replaces_spaces) && !bpe_model.get_options().ignore_merges;
  if (!is_byte_level && !is_char_level) return;
  bpe = &bpe_model;
  if (is_char_level)
    char_ids = archive.get_or_build([&] { return CharIds(bpe_model, steps.space); });
  byte_merging =
      archive.get_or_build([&] { return ByteMerging(bpe_model, char_ids ? &*char_ids : nullptr); });
  if (byte_merging->is_complete)
    whole_chars = archive.get_or_build([&] { return WholeChars(bpe_model, *byte_merging); });
  MergeBoundaries boundaries = archive.get_or_build([&] {
    return is_byte_level ? MergeBoundaries::from_byte_level_model(bpe_model, *byte_merging)
                         : MergeBoundaries::from_char_level_model(bpe_model, steps.space,
                                                                  !steps.scanner_finds_words);
  });
  safe_splits = boundaries.safe_splits;
  if (boundaries.word_scanner) steps.scanner = *std::move(boundaries.word_scanner);
}

Plan::~Plan() = default;

}  // namespace tokenmill
