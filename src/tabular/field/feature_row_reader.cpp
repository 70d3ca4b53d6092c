#include "tabular/field/feature_row_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill::tabular {

FeatureRowReader::FeatureRowReader(const Dataset& dataset, const StoredField& field)
    : dataset(dataset),
      field(field),
      width(field.get_attributes()["width"].unsigned_integer(kMaxFeatureCount)) {
  if (is_sparse() && dataset.get_arrays()[field.first_array_index].dtype != Dtype::kInt32)
    field.get_attributes().fail("its indices are not int32");
}

std::pair<ArrayRow, std::span<const std::int32_t>> FeatureRowReader::get_row(
    std::size_t row_index) const {
  const ArrayRow first_array_row = dataset.get_row(field.first_array_index, row_index);
  ArrayRow values =
      is_sparse() ? dataset.get_row(field.first_array_index + 1, row_index) : first_array_row;
  if (is_sparse() && first_array_row.owner)
    values.owner = std::make_shared<std::array<ArrayRow, 2>>(std::array{first_array_row, values});
  const std::span indices(static_cast<const std::int32_t*>(first_array_row.data),
                          is_sparse() ? first_array_row.size : 0);
  const auto is_out_of_range = [&](std::int32_t feature_index) {
    return static_cast<std::uint32_t>(feature_index) >= width;
  };
  if (values.size != (is_sparse() ? indices.size() : width) ||
      std::ranges::any_of(indices, is_out_of_range))
    throw DataError(
        fmt::format("{}: row {} of {} does not fit its width; prepare the dataset again",
                    dataset.get_directory(), row_index, quote(field.name)));
  return {values, indices};
}

Schema FeatureRowReader::load_schema() const {
  const Json entry = field.get_attributes()["schema"];
  Schema schema = Schema::from_json(
      JsonDocument(dataset.read_stored_file(StoredFileEntry::from_json(entry)).bytes,
                   join_path(dataset.get_directory(), kSchemaFileName))
          .get_root());
  if (schema.width != width)
    entry.fail(fmt::format("the schema's width differs from the field's width, {}", width));
  return schema;
}

}  // namespace tokenmill::tabular
