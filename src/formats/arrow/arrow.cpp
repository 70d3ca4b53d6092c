#include "tokenmill/formats/arrow.h"

#include <fmt/format.h>

#include "formats/arrow/arrow_value.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

void ArrowTexts::add(const ArrowSchema& schema, const ArrowArray& array) {
  if (is_json_extension(schema))
    throw DataError("expected an Arrow column of strings, found arrow.json; decode it first");
  for (std::int64_t row = 0; row < array.length; ++row) {
    const ArrowValue value(schema, array, row);
    if (value.is_null())
      throw DataError(fmt::format("text {} is null; drop or fill the nulls first", texts.size()));
    const auto text = value.get_bytes();
    if (!text) {
      throw DataError(
          fmt::format("expected an Arrow column of strings, found type {}", quote(schema.format)));
    }
    texts.emplace_back(*text);
  }
}

void ArrowTexts::add(ArrowArrayStream& stream) {
  constexpr std::string_view kName = "the Arrow stream";
  const auto schema = read_schema(stream, kName);
  while (auto batch = read_batch(stream, kName))
    add(*schema, *owned_arrays.emplace_back(std::move(batch)));
}

}  // namespace tokenmill
