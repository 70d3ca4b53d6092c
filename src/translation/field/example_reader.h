#pragma once

#include <deque>

#include "tokenmill/translation/words_field.h"
#include "translation/vocab/transform_chains.h"

namespace tokenmill::translation {

/// A words field's options and loaded transforms: everything needed to convert rows to examples.
struct WordsSetup {
  /// Throws OptionError and DataError.
  WordsSetup(WordsFieldOptions field_options, std::span<const SourceOptions> sources);

  WordsFieldOptions options;
  std::vector<std::string> source_names;
  std::vector<VocabOptions::Feature> features;
  /// The path and content of each file that the transforms have read.
  std::deque<std::pair<std::string, std::string>> files;
  TransformChains transform_chains;
  /// For each source, the value of `ExampleLines::preserves_whitespace`.
  std::vector<bool> preserves_whitespace;
};

/// Converts rows to transformed examples. Not thread-safe: each thread needs its own reader.
class ExampleReader {
 public:
  explicit ExampleReader(const WordsSetup& setup) : setup_(setup) {}

  /// kFiltered means that a transform dropped the row, and kUnusable that the row is empty or
  /// invalid.
  enum class Outcome : std::uint8_t { kKept, kFiltered, kUnusable };
  /// Fills `example` if the result is kKept, and otherwise appends to `dropped_rows`.
  Outcome read(const FieldRows& rows, std::size_t row_index,
               const TransformChains::RunContext& run_context,
               std::vector<DroppedRow>& dropped_rows);

  /// The result of the last `read`. The caller must clear `example.arena`, since `read` does not.
  Example example;
  TransformChains::TransformCounters transform_counters;

 private:
  void read_lines(const FieldRows& rows, std::size_t row_index);

  const WordsSetup& setup_;
  Words feature_lines_;
};

}  // namespace tokenmill::translation
