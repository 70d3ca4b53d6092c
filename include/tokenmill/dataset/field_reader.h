#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tokenmill/dataset/arrow_column.h"
#include "tokenmill/dataset/dataset.h"
#include "tokenmill/records/table_view.h"

namespace tokenmill {

/// The label of a token that is not trained on.
inline constexpr std::int64_t kIgnoredLabel = -100;

/// Sets each of `labels` to kIgnoredLabel unless `loss_mask` has a nonzero element at the same
/// index.
template <class Label>
void apply_loss_mask(const ArrayRow& loss_mask, std::span<Label> labels) {
  const std::string_view mask = loss_mask.get_bytes();
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (index >= loss_mask.size || mask[index] == 0) labels[index] = kIgnoredLabel;
  }
}

/// Describes a field whose first array contains the ids of its stored tokenizer.
struct TokenLayout {
  /// Every id is less than `id_limit`.
  std::uint64_t id_limit = 0;
  std::uint64_t pad_id = 0;
  /// The index of the loss mask in `Dataset::get_arrays()`. Set if the rows are conversations, of
  /// which only some tokens are trained on.
  std::optional<std::size_t> loss_mask_index;
  /// Whether the conversations are only prompts, and so have no labels.
  bool is_prompt = false;
};

/// The ids that surround the text in each row of a token field.
struct TokenAffixes {
  AffixIds ids;
  /// For each source, the id counts of the source's own prefix and suffix. A row consists of
  /// `ids.prefix`, the source's prefix, the text, the source's suffix and `ids.suffix`.
  std::vector<std::array<std::size_t, 2>> affix_lengths_by_source;
};

/// What a tokenizer that ends each sequence itself, such as BERT's, requires of a batch.
struct SequenceFraming {
  /// The number of final ids that truncation keeps.
  std::uint32_t suffix_size = 0;
  /// The id of the tokenizer's pad token, which replaces `TokenLayout::pad_id`.
  std::optional<std::uint64_t> pad_id;
};

/// One output file of a plain-text export.
struct TextOutput {
  /// Appends the text of a row to `out`. Thread-safe.
  std::function<void(std::size_t row_index, std::string& out)> append_row;
  /// For a field with several outputs: a noun for messages, and the suffix of the file name.
  std::string name;
  std::string extension;
};

/// Which differences are allowed between fields whose rows are mixed.
struct MixingOptions {
  bool allow_mixed_eos = false;
};

struct SummaryLine {
  std::string label;
  std::string text;
};

/// An array of tokens for which `compute_statistics` reports row lengths.
struct MeasuredArray {
  /// An index into `Dataset::get_arrays()`.
  std::size_t array_index;
  /// Named ratios that are reported with the lengths, such as "bytes_per_token".
  std::vector<std::pair<std::string, double>> rates;
};

/// The read half of a field type: it interprets the arrays of one stored field. A constructor reads
/// no file. The functions that `create_*` methods return may outlive the reader, but not `dataset`.
class FieldReader {
 public:
  /// Reads every row in `row_range`, and throws DataError for one that is invalid. Thread-safe.
  using RowCheck = std::function<void(IndexRange row_range)>;

  FieldReader(const Dataset& dataset, const StoredField& field) : dataset(dataset), field(field) {}
  virtual ~FieldReader() = default;

  /// Returns nullopt unless the field contains the ids of a stored tokenizer.
  [[nodiscard]] virtual std::optional<TokenLayout> get_token_layout() const { return std::nullopt; }
  /// For a field with a token layout. Throws DataError for an id that is not below `id_limit`.
  [[nodiscard]] virtual TokenAffixes read_token_affixes(std::size_t id_limit) const;
  /// For a field with a token layout. May load the tokenizer.
  [[nodiscard]] virtual SequenceFraming read_sequence_framing() const { return {}; }
  /// Returns true if the field only accompanies the others, as an id or a label does. An export to
  /// a single-field format selects an annotation by default only if the dataset has no other field.
  [[nodiscard]] virtual bool is_annotation() const { return false; }
  /// Returns true if each row is the stored tokenizer's encoding of one source text, so that
  /// encoding that text again must give the same ids.
  [[nodiscard]] virtual bool is_tokenized_text() const { return false; }
  /// Returns true if the field stores word vocabularies in the dataset's directory.
  [[nodiscard]] virtual bool has_vocabularies() const { return false; }

  /// Returns the check that `verify_dataset` runs in addition to its checks of checksums and index
  /// files.
  [[nodiscard]] virtual RowCheck create_row_check() const;
  /// Returns the field's columns in CSV, TSV, svmlight and JSONL exports.
  [[nodiscard]] virtual TableView::Group create_column_group() const = 0;
  /// Returns the rows in `row_range`, which may be empty, as the field's columns in an Arrow
  /// stream. `is_model_input` is true if this is the only exported token field and no exported
  /// field is named input_ids. The columns then get the names that trainers expect. The default is
  /// `read_field_column`.
  [[nodiscard]] virtual std::vector<ArrowColumn> read_arrow_columns(IndexRange row_range,
                                                                    bool is_model_input) const;
  /// If the field expands one stored array into many Arrow columns, returns the column count, and
  /// otherwise 0. The count limits the rows of a record batch, because the columns may be far
  /// larger than the stored array.
  [[nodiscard]] virtual std::size_t count_expanded_columns() const { return 0; }
  /// Returns an empty vector if the field cannot be exported as plain text.
  [[nodiscard]] virtual std::vector<TextOutput> create_text_outputs() const { return {}; }

  /// Throws UsageError unless the rows of this field can share a batch with the rows of `first`, a
  /// field of the same type, or a token field if this is one. By default the first arrays of the
  /// two fields must have equal ArraySpecs, and both fields or neither must have a null mask.
  virtual void check_compatible(const FieldReader& first, const MixingOptions& options) const;

  /// Returns the field's lines in the summary of a dataset. Reads only the manifest.
  [[nodiscard]] virtual std::vector<SummaryLine> summarize_field() const = 0;
  [[nodiscard]] virtual std::vector<MeasuredArray> list_measured_arrays() const { return {}; }
  /// Writes a row for display. By default, writes the row of the field's array, or an object with a
  /// member for each component array.
  virtual void write_row(std::size_t row_index, JsonWriter& out) const;

  const Dataset& dataset;
  const StoredField& field;

 protected:
  /// Writes a row of one array: a scalar, a string, a JSON value, a list or a list of lists.
  void write_array_row(std::size_t array_index, std::size_t row_index, JsonWriter& out) const;
};

/// Returns true if the token layout of one of `fields` has a loss mask.
bool has_loss_mask(const Dataset& dataset, std::span<const StoredField> fields);

}  // namespace tokenmill
