#include "tokenmill/fields/value/value_field.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "base/names.h"
#include "text/numbers.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

template <class T>
bool append_number(std::string_view text, Buffer<char>& out) {
  const auto number = parse_number<T>(unquote_number(text));
  if (number) out.append(std::bit_cast<std::array<char, sizeof(T)>>(*number));
  return number.has_value();
}

// How a ValueType is stored. `append` parses one number, and is null for text and JSON.
struct ValueStorage {
  Dtype dtype;
  LogicalType logical_type;
  // The Python type of a scalar in a spec.
  std::string_view python_type;
  bool (*append)(std::string_view, Buffer<char>&);
};

ValueStorage get_value_storage(ValueType type) {
  switch (type) {
    case ValueType::kJson:
      return {Dtype::kUint8, LogicalType::kJson};
    case ValueType::kString:
      return {Dtype::kUint8, LogicalType::kText, "str"};
    case ValueType::kBool:
      return {Dtype::kUint8, LogicalType::kBools, "bool", append_number<bool>};
    case ValueType::kUint16:
      return {Dtype::kUint16, LogicalType::kNumbers, "int", append_number<std::uint16_t>};
    case ValueType::kInt32:
      return {Dtype::kInt32, LogicalType::kNumbers, "int", append_number<std::int32_t>};
    case ValueType::kInt64:
      return {Dtype::kInt64, LogicalType::kNumbers, "int", append_number<std::int64_t>};
    case ValueType::kFloat32:
      return {Dtype::kFloat32, LogicalType::kNumbers, "float", append_number<float>};
    case ValueType::kFloat64:
      return {Dtype::kFloat64, LogicalType::kNumbers, "float", append_number<double>};
  }
  std::unreachable();
}

// Appends a canonical form of `value`, which is the same whichever input format it came from.
// Parquet reorders an object's keys, adds null members, and turns the integers of a mixed list into
// floats.
void append_canonical_json(Json value, std::string& out) {
  if (value.is_object()) {
    std::map<std::string_view, Json> members;
    value.for_each_member([&](std::string_view key, Json member) {
      if (!member.is_null()) members.emplace(key, member);
    });
    out += '{';
    for (const auto& [key, member] : members) {
      out.append(to_json(key)).append(":");
      append_canonical_json(member, out);
    }
    out += '}';
  } else if (value.is_array()) {
    out += '[';
    value.for_each_item([&](Json item) { append_canonical_json(item, out); });
    out += ']';
  } else {
    const std::string text = value.dump();
    out.append(text, 0, text.size() - (text.ends_with(".0") ? 2 : 0)).append(",");
  }
}

class ValueField final : public Field {
 public:
  explicit ValueField(ValueFieldOptions options)
      : options_(std::move(options)), storage_(get_value_storage(options_.dtype)) {
    if (options_.list && storage_.append == nullptr)
      throw OptionError(
          "list",
          "list requires a numeric dtype; the dtype json accepts any list without that option");
  }

  [[nodiscard]] const std::string& get_name() const override { return options_.name; }
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const override {
    return get_column_requests(options_);
  }
  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const override {
    std::vector<ArraySpec> specs{{.name = get_name(),
                                  .dtype = storage_.dtype,
                                  .logical_type = storage_.logical_type,
                                  .is_scalar = storage_.append != nullptr && !options_.list}};
    if (options_.optional)
      specs.push_back({.name = get_name() + ".null",
                       .dtype = Dtype::kUint8,
                       .logical_type = LogicalType::kNullMask,
                       .is_scalar = true});
    return specs;
  }
  [[nodiscard]] Spec get_spec() const override {
    if (options_.dtype == ValueType::kJson || (options_.list && options_.optional)) return {};
    if (options_.list)
      return {TensorSpec(get_length_dimension_name(get_name()),
                         std::string(get_enum_name(options_.dtype, kValueTypeNames)))};
    TypeSpec type{{std::string(storage_.python_type)}};
    if (options_.optional) type.names.emplace_back("NoneType");
    return {std::move(type)};
  }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_encoder() const override {
    return std::make_unique<Encoder>(*this);
  }
  std::string_view get_split_key(const FieldRows& rows, std::size_t row_index,
                                 std::string& scratch) const override {
    const std::string_view cell = rows.find_first_value(row_index);
    if (options_.dtype == ValueType::kString || is_null(cell)) return cell;
    if (const auto integer = parse_number<std::int64_t>(unquote_number(cell)))
      return scratch = std::to_string(*integer);
    if (const auto boolean = parse_number<bool>(unquote_number(cell))) return *boolean ? "1" : "0";
    if (const auto real = parse_number<double>(unquote_number(cell)))
      return scratch = options_.dtype == ValueType::kFloat32 ? to_json(static_cast<float>(*real))
                                                             : to_json(*real);
    try {
      const JsonDocument document(options_.list ? unquote_number(cell) : cell, "");
      if (document.get_root().is_string()) return scratch = document.get_root().string();
      scratch.clear();
      append_canonical_json(document.get_root(), scratch);
      return scratch;
    } catch (const DataError&) {
      return cell;  // The cell contains a NaN, or the row is invalid.
    }
  }
  [[nodiscard]] Revision get_split_revision() const override {
    if (options_.dtype != ValueType::kJson && !options_.list) return {};
    return {2, "key order, null members and number formats no longer affect a row's split"};
  }
  void write_manifest_entry(JsonWriter& /*out*/) const override {}

 private:
  class Encoder final : public FieldEncoder {
   public:
    explicit Encoder(const ValueField& field) : field_(field) {}

    void encode(const FieldRows& rows, FieldBatch& out) override {
      const std::span values = rows.columns[0];
      ArrayBatch& array = out.arrays[0];
      for (std::size_t row_index = 0; row_index < values.size(); ++row_index) {
        const std::size_t start = array.bytes.size();
        const bool is_absent = is_null(values[row_index]);
        // A null scalar is stored as 0, so that every row has one element.
        const bool is_scalar = field_.storage_.append != nullptr && !field_.options_.list;
        const bool uses_decimal_comma = is_scalar && !is_absent && rows.has_decimal_commas();
        const std::string_view cell = uses_decimal_comma
                                          ? swap_decimal_separators(values[row_index], scratch_)
                                          : values[row_index];
        if (const auto invalid_text = is_absent && !is_scalar
                                          ? std::nullopt
                                          : field_.append_cell(is_absent ? "0" : cell, array.bytes))
          out.dropped_rows.push_back(
              {.row_index = row_index,
               .error = field_.describe_invalid_value(
                   uses_decimal_comma ? values[row_index] : *invalid_text, rows)});
        array.lengths.push_back((array.bytes.size() - start) /
                                get_element_size(field_.storage_.dtype));
        if (!field_.options_.optional) continue;
        ArrayBatch& null_mask = out.arrays[1];
        null_mask.bytes.push_back(is_absent ? 1 : 0);
        null_mask.lengths.push_back(1);
      }
    }

    void count_kept_rows(FieldBatch& batch) const override {
      if (field_.options_.optional)
        batch.counts["nulls"] = std::ranges::count(batch.arrays[1].bytes, 1);
    }

   private:
    const ValueField& field_;
    std::string scratch_;
  };

  // Appends `cell` to `out`. Returns the substring that is invalid for the dtype, or nullopt.
  std::optional<std::string_view> append_cell(std::string_view cell, Buffer<char>& out) const {
    if (storage_.append == nullptr) {
      out.append(cell);
      return std::nullopt;
    }
    if (!options_.list) return storage_.append(cell, out) ? std::nullopt : std::optional(cell);
    std::string_view items = unquote_number(cell);
    if (!items.starts_with('[') || !items.ends_with(']')) return cell;
    for (items = trim_blanks(items.substr(1, items.size() - 2)); !items.empty();) {
      const std::string_view item(items.begin(), std::ranges::find(items, ','));
      if (!storage_.append(item, out)) return item;
      items.remove_prefix(std::min(item.size() + 1, items.size()));
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string describe_invalid_value(std::string_view text,
                                                   const FieldRows& rows) const {
    std::string_view remedy =
        "fix the row, or change the field's dtype (in read_table, label_type)";
    if (const auto decimal_hint = get_decimal_separator_hint(text, rows.has_decimal_commas());
        !decimal_hint.empty())
      remedy = decimal_hint;
    if (!options_.list && text.starts_with('[')) remedy = "set `list=true` on the field";
    if (!options_.optional && (text == "null" || unquote_number(text).empty()))
      remedy = "set `optional=true` on the field";
    return fmt::format(
        "the column {} holds {}, which is not {}{}; {}", quote(get_columns()[0].name),
        text == "null" ? "null" : quote(unquote_number(text)), options_.list ? "a list of " : "",
        get_enum_name(options_.dtype, kValueTypeNames), remedy);
  }

  ValueFieldOptions options_;
  ValueStorage storage_;
};

}  // namespace

std::unique_ptr<Field> make_value_field(ValueFieldOptions options) {
  return std::make_unique<ValueField>(std::move(options));
}

}  // namespace tokenmill
