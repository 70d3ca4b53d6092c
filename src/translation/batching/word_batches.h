#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "tokenmill/loader/batch.h"
#include "tokenmill/translation/fields.h"

namespace tokenmill::translation {

/// One example as lines of text, which must be valid UTF-8.
struct WordExample {
  std::string_view src;
  /// For a language model, the target is the source. Examples for inference have no target.
  std::optional<std::string_view> tgt;
  /// For each feature name, one label per source word. If empty, features are inline:
  /// `word￨label￨label`.
  std::map<std::string, std::string_view> src_feats;
  /// `source-target` pairs of zero-based word positions.
  std::optional<std::string_view> align;
};

/// Returns a batch with one right-padded row per example. Throws DataError, naming the example, if
/// one is invalid.
Batch encode_examples(const Fields& fields, std::span<const WordExample> examples);

/// Returns the spec of the batches that `encode_examples` returns for examples with targets.
Spec get_batch_spec(const Fields& fields);

}  // namespace tokenmill::translation
