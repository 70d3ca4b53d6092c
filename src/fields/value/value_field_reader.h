#pragma once

#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {

class ValueFieldReader final : public FieldReader {
 public:
  using FieldReader::FieldReader;

  [[nodiscard]] bool is_annotation() const override;
  [[nodiscard]] TableView::Group create_column_group() const override;
  [[nodiscard]] std::vector<SummaryLine> summarize_field() const override;
};

}  // namespace tokenmill
