#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tokenmill/formats/arrow.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

class StringArena;

/// A non-owning view of one value of an Arrow array.
class ArrowValue {
 public:
  /// Whether to write or omit a null field of a struct. Arrow does not distinguish a null field
  /// from an absent one.
  enum class NullFields : std::uint8_t { kWrite, kOmit };

  /// A dictionary-encoded value is resolved to its dictionary entry.
  ArrowValue(const ArrowSchema& schema, const ArrowArray& array, std::int64_t row);

  [[nodiscard]] bool is_null() const;
  /// Returns the bytes of a string or binary value, which need not be UTF-8, and otherwise nullopt.
  [[nodiscard]] std::optional<std::string_view> get_bytes() const;
  /// Returns the text of a string, of binary data, or of a string in the `arrow.json` extension
  /// type, which is decoded into `arena`. Returns nullopt for any other value, including invalid
  /// JSON.
  [[nodiscard]] std::optional<std::string_view> get_text(StringArena& arena) const;
  /// Returns the field at `index` of a struct value.
  [[nodiscard]] ArrowValue get_member(std::int64_t index) const { return get_child(index, index_); }
  /// Returns the member at `path` of a value in the `arrow.json` extension type, or a null value.
  /// As in a column's name, "a.b" is the key "a.b" if there is one, and otherwise "b" within "a".
  [[nodiscard]] ArrowValue find_json_member(std::string_view path) const;
  /// Writes the value as JSON. Dates and times become ISO 8601 strings, and an `arrow.json` value
  /// is written as the JSON that it holds. Throws DataError for a type that has no JSON
  /// representation.
  void write_json(JsonWriter& out, NullFields null_fields = NullFields::kWrite) const;

 private:
  template <class T>
  [[nodiscard]] T load_at(int buffer_index, std::int64_t index) const;
  [[nodiscard]] bool get_bit(int buffer_index) const;
  [[nodiscard]] std::optional<std::int64_t> get_integer() const;
  [[nodiscard]] ArrowValue get_child(std::int64_t index, std::int64_t row) const {
    return {*schema_->children[index], *array_->children[index], row};
  }
  // Each of these returns false, and writes nothing, if it does not handle the Arrow format `type`.
  bool write_number(std::string_view type, JsonWriter& out) const;
  bool write_nested(std::string_view type, JsonWriter& out, NullFields null_fields) const;
  bool write_time(std::string_view type, JsonWriter& out) const;

  const ArrowSchema* schema_;
  const ArrowArray* array_;
  // The value's index in the buffers of `array_`, which includes the array's offset.
  std::int64_t index_;
  // The text of a value in the `arrow.json` extension type, without the whitespace around it.
  std::optional<std::string_view> json_;
};

/// Whether `schema` is the `arrow.json` extension type: strings that each hold one JSON value.
bool is_json_extension(const ArrowSchema& schema);

/// Returns the schema of `stream`. Throws DataError, prefixed with `name`, if the stream fails.
std::shared_ptr<ArrowSchema> read_schema(ArrowArrayStream& stream, std::string_view name);
/// Returns the next batch of `stream`, or null at the end. Throws like `read_schema`.
std::shared_ptr<ArrowArray> read_batch(ArrowArrayStream& stream, std::string_view name);

}  // namespace tokenmill
