#include "dataset/dataset_table_view.h"

#include "tokenmill/base/error.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {

Values to_values(const ArrayRow& row, LogicalType logical_type) {
  return row.visit_elements([&]<class T>(std::span<const T> elements) -> Values {
    if constexpr (std::is_same_v<T, std::uint8_t>) {
      if (logical_type != LogicalType::kBools)
        throw DataError("a uint8 array cannot be a numeric table column");
      return std::span(reinterpret_cast<const bool*>(elements.data()), elements.size());
    } else {
      return elements;
    }
  });
}

TableView make_table_view(const Dataset& dataset, std::span<const StoredField> fields) {
  constexpr std::size_t kChunkBytes = std::size_t{1} << 20;
  TableView table_view{.row_count = dataset.size(), .find_chunk_end = [&](std::size_t begin) {
                         return dataset.find_chunk_end(begin, kChunkBytes);
                       }};
  for (const StoredField& field : fields) {
    table_view.groups.push_back(dataset.open_reader(field)->create_column_group());
    table_view.groups.back().group_name = field.name;
  }
  return table_view;
}

}  // namespace tokenmill
