#pragma once

#include "loader/field_batching.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill::tabular {

class FeaturesFieldReader final : public FieldReader, public FieldCollatorFactory {
 public:
  using FieldReader::FieldReader;

  [[nodiscard]] RowCheck create_row_check() const override;
  [[nodiscard]] TableView::Group create_column_group() const override;
  [[nodiscard]] std::vector<ArrowColumn> read_arrow_columns(IndexRange row_range,
                                                            bool is_model_input) const override;
  [[nodiscard]] std::size_t count_expanded_columns() const override;
  [[nodiscard]] std::vector<SummaryLine> summarize_field() const override;
  [[nodiscard]] std::unique_ptr<FieldCollator> create_collator(
      std::span<const Dataset> datasets) const override;
};

}  // namespace tokenmill::tabular
