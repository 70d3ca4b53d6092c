#include "formats/arrow/arrow_value.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <chrono>
#include <cmath>

#include "base/bits.h"
#include "json/json_errors.h"
#include "json/json_scan.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "tokenmill/formats/rows.h"

// Type strings are the format strings of Arrow's C data interface: "u", "U" and "vu" for UTF-8,
// "z", "Z" and "vz" for binary, "n" for null, "b" for Boolean, "f" and "g" for floats, "d:" for
// decimals, "t..." for dates and timestamps, and "+..." for nested types. Buffer 0 of an array is
// its validity bitmap, buffer 1 holds its values or offsets, and later buffers hold string data.
namespace tokenmill {
namespace {

std::string_view validate_utf8_text(std::string_view bytes) {
  if (utf8::find_invalid(bytes)) throw DataError("it holds bytes that are not UTF-8");
  return bytes;
}

std::string format_iso_date(std::chrono::sys_days day) {
  const std::chrono::year_month_day date(day);
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

void check_stream_status(ArrowArrayStream& stream, int status, std::string_view name) {
  if (status == 0) return;
  const char* text = stream.get_last_error(&stream);
  const std::string_view message = text != nullptr ? text : "";
  throw DataError(
      fmt::format("{}: cannot be read: {}", name,
                  message.substr(0, std::min(message.find('\n'), message.find(". Detail")))));
}

// Parses a value of the `arrow.json` extension type, which may be invalid JSON since Arrow does not
// validate it. NaN and the infinities parse as null. The result is valid until this thread's next
// call.
simdjson::simdjson_result<simdjson::dom::element> parse_json(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  parser.number_as_string(true);
  const auto root = parser.parse(text.data(), text.size());
  if (root.error() == simdjson::SUCCESS) return root;
  return parser.parse(json_scan::replace_non_finite(text, {"null", "null", "null"}));
}

// Minifying the text, and not the parsed value, keeps each number's digits as written.
std::string minify_json(std::string_view text) {
  std::string compact(text.size() + simdjson::SIMDJSON_PADDING, 0);
  std::size_t size = 0;
  auto error = parse_json(text).error();
  if (error == simdjson::SUCCESS)
    error = simdjson::minify(text.data(), text.size(), compact.data(), size);
  if (error != simdjson::SUCCESS) throw DataError(describe_parse_error(error, text));
  compact.resize(size);
  return compact;
}

// Returns the JSON text of the member of `value` at `path`, or "null" if there is no such member.
// `text` is the JSON text of `value`.
std::string_view find_member_text(simdjson::dom::element value, std::string_view text,
                                  std::string_view path) {
  if (!value.is_object()) return "null";
  for (const std::string_view name : {path, path.substr(0, path.find('.'))}) {
    std::size_t index = 0;
    for (const auto [key, member] : simdjson::dom::object(value)) {
      if (key == name) {
        const std::string_view member_text = json_scan::get_member_value(text, index);
        return name == path ? member_text
                            : find_member_text(member, member_text, path.substr(name.size() + 1));
      }
      ++index;
    }
  }
  return "null";
}

}  // namespace

bool is_json_extension(const ArrowSchema& schema) {
  const std::string_view type = schema.format;
  if (schema.metadata == nullptr || (type != "u" && type != "U" && type != "vu")) return false;
  // The metadata is an int32 entry count, followed by each key and value as an int32 size and then
  // its bytes.
  const char* cursor = schema.metadata + sizeof(std::int32_t);
  const auto read_string = [&] {
    const std::string_view text(cursor + sizeof(std::int32_t), load<std::int32_t>(cursor));
    cursor = text.data() + text.size();
    return text;
  };
  for (auto entry_count = load<std::int32_t>(schema.metadata); entry_count > 0; --entry_count) {
    const std::string_view key = read_string();
    const std::string_view value = read_string();
    if (key == "ARROW:extension:name") return value == "arrow.json";
  }
  return false;
}

ArrowValue::ArrowValue(const ArrowSchema& schema, const ArrowArray& array, std::int64_t row)
    : schema_(&schema), array_(&array), index_(array.offset + row) {
  if (schema.dictionary != nullptr && !is_null()) {
    *this = ArrowValue(*schema.dictionary, *array.dictionary, get_integer().value_or(0));
  } else if (schema.metadata != nullptr && is_json_extension(schema) && !is_null()) {
    std::string_view text = get_bytes().value_or("");
    text.remove_prefix(std::min(text.find_first_not_of(json_scan::kWhitespace), text.size()));
    json_ = text.substr(0, text.find_last_not_of(json_scan::kWhitespace) + 1);
  }
}

template <class T>
T ArrowValue::load_at(int buffer_index, std::int64_t index) const {
  return load<T>(static_cast<const char*>(array_->buffers[buffer_index]) + (index * sizeof(T)));
}

bool ArrowValue::get_bit(int buffer_index) const {
  return ((load_at<std::uint8_t>(buffer_index, index_ / 8) >> (index_ % 8)) & 1) != 0;
}

bool ArrowValue::is_null() const {
  if (json_) return *json_ == "null";
  const std::string_view type = schema_->format;
  // Unions and run-end encoded arrays have no validity bitmap.
  if (array_->n_buffers == 0 || type.starts_with("+u")) return type == "n";
  return type == "n" || (array_->buffers[0] != nullptr && !get_bit(0));
}

std::optional<std::string_view> ArrowValue::get_bytes() const {
  const auto slice = [&](int buffer_index, std::int64_t begin, std::int64_t end) {
    const auto* data = static_cast<const char*>(array_->buffers[buffer_index]);
    return begin == end ? "" : std::string_view(data + begin, data + end);
  };
  const std::string_view type = schema_->format;
  if (type == "u" || type == "z")
    return slice(2, load_at<std::int32_t>(1, index_), load_at<std::int32_t>(1, index_ + 1));
  if (type == "U" || type == "Z")
    return slice(2, load_at<std::int64_t>(1, index_), load_at<std::int64_t>(1, index_ + 1));
  if (type != "vu" && type != "vz") return std::nullopt;
  // A string view has 16 bytes: an int32 size, followed either by up to 12 bytes of inline text, or
  // by a 4-byte prefix, a data buffer index and an offset.
  const auto [size, prefix, buffer_index, offset] = load_at<std::array<std::int32_t, 4>>(1, index_);
  return size <= 12 ? slice(1, (16 * index_) + 4, (16 * index_) + 4 + size)
                    : slice(2 + buffer_index, offset, std::int64_t{offset} + size);
}

std::optional<std::string_view> ArrowValue::get_text(StringArena& arena) const {
  if (!json_) return get_bytes();
  std::string_view text;
  if (parse_json(*json_).get(text) != simdjson::SUCCESS) return std::nullopt;
  return arena.store(text);
}

ArrowValue ArrowValue::find_json_member(std::string_view path) const {
  ArrowValue result = *this;
  // Invalid JSON is returned unchanged, so that `write_json` reports the error.
  if (simdjson::dom::element root; json_ && parse_json(*json_).get(root) == simdjson::SUCCESS)
    result.json_ = find_member_text(root, *json_, path);
  return result;
}

std::optional<std::int64_t> ArrowValue::get_integer() const {
  switch (schema_->format[0]) {
    case 'c':
      return load_at<std::int8_t>(1, index_);
    case 'C':
      return load_at<std::uint8_t>(1, index_);
    case 's':
      return load_at<std::int16_t>(1, index_);
    case 'S':
      return load_at<std::uint16_t>(1, index_);
    case 'i':
      return load_at<std::int32_t>(1, index_);
    case 'I':
      return load_at<std::uint32_t>(1, index_);
    case 'l':
    case 'L':
      return load_at<std::int64_t>(1, index_);
    default:
      return std::nullopt;
  }
}

bool ArrowValue::write_number(std::string_view type, JsonWriter& out) const {
  if (type == "b") {
    out.value(get_bit(1));
  } else if (const auto integer_value = get_integer()) {
    type == "L" ? out.value(static_cast<std::uint64_t>(*integer_value)) : out.value(*integer_value);
  } else if (type == "f" || type == "g") {
    out.any_number(type == "f" ? load_at<float>(1, index_) : load_at<double>(1, index_));
  } else if (type.starts_with("d:") &&
             (std::ranges::count(type, ',') == 1 || type.ends_with(",128"))) {
    const int scale = std::stoi(std::string(type.substr(type.find(',') + 1)));
    out.raw(fmt::format(fmt::runtime(scale == 0 ? "{}" : "{}e{}"), load_at<__int128>(1, index_),
                        -scale));
  } else {
    return false;
  }
  return true;
}

bool ArrowValue::write_time(std::string_view type, JsonWriter& out) const {
  using std::chrono::days;
  using std::chrono::sys_days;
  if (type == "tdD") {
    out.value(format_iso_date(sys_days(days(load_at<std::int32_t>(1, index_)))));
    return true;
  }
  if (type != "tdm" && !type.starts_with("ts")) return false;
  // `type[2]` is the unit: seconds, milliseconds, microseconds or nanoseconds.
  const int fraction_digit_count = 3 * static_cast<int>(std::string_view("smun").find(type[2]));
  const auto ticks_per_second = static_cast<std::int64_t>(std::pow(10, fraction_digit_count));
  const std::int64_t ticks_per_day = 86400 * ticks_per_second;
  const auto ticks = load_at<std::int64_t>(1, index_);
  const std::int64_t day = (ticks / ticks_per_day) - (ticks % ticks_per_day < 0 ? 1 : 0);
  const std::int64_t tick_of_day = ((ticks % ticks_per_day) + ticks_per_day) % ticks_per_day;
  std::string text = format_iso_date(sys_days(days(day)));
  if (type != "tdm") {
    const std::int64_t second = tick_of_day / ticks_per_second;
    text += fmt::format("T{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
    if (tick_of_day % ticks_per_second != 0)
      text += fmt::format(".{:0{}}", tick_of_day % ticks_per_second, fraction_digit_count);
    // A timestamp with a zone is stored in UTC.
    if (!type.ends_with(':')) text += 'Z';
  }
  out.value(text);
  return true;
}

bool ArrowValue::write_nested(std::string_view type, JsonWriter& out,
                              NullFields null_fields) const {
  if (type == "+s") {
    out.object([&] {
      for (std::int64_t index = 0; index < schema_->n_children; ++index) {
        const ArrowValue field = get_member(index);
        if (null_fields == NullFields::kWrite || !field.is_null())
          field.write_json(out.key(schema_->children[index]->name), null_fields);
      }
    });
    return true;
  }
  if (type != "+l" && type != "+L" && type != "+m" && !type.starts_with("+w:")) return false;
  const auto get_list_offset = [&](std::int64_t list_index) -> std::int64_t {
    if (type[1] == 'w') return list_index * std::stol(std::string(type.substr(3)));
    return type == "+L" ? load_at<std::int64_t>(1, list_index)
                        : load_at<std::int32_t>(1, list_index);
  };
  const auto write_items = [&] {
    for (std::int64_t item_index = get_list_offset(index_), end = get_list_offset(index_ + 1);
         item_index < end; ++item_index) {
      const ArrowValue item = get_child(0, item_index);
      if (type != "+m") {
        item.write_json(out, null_fields);
      } else {
        const auto key = item.get_member(0).get_bytes();
        out.key(key ? std::string(validate_utf8_text(*key)) : to_json(item.get_member(0)));
        item.get_member(1).write_json(out, null_fields);
      }
    }
  };
  type == "+m" ? out.object(write_items) : out.array(write_items);
  return true;
}

void ArrowValue::write_json(JsonWriter& out, NullFields null_fields) const {
  if (is_null()) return out.raw("null");
  if (json_) return out.raw(minify_json(*json_));
  if (const auto text = get_bytes()) return out.value(validate_utf8_text(*text));
  const std::string_view type = schema_->format;
  if (write_number(type, out) || write_nested(type, out, null_fields) || write_time(type, out))
    return;
  throw DataError(
      fmt::format("its Arrow type {} is not supported; cast it to another type", quote(type)));
}

std::shared_ptr<ArrowSchema> read_schema(ArrowArrayStream& stream, std::string_view name) {
  auto schema = make_arrow_struct<ArrowSchema>();
  check_stream_status(stream, stream.get_schema(&stream, schema.get()), name);
  return schema;
}

std::shared_ptr<ArrowArray> read_batch(ArrowArrayStream& stream, std::string_view name) {
  auto batch = make_arrow_struct<ArrowArray>();
  check_stream_status(stream, stream.get_next(&stream, batch.get()), name);
  return batch->release != nullptr ? batch : nullptr;
}

}  // namespace tokenmill
