#include "translation/batching/word_batches.h"

#include <fmt/format.h>

#include "tokenmill/base/error.h"
#include "translation/batching/word_collator.h"

namespace tokenmill::translation {
namespace {

void parse_word_example(const Fields& fields, const WordExample& input, Example& example) {
  if (input.src_feats.size() > fields.features.size())
    throw DataError("src_feats has a feature that the fields lack");
  Words features;
  for (const auto& [name, vocab] :
       std::span(fields.features).first(input.src_feats.empty() ? 0 : fields.features.size())) {
    const auto labels = input.src_feats.find(name);
    if (labels == input.src_feats.end())
      throw DataError(fmt::format("src_feats lacks {}", quote(name)));
    features.push_back(labels->second);
  }
  const bool needs_alignment =
      fields.settings.lambda_align > 0 && (input.tgt || fields.settings.is_lm());
  if (needs_alignment && !input.align)
    throw DataError("align is missing, and lambda_align is above 0");
  example.read({.src = input.src,
                .tgt = input.tgt,
                .features = features,
                .inline_feature_count = fields.features.size() - features.size(),
                .align = needs_alignment ? input.align : std::nullopt});
  if (example.has_empty_side())
    throw DataError("the source or target has no words; remove the example");
  if (const auto feature = example.find_misaligned_feature())
    throw DataError(example.describe_misaligned_feature(*feature, fields.features[*feature].name));
}

}  // namespace

Batch encode_examples(const Fields& fields, std::span<const WordExample> examples) {
  if (examples.empty()) throw UsageError("a batch needs an example");
  const WordArrays arrays(fields, /*name=*/"", /*has_target=*/true);
  std::vector<ArrayBatch> encoded(arrays.get_specs().size());
  Example example;
  ExampleBuffer buffer(fields.features.size());
  for (const WordExample& input : examples) {
    try {
      if (!fields.settings.is_lm() && input.tgt.has_value() != examples[0].tgt.has_value())
        throw DataError("all examples of a batch must have a tgt, or none may");
      parse_word_example(fields, input, example);
    } catch (const DataError& error) {
      throw DataError(fmt::format("example {}: {}", &input - examples.data(), error.what()));
    }
    buffer.add(example);
  }
  arrays.append(buffer, encoded);
  Batch batch;
  BatchWriter out(batch);
  WordCollator(fields, arrays).collate(arrays.get_rows(encoded), out);
  return batch;
}

Spec get_batch_spec(const Fields& fields) {
  SpecDict spec =
      WordCollator(fields, WordArrays(fields, /*name=*/"", /*has_target=*/true)).get_spec();
  spec.tie();
  return {std::move(spec)};
}

}  // namespace tokenmill::translation
