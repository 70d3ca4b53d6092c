#include "data/table_convert.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "tokenmill/base/error.h"

namespace tokenmill::bindings {
namespace {

using tabular::Instance;
using tabular::PreformattedRow;
using tabular::SparseVector;

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

template <class T>
std::optional<std::span<const T>> to_span_if_dtype_matches(const Array& array) {
  if (array.dtype() != nb::dtype<T>()) return std::nullopt;
  return std::span(static_cast<const T*>(array.data()), array.size());
}

template <class... Types>
std::optional<Values> to_typed_values(const Array& array) {
  std::optional<Values> values;
  ((values = values ? values : std::optional<Values>(to_span_if_dtype_matches<Types>(array))), ...);
  return values;
}

nb::object get_attribute_or_none(nb::handle object, const char* name) {
  return nb::getattr(object, name, nb::none());
}

[[noreturn]] void throw_too_many_dimensions() {
  throw DataError("a row's features must have one dimension, but the value has more");
}

SparseVector to_sparse_vector(nb::handle size, nb::handle entries) {
  SparseVector sparse{nb::cast<std::int64_t>(size)};
  for (const nb::handle entry : entries)
    sparse.entries[nb::cast<std::int64_t>(entry[0])] = to_cell(entry[1]);
  return sparse;
}

decltype(Instance::features) to_features(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::str>(value)) return PreformattedRow{std::get<std::string>(to_cell(value))};
  // FATE's SparseVector has `sparse_vec`, and SciPy's sparse types have `tocoo`.
  if (const nb::object entries = get_attribute_or_none(value, "sparse_vec"); !entries.is_none())
    return to_sparse_vector(value.attr("shape"), entries.attr("items")());
  if (nb::hasattr(value, "tocoo")) {
    const nb::object entries = value.attr("tocoo")("copy"_a = true);
    if (nb::len(nb::object(entries.attr("shape"))) > 1 &&
        nb::cast<std::size_t>(entries.attr("shape")[0]) != 1)
      throw_too_many_dimensions();
    entries.attr("sum_duplicates")();
    return to_sparse_vector(entries.attr("shape")[-1],
                            nb::builtins()["zip"](entries.attr("col"), entries.attr("data")));
  }
  const nb::object builtin_value =
      nb::hasattr(value, "tolist") ? value.attr("tolist")() : nb::borrow(value);
  if (!nb::isinstance<nb::list>(builtin_value) && !nb::isinstance<nb::tuple>(builtin_value))
    return std::vector{to_cell(builtin_value)};
  std::vector<Cell> cells;
  cells.reserve(nb::len(builtin_value));
  for (const nb::handle item : builtin_value) {
    if (nb::isinstance<nb::list>(item) || nb::isinstance<nb::tuple>(item))
      throw_too_many_dimensions();
    cells.push_back(to_cell(item));
  }
  return cells;
}

}  // namespace

Cell to_cell(nb::handle value) {
  if (PyFloat_Check(value.ptr())) return PyFloat_AS_DOUBLE(value.ptr());
  if (value.is_none()) return {};
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  if (std::int64_t integer = 0; PyLong_Check(value.ptr()) && nb::try_cast(value, integer))
    return integer;
  if (PyUnicode_Check(value.ptr()) || PyBytes_Check(value.ptr())) {
    Buffer<char> converted;
    return std::string(to_text_view(value).to_utf8(converted));
  }
  if (const nb::object dimension_count = get_attribute_or_none(value, "ndim");
      !dimension_count.is_none()) {
    if (nb::cast<int>(dimension_count) > 0) throw_too_many_dimensions();
    if (const nb::object item = value.attr("item")(); !item.type().is(value.type()))
      return to_cell(item);
  }
  return to_cell(nb::str(value));
}

nb::object to_python(const Cell& cell) {
  return std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nb::none();
        } else if constexpr (std::is_same_v<T, JsonCell>) {
          return decode_text_value(value.text, LogicalType::kJson);
        } else {
          return nb::cast(value);
        }
      },
      cell);
}

Instance to_instance(nb::handle value) {
  if (!nb::hasattr(value, "features")) return {to_features(value)};
  return {to_features(value.attr("features")), to_cell(get_attribute_or_none(value, "inst_id")),
          to_cell(get_attribute_or_none(value, "label")),
          to_cell(get_attribute_or_none(value, "weight"))};
}

Values ColumnConverter::to_values(nb::handle column) {
  owners_.append(column);
  if (nb::isinstance<nb::list>(column)) {
    std::vector<Cell>& cells = cells_.emplace_back();
    for (const nb::handle item : column) cells.push_back(to_cell(item));
    return std::span<const Cell>(cells);
  }
  if (nb::isinstance<nb::tuple>(column)) {
    return TextColumn{
        std::get<std::span<const std::int64_t>>(to_values(column[1])),
        static_cast<const char*>(nb::cast<Array>(column[0], /*convert=*/false).data())};
  }
  const auto values =
      to_typed_values<bool, std::uint16_t, std::int32_t, std::int64_t, float, double>(
          nb::cast<Array>(column, /*convert=*/false));
  if (!values) throw_type_error("an array of booleans, integers or floats", column);
  return *values;
}

std::vector<ExportOptions::ExtraColumn> ColumnConverter::to_extra_columns(
    nb::handle column_tuples) {
  std::vector<ExportOptions::ExtraColumn> extra_columns;
  for (const nb::handle column : column_tuples)
    extra_columns.push_back({nb::cast<std::string>(column[0]), to_values(column[1]),
                             nb::cast<std::optional<std::size_t>>(column[2])});
  return extra_columns;
}

nb::object to_python(const Values& values, nb::handle owner) {
  const auto to_array_view = [&]<class T>(std::span<const T> elements) {
    static constexpr T kEmptyPlaceholder{};
    return nb::ndarray<nb::numpy, const T>(elements.empty() ? &kEmptyPlaceholder : elements.data(),
                                           {elements.size()}, owner)
        .cast();
  };
  return std::visit(
      [&]<class Column>(const Column& column) -> nb::object {
        if constexpr (std::is_same_v<Column, TextColumn>) {
          return nb::make_tuple(
              to_array_view(std::span(reinterpret_cast<const std::uint8_t*>(column.bytes),
                                      column.offsets.back())),
              to_array_view(column.offsets));
        } else if constexpr (std::is_same_v<Column, std::span<const Cell>>) {
          return to_list(column, [](const Cell& cell) { return to_python(cell); });
        } else {
          return to_array_view(column);
        }
      },
      values);
}

char parse_delimiter(std::string_view text) {
  if (text.size() != 1)
    throw UsageError("delimiter must be one ASCII character, got " + quote(text));
  return text[0];
}

std::optional<std::uint64_t> read_row_limit(OptionReader& read) {
  std::int64_t limit = -1;
  read("limit", limit);
  return limit < 0 ? std::nullopt : std::optional<std::uint64_t>(limit);
}

TableWriteOptions read_table_write_options(OptionReader& read) {
  TableWriteOptions options;
  read("header", options.header);
  read("columns", options.columns);
  read("raw_text", options.raw_text);
  read("label", options.label);
  options.limit = read_row_limit(read);
  std::optional<std::string> delimiter;
  read("delimiter", delimiter);
  if (delimiter) options.delimiter = parse_delimiter(*delimiter);
  return options;
}

}  // namespace tokenmill::bindings
