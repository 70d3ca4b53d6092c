#include "tabular/field/feature_collator.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill::tabular {

// A features field's last array, at `end_array_index - 1`, holds the feature values.
FeatureCollator::FeatureCollator(std::span<const Dataset> datasets, const std::string& name)
    : dtype_(datasets[0].get_arrays()[datasets[0].get_field(name).end_array_index - 1].dtype) {
  for (const Dataset& dataset : datasets) {
    const FeatureRowReader& reader = readers_.emplace_back(dataset, dataset.get_field(name));
    if (readers_.size() > 1 &&
        (reader.width != readers_[0].width || reader.is_sparse() != readers_[0].is_sparse() ||
         dataset.get_arrays()[reader.field.end_array_index - 1].dtype != dtype_ ||
         reader.load_schema().header != readers_[0].load_schema().header))
      throw UsageError(
          fmt::format("{}: its {} has other columns or options than that of {}; prepare it with "
                      "that one's schema",
                      dataset.get_directory(), quote(name), datasets[0].get_directory()));
  }
}

SpecDict FeatureCollator::get_spec(std::optional<std::int64_t> batch_size) const {
  const FeatureRowReader& first_reader = readers_[0];
  const std::string& name = first_reader.field.name;
  const std::string dtype(get_dtype_name(dtype_));
  const auto width = static_cast<std::int64_t>(first_reader.width);
  SpecDict spec;
  if (!first_reader.is_sparse()) {
    spec.add(name, {TensorSpec("batch, features", dtype,
                               {{"batch", batch_size},
                                {"features", width > 0 ? std::optional(width) : std::nullopt}})});
    return spec;
  }
  spec.add(
      name + "_indptr",
      {TensorSpec("row_starts", "int64",
                  {{"row_starts", batch_size ? std::optional(*batch_size + 1) : std::nullopt}})});
  spec.add(name + "_indices",
           {TensorSpec("entries", "int64")
                .within({0, static_cast<double>(std::max<std::int64_t>(width, 1))})});
  spec.add(name + "_values", {TensorSpec("entries", dtype)});
  return spec;
}

void FeatureCollator::collate(const Selection& selection, BatchWriter& out) const {
  const FeatureRowReader& first_reader = readers_[0];
  const std::string& name = first_reader.field.name;
  for (const auto& sample : selection.samples) {
    const FeatureRowReader& reader = readers_[sample.dataset_index];
    reader.dataset.prefetch(reader.field.first_array_index,
                            selection.segments[sample.segment_range.begin].row_index);
  }
  std::vector<std::pair<ArrayRow, std::span<const std::int32_t>>> rows;
  std::size_t entry_count = 0;
  for (const auto& sample : selection.samples) {
    const ArrayRow values =
        rows.emplace_back(readers_[sample.dataset_index].get_row(
                              selection.segments[sample.segment_range.begin].row_index))
            .first;
    __builtin_prefetch(values.data);
    entry_count += values.size;
  }
  if (first_reader.is_sparse()) {
    std::int64_t* row_offset = out.add_array(name + "_indptr", {rows.size() + 1});
    std::int64_t* const indices = out.add_array(name + "_indices", {entry_count});
    *row_offset = 0;
    for (const auto& [row_values, row_indices] : rows) {
      row_offset[1] = std::ranges::copy(row_indices, indices + row_offset[0]).out - indices;
      ++row_offset;
    }
  }
  visit_dtype(dtype_, [&]<class T>(T) {
    T* values = first_reader.is_sparse()
                    ? out.add_array<T>(name + "_values", {entry_count}, dtype_)
                    : out.add_array<T>(name, {rows.size(), first_reader.width}, dtype_);
    for (const auto& [row_values, row_indices] : rows)
      values = std::copy_n(static_cast<const T*>(row_values.data), row_values.size, values);
  });
}

}  // namespace tokenmill::tabular
