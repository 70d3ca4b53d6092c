#include "dataset/export/dataset_batches.h"

#include <fmt/format.h>

#include <algorithm>

#include "dataset/export/json_column.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill::exporters {
namespace {

// Divides the first `row_count` rows into batches, of which there is at least one.
// `expanded_column_count` is the sum of `FieldReader::count_expanded_columns`.
std::vector<IndexRange> divide_into_batches(const Dataset& dataset, std::size_t row_count,
                                            std::size_t expanded_column_count) {
  const std::size_t max_batch_row_count =
      kArrowBatchBytes / sizeof(double) / std::max<std::size_t>(expanded_column_count, 1);
  std::vector<IndexRange> row_ranges;
  for (std::size_t begin = 0; row_ranges.empty() || begin < row_count;
       begin = row_ranges.back().end)
    row_ranges.push_back({begin, std::min({dataset.find_chunk_end(begin, kArrowBatchBytes),
                                           begin + max_batch_row_count, row_count})});
  return row_ranges;
}

class DatasetBatches final : public RecordBatchSource {
 public:
  DatasetBatches(Dataset dataset, ArrowExportOptions options) : dataset_(std::move(dataset)) {
    const std::span fields = options.field ? std::span(&dataset_.get_field(*options.field), 1)
                                           : std::span(dataset_.get_fields());
    open_fields(fields);
    std::size_t expanded_column_count = 0;
    std::vector<ColumnGroup> groups;
    for (const ExportedField& field : fields_) {
      expanded_column_count += field.reader->count_expanded_columns();
      groups.push_back({field.reader->field.name, {}});
      for (ArrowColumn& column : read_field_columns(field, {0, 0}))
        groups.back().second.push_back(std::move(column.name));
    }
    for (auto& group : options.extra_groups) groups.push_back(add_extra_group(std::move(group)));
    column_indices_ = select_column_indices(groups, options.columns);
    row_ranges_ = divide_into_batches(
        dataset_, std::min<std::size_t>(options.limit.value_or(SIZE_MAX), dataset_.size()),
        expanded_column_count);
  }

  [[nodiscard]] std::size_t get_batch_count() const override { return row_ranges_.size(); }
  [[nodiscard]] ArrowColumn read_batch(std::size_t batch_index) const override {
    return read_rows(row_ranges_[batch_index]);
  }
  [[nodiscard]] ArrowColumn create_empty_batch() const override { return read_rows({0, 0}); }

 private:
  struct ExportedField {
    std::unique_ptr<FieldReader> reader;
    // Set for a JSON field that gets a typed column.
    std::optional<JsonType> json_type;
  };

  void open_fields(std::span<const StoredField> fields) {
    std::vector<const FieldReader*> token_readers;
    std::vector<IndexRange> all_row_ranges;
    for (const StoredField& field : fields) {
      ExportedField& exported = fields_.emplace_back(dataset_.open_reader(field));
      if (exported.reader->get_token_layout()) token_readers.push_back(exported.reader.get());
      if (field.has_components() || field.entry->arrays[0].logical_type != LogicalType::kJson)
        continue;
      // Every row is read, so that the type does not depend on the row limit.
      if (all_row_ranges.empty())
        all_row_ranges =
            divide_into_batches(dataset_, dataset_.size(), /*expanded_column_count=*/0);
      exported.json_type = infer_json_type(dataset_, field, all_row_ranges);
    }
    if (token_readers.size() == 1 &&
        !std::ranges::contains(fields, "input_ids", &StoredField::name))
      model_input_ = token_readers[0];
  }

  // Appends the columns of `group` to `extra_columns_`. Returns the group's name and column names.
  ColumnGroup add_extra_group(ArrowExportOptions::ExtraColumnGroup group) {
    const auto check_row_count = [&](std::int64_t row_count) {
      if (std::cmp_equal(row_count, dataset_.size())) return;
      throw UsageError(fmt::format(R"("{}" has {} rows, and the table {})", group.name, row_count,
                                   dataset_.size()));
    };
    if (group.columns.empty()) check_row_count(0);
    ColumnGroup names{group.name, {}};
    for (auto& [name, values] : group.columns) {
      check_row_count(values.array->length);
      names.second.push_back(name);
      extra_columns_.emplace_back(name, std::make_shared<ExternalArrowArray>(std::move(values)));
    }
    return names;
  }

  [[nodiscard]] std::vector<ArrowColumn> read_field_columns(const ExportedField& field,
                                                            IndexRange row_range) const {
    if (!field.json_type)
      return field.reader->read_arrow_columns(row_range, field.reader.get() == model_input_);
    std::vector<ArrowColumn> columns;
    columns.push_back(read_json_column(dataset_, field.reader->field, row_range, *field.json_type));
    return columns;
  }

  [[nodiscard]] ArrowColumn read_rows(IndexRange row_range) const {
    std::vector<ArrowColumn> columns;
    for (const ExportedField& field : fields_)
      std::ranges::move(read_field_columns(field, row_range), std::back_inserter(columns));
    for (const auto& [name, values] : extra_columns_)
      columns.push_back({.name = name,
                         .length = row_range.size(),
                         .external = values,
                         .external_offset = row_range.begin});
    std::vector<ArrowColumn> selected;
    selected.reserve(column_indices_.size());
    for (const std::size_t index : column_indices_) selected.push_back(std::move(columns[index]));
    return make_struct_column("", row_range.size(), std::move(selected));
  }

  Dataset dataset_;
  std::vector<ExportedField> fields_;
  // The reader whose columns get the names that trainers expect, such as input_ids, or null.
  const FieldReader* model_input_ = nullptr;
  std::vector<std::pair<std::string, std::shared_ptr<const ExternalArrowArray>>> extra_columns_;
  // The selected columns, as distinct indices into the concatenation of the columns of `fields_`
  // and `extra_columns_`.
  std::vector<std::size_t> column_indices_;
  std::vector<IndexRange> row_ranges_;
};

}  // namespace

std::unique_ptr<const RecordBatchSource> open_dataset_batches(const Dataset& dataset,
                                                              ArrowExportOptions options) {
  return std::make_unique<DatasetBatches>(dataset, std::move(options));
}

}  // namespace tokenmill::exporters
