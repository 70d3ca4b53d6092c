#include "tabular/field/features_field_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "dataset/dataset_table_view.h"
#include "tabular/field/feature_collator.h"
#include "tabular/field/feature_row_reader.h"
#include "tokenmill/dataset/summary.h"

namespace tokenmill::tabular {
namespace {

// Returns the values of each feature in `row_range`, with 0 for those that a sparse row omits.
template <class T>
std::vector<Buffer<char>> transpose_features(const FeatureRowReader& features,
                                             IndexRange row_range) {
  std::vector<Buffer<char>> columns(features.width);
  for (Buffer<char>& column : columns) {
    column.resize(row_range.size() * sizeof(T));
    std::ranges::fill(column, 0);
  }
  const bool is_sparse = features.is_sparse();
  for (std::size_t row_offset = 0; row_offset < row_range.size(); ++row_offset) {
    const auto [values, indices] = features.get_row(row_range.begin + row_offset);
    for (std::size_t entry_index = 0; entry_index < values.size; ++entry_index) {
      Buffer<char>& column = columns[is_sparse ? indices[entry_index] : entry_index];
      reinterpret_cast<T*>(column.data())[row_offset] =
          static_cast<const T*>(values.data)[entry_index];
    }
  }
  return columns;
}

}  // namespace

FieldReader::RowCheck FeaturesFieldReader::create_row_check() const {
  const FeatureRowReader features(dataset, field);
  // `load_schema` and `get_row` are called only because they throw if the data is invalid.
  static_cast<void>(features.load_schema());
  return [features](IndexRange row_range) {
    for (std::size_t row_index = row_range.begin; row_index < row_range.end; ++row_index)
      static_cast<void>(features.get_row(row_index));
  };
}

TableView::Group FeaturesFieldReader::create_column_group() const {
  const FeatureRowReader features(dataset, field);
  const auto read = [features](std::size_t row_index, std::vector<Cell>&) {
    const auto [values, indices] = features.get_row(row_index);
    return Cells{to_values(values), features.is_sparse() ? std::optional(indices) : std::nullopt,
                 values.owner};
  };
  return {.names = features.load_schema().header,
          .read = read,
          .width = features.width,
          .has_features = true};
}

std::vector<SummaryLine> FeaturesFieldReader::summarize_field() const {
  const FeatureRowReader features(dataset, field);
  std::string text = fmt::format("{} columns of {}, {}", format_count(features.width),
                                 get_dtype_name(field.entry->arrays.back().dtype),
                                 features.is_sparse() ? "sparse" : "dense");
  for (const auto& [name, count] : field.entry->counts) {
    if (count > 0) text += fmt::format(", {} {}", format_count(count), name);
  }
  return {{.label = field.name, .text = text}};
}

std::unique_ptr<FieldCollator> FeaturesFieldReader::create_collator(
    std::span<const Dataset> datasets) const {
  return std::make_unique<FeatureCollator>(datasets, field.name);
}

std::vector<ArrowColumn> FeaturesFieldReader::read_arrow_columns(IndexRange row_range,
                                                                 bool is_model_input) const {
  if (count_expanded_columns() == 0)
    return FieldReader::read_arrow_columns(row_range, is_model_input);
  const FeatureRowReader features(dataset, field);
  const Schema schema = features.load_schema();
  const Dtype dtype = field.entry->arrays.back().dtype;
  std::vector<Buffer<char>> values =
      visit_dtype(dtype, [&]<class T>(T) { return transpose_features<T>(features, row_range); });
  std::vector<ArrowColumn> columns;
  columns.reserve(values.size());
  for (std::size_t feature_index = 0; feature_index < values.size(); ++feature_index)
    columns.push_back(make_number_column(schema.get_feature_name(feature_index), dtype,
                                         std::move(values[feature_index])));
  return columns;
}

std::size_t FeaturesFieldReader::count_expanded_columns() const {
  // Each feature is exported as its own Arrow column, up to this limit. A wider field is exported
  // as one column of lists, or of indices and values, and the result is 0.
  constexpr std::size_t kMaxColumnCount = 10'000;
  const std::size_t width = FeatureRowReader(dataset, field).width;
  return width <= kMaxColumnCount ? width : 0;
}

}  // namespace tokenmill::tabular
