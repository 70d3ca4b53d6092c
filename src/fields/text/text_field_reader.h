#pragma once

#include "fields/token_field_reader.h"

namespace tokenmill {

class TextFieldReader final : public TokenFieldReader {
 public:
  using TokenFieldReader::TokenFieldReader;

  [[nodiscard]] std::optional<TokenLayout> get_token_layout() const override;
  [[nodiscard]] TokenAffixes read_token_affixes(std::size_t id_limit) const override;
  [[nodiscard]] bool is_tokenized_text() const override { return true; }
  [[nodiscard]] SequenceFraming read_sequence_framing() const override;
  void check_compatible(const FieldReader& first, const MixingOptions& options) const override;
  [[nodiscard]] std::vector<SummaryLine> summarize_field() const override;
  [[nodiscard]] std::vector<MeasuredArray> list_measured_arrays() const override;
};

}  // namespace tokenmill
