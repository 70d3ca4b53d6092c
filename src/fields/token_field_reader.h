#pragma once

#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {

/// The base of the reader of a field whose first array contains the ids of a SavedTokenizer.
class TokenFieldReader : public FieldReader {
 public:
  using FieldReader::FieldReader;

  [[nodiscard]] std::optional<TokenLayout> get_token_layout() const override;
  [[nodiscard]] RowCheck create_row_check() const override;
  [[nodiscard]] TableView::Group create_column_group() const override;
  [[nodiscard]] std::vector<ArrowColumn> read_arrow_columns(IndexRange row_range,
                                                            bool is_model_input) const override;
  [[nodiscard]] std::vector<TextOutput> create_text_outputs() const override;
  void check_compatible(const FieldReader& first, const MixingOptions& options) const override;
  /// Writes the ids, the loss mask if there is one, and the decoded text.
  void write_row(std::size_t row_index, JsonWriter& out) const override;
};

}  // namespace tokenmill
