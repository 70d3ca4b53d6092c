#pragma once

#include "tokenizer/training/tokenizer_trainer.h"
#include "tokenmill/fields/field_type.h"

namespace tokenmill {

/// A field that feeds text to a tokenizer trainer. It has only a fit pass, and encodes nothing.
class TokenizerTrainingSink final : public Field, public FitPass {
 public:
  TokenizerTrainingSink(FieldOptions options, TokenizerTrainer& trainer)
      : options_(std::move(options)), trainer_(trainer) {}

  [[nodiscard]] const std::string& get_name() const override { return options_.get_name(); }
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const override {
    return options_.get_columns();
  }
  [[nodiscard]] FitPass* get_fit_pass() override { return this; }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_accumulator() override {
    return std::make_unique<Accumulator>(trainer_);
  }
  [[nodiscard]] std::optional<std::size_t> find_split_offset(
      std::string_view value, std::size_t start_offset) const override {
    return trainer_.find_split_offset(value, start_offset);
  }
  [[nodiscard]] bool supports_partial_counts() const override { return true; }
  void take_partial_counts(PartialCounts& out) override { trainer_.take_counts(out); }
  void add_partial_counts(PartialCounts& merged) override { trainer_.add_counts(merged); }

  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const override { return {}; }
  [[nodiscard]] Spec get_spec() const override { return {}; }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_encoder() const override { return nullptr; }
  void write_manifest_entry(JsonWriter& out) const override {
    trainer_.write_counting_spec(out.key("training"));
  }

 private:
  class Accumulator final : public FieldEncoder {
   public:
    explicit Accumulator(TokenizerTrainer& trainer) : trainer_(trainer) {}
    void encode(const FieldRows& rows, FieldBatch& /*out*/) override {
      texts_.assign(rows.columns[0].begin(), rows.columns[0].end());
      trainer_.add(texts_, !rows.fragment_flags.starts_first_row);
    }

   private:
    TokenizerTrainer& trainer_;
    std::vector<TextView> texts_;
  };

  FieldOptions options_;
  TokenizerTrainer& trainer_;
};

}  // namespace tokenmill
