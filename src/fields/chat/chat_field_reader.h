#pragma once

#include "fields/token_field_reader.h"

namespace tokenmill {

class ChatFieldReader final : public TokenFieldReader {
 public:
  using TokenFieldReader::TokenFieldReader;

  [[nodiscard]] std::optional<TokenLayout> get_token_layout() const override;
  [[nodiscard]] std::vector<ArrowColumn> read_arrow_columns(IndexRange row_range,
                                                            bool is_model_input) const override;
  [[nodiscard]] std::vector<SummaryLine> summarize_field() const override;
  [[nodiscard]] std::vector<MeasuredArray> list_measured_arrays() const override;
};

}  // namespace tokenmill
