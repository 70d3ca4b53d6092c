#pragma once

#include "loader/field_batching.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill::translation {

class WordsFieldReader final : public FieldReader, public FieldSamplerFactory {
 public:
  using FieldReader::FieldReader;

  [[nodiscard]] bool has_vocabularies() const override { return true; }
  [[nodiscard]] RowCheck create_row_check() const override;
  [[nodiscard]] TableView::Group create_column_group() const override;
  [[nodiscard]] std::vector<ArrowColumn> read_arrow_columns(IndexRange row_range,
                                                            bool is_model_input) const override;
  [[nodiscard]] std::vector<TextOutput> create_text_outputs() const override;
  [[nodiscard]] std::vector<SummaryLine> summarize_field() const override;
  [[nodiscard]] std::vector<MeasuredArray> list_measured_arrays() const override;
  void write_row(std::size_t row_index, JsonWriter& out) const override;
  [[nodiscard]] std::unique_ptr<FieldSampler> create_sampler(
      std::span<const Dataset> datasets, const LoaderOptions& options) const override;
};

}  // namespace tokenmill::translation
