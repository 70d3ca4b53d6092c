#include "tabular/field/feature_fit_pass.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tokenmill/base/error.h"
#include "tokenmill/tabular/instance.h"

namespace tokenmill::tabular {
namespace {

using ImputationOptions = FeaturesFieldOptions::ImputationOptions;

bool needs_replacement_values(const ImputationOptions& imputation,
                              const std::optional<Schema::Replacement>& fitted) {
  return imputation.is_enabled && (!fitted || fitted->values.empty());
}

}  // namespace

class FeatureFitPass::Accumulator final : public FieldEncoder {
 public:
  explicit Accumulator(FeatureFitPass& pass) : pass_(pass), setup_(pass.setup_), reader_(setup_) {}

  void encode(const FieldRows& rows, FieldBatch& out) override {
    const bool is_table = setup_.kind == ItemKind::kColumns;
    // Only one thread runs while the columns are unknown.
    if (is_table && !setup_.schema.width && !setup_.options.column && rows.layout) {
      setup_.schema.header = reader_.get_feature_names(rows);
      set_width(setup_.schema.header.size());
    }
    for (std::size_t row_index = 0;
         row_index < rows.columns[0].size() && !pass_.has_enough_rows(/*source_index=*/0);
         ++row_index) {
      try {
        if (is_table) {
          accumulate_columns(rows, row_index);
        } else {
          accumulate_items(rows, row_index);
        }
      } catch (const DataError& error) {
        out.dropped_rows.push_back({.row_index = row_index, .error = error.what()});
      }
    }
    const std::lock_guard lock(pass_.mutex_);
    pass_.width_ = std::max(pass_.width_, width_);
    for (; merged_tag_count_ < tags_.size(); ++merged_tag_count_)
      pass_.tags_.add(tags_[merged_tag_count_]);
    if (!statistics_.empty())
      pass_.block_statistics_[rows.block_index] = std::exchange(statistics_, {});
  }

 private:
  void set_width(std::size_t width) {
    setup_.schema.width = width;
    setup_.finalize_columns();
  }

  void accumulate_columns(const FieldRows& rows, std::size_t row_index) {
    const std::span cells = reader_.read_columns(rows, row_index);
    if (!setup_.schema.width) set_width(cells.size());
    if (!pass_.needs_statistics_) return;
    // Parse the whole row first, so that an invalid row does not affect the statistics.
    row_statistics_.assign(cells.size(), {});
    Cell value;
    for (std::size_t column_index = 0; column_index < cells.size(); ++column_index) {
      if (reader_.read_cell(cells[column_index], column_index, rows, value) !=
          FeatureReader::CellKind::kValue)
        continue;
      std::visit(
          [&]<class T>(const T& number) {
            if constexpr (std::is_arithmetic_v<T>) {
              const auto widened = static_cast<long double>(number);
              row_statistics_[column_index] = {
                  .min = widened, .max = widened, .sum = widened, .count = 1};
            }
          },
          value);
    }
    statistics_.resize(cells.size());
    for (std::size_t column_index = 0; column_index < cells.size(); ++column_index)
      statistics_[column_index].add(row_statistics_[column_index]);
  }

  void accumulate_items(const FieldRows& rows, std::size_t row_index) {
    if (setup_.kind == ItemKind::kTags) {
      reader_.split_items(rows, row_index);
      reader_.indices.resize(reader_.keys.size());
      return tags_.add(reader_.keys, reader_.indices.data());
    }
    reader_.read_items(rows, row_index);
    for (const std::size_t index : reader_.indices) width_ = std::max(width_, index + 1);
  }

  FeatureFitPass& pass_;
  FeatureSetup& setup_;
  FeatureReader reader_;
  std::size_t width_ = 0;
  WordTable tags_;
  // The number of leading entries of `tags_` that have been added to `pass_.tags_`.
  std::size_t merged_tag_count_ = 0;
  std::vector<Statistics> row_statistics_;
  // The statistics of each column over the current block of rows.
  std::vector<Statistics> statistics_;
};

void FeatureFitPass::Statistics::add(const Statistics& other) {
  if (other.count == 0) return;
  min = count == 0 ? other.min : std::min(min, other.min);
  max = count == 0 ? other.max : std::max(max, other.max);
  sum += other.sum;
  count += other.count;
}

FeatureFitPass::FeatureFitPass(FeatureSetup& setup) : setup_(setup) {
  const auto uses_statistics = [](const ImputationOptions& imputation,
                                  const std::optional<Schema::Replacement>& fitted) {
    return needs_replacement_values(imputation, fitted) &&
           imputation.method != ImputationOptions::Method::kDesignated;
  };
  needs_statistics_ = uses_statistics(setup.options.missing, setup.schema.missing) ||
                      uses_statistics(setup.options.outliers, setup.schema.outliers);
  if (needs_statistics_ && setup.kind != ItemKind::kColumns)
    throw OptionError("missing_fill_method",
                      "the methods min, max and mean apply only to dense tables; use designated");
  if (setup.schema.width) setup.finalize_columns();
}

std::unique_ptr<FieldEncoder> FeatureFitPass::create_accumulator() {
  return std::make_unique<Accumulator>(*this);
}

std::vector<Literal> FeatureFitPass::compute_replacements(
    const ImputationOptions& imputation) const {
  if (imputation.method == ImputationOptions::Method::kDesignated)
    return imputation.values.empty() ? std::vector<Literal>{{"0"}} : imputation.values;
  std::vector<Literal> values;
  for (std::size_t column_index = 0; column_index < setup_.schema.width; ++column_index) {
    Statistics total;
    for (const auto& [block_index, statistics] : block_statistics_)
      total.add(statistics[column_index]);
    if (setup_.get_column_type(column_index) == DataType::kStr) {
      values.emplace_back();
      continue;
    }
    if (total.count == 0)
      throw DataError(
          fmt::format("the column {} has no number to compute a replacement from; use designated "
                      "values, or exclude it",
                      quote(setup_.schema.get_feature_name(column_index))));
    long double value =
        imputation.method == ImputationOptions::Method::kMin ? total.min : total.max;
    if (imputation.method == ImputationOptions::Method::kMean) value = total.sum / total.count;
    const bool is_integer = setup_.get_column_type(column_index) == DataType::kInt64;
    values.push_back({is_integer ? fmt::to_string(std::llround(value))
                                 : format_cell(static_cast<double>(value))});
  }
  return values;
}

void FeatureFitPass::finish() {
  Schema& schema = setup_.schema;
  if (!schema.width) {
    for (std::size_t tag_index = 0; tag_index < tags_.size(); ++tag_index)
      schema.header.emplace_back(tags_[tag_index]);
    std::ranges::sort(schema.header);
    schema.width = std::max(width_, tags_.size());
    setup_.finalize_columns();
  }
  const FeaturesFieldOptions& options = setup_.options;
  if (needs_replacement_values(options.missing, schema.missing))
    schema.missing = {{}, compute_replacements(options.missing)};
  if (needs_replacement_values(options.outliers, schema.outliers))
    schema.outliers = {{}, compute_replacements(options.outliers)};
  if (options.missing.sentinels && !schema.missing) schema.missing.emplace();
  if (schema.missing) schema.missing->sentinels = setup_.missing.literals;
  if (schema.outliers) schema.outliers->sentinels = setup_.outliers.literals;
}

}  // namespace tokenmill::tabular
