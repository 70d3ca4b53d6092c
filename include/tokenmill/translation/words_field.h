#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/fields/field_type.h"
#include "tokenmill/translation/fields.h"
#include "tokenmill/vocab/transform.h"

namespace tokenmill::translation {

/// How to report a row that is dropped because one of its lines is empty.
enum class EmptyLevel : std::uint8_t { kSilent, kWarning, kError };

}  // namespace tokenmill::translation

namespace tokenmill {

struct WordsFieldOptions {
  static const FieldType& get_type();

  std::string name = "words";
  std::string src_column = "src";
  std::string tgt_column = "tgt";
  std::string align_column = "align";
  translation::FieldSettings settings;
  translation::VocabOptions vocabs;
  /// The path of a saved `Fields` object, whose vocabularies are used instead of `vocabs`.
  std::optional<std::string> vocab_from;
  /// The feature labels for a source line whose words have none.
  std::optional<std::string> src_feats_defaults;
  /// The number of examples in each source whose words are counted, or -1 for all.
  std::optional<std::int64_t> n_sample;
  std::uint64_t seed = 0;
  translation::EmptyLevel skip_empty_level = translation::EmptyLevel::kWarning;
  std::vector<std::string> transforms;
  translation::TransformOptions transform_options;
};

/// Returns the columns in this order: the source, the target unless the task is `lm`, each feature
/// that has a column, and the alignment if `lambda_align` is positive.
std::vector<ColumnRequest> get_column_requests(const WordsFieldOptions& options);

}  // namespace tokenmill

namespace tokenmill::translation {

/// Creates a field that encodes source and target lines as vocabulary ids. If `options` names no
/// vocabulary, a fit pass counts the words first. Throws OptionError and DataError.
std::unique_ptr<Field> make_words_field(WordsFieldOptions options,
                                        std::span<const SourceOptions> sources);

/// Returns the options of the first words field, or null. A valid recipe has at most one.
const WordsFieldOptions* find_words_field(std::span<const FieldOptions> fields);

}  // namespace tokenmill::translation
