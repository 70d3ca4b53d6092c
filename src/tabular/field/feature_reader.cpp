#include "tabular/field/feature_reader.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"
#include "formats/arrow/pandas_index.h"
#include "formats/csv/csv_header.h"
#include "simd/kernels.h"
#include "text/numbers.h"
#include "tokenmill/base/error.h"

namespace tokenmill::tabular {
namespace {

// The index that denotes a name that was not found.
constexpr std::uint32_t kAbsentIndex = UINT32_MAX;

std::vector<Literal> select_sentinels(const std::optional<Schema::Replacement>& fitted,
                                      const FeaturesFieldOptions::ImputationOptions& imputation,
                                      const std::vector<Literal>& defaults) {
  return imputation.sentinels.value_or(fitted ? fitted->sentinels : defaults);
}

}  // namespace

std::optional<Cell> parse_cell(std::string_view text, DataType type) {
  switch (type) {
    case DataType::kStr:
      return std::string(text);
    case DataType::kInt64:
      return parse_number<std::int64_t>(text);
    case DataType::kFloat32:
      return parse_number<float>(text);
    default:
      return parse_number<double>(text);
  }
}

SentinelSet::SentinelSet(std::vector<Literal> values) : literals(std::move(values)) {
  for (const Literal& literal : literals) {
    if (const auto number = parse_number<double>(literal.text)) numbers_.push_back(*number);
  }
}

bool SentinelSet::contains(std::string_view text, std::optional<double> number) const {
  return std::ranges::contains(literals, text, &Literal::text) ||
         (number && std::ranges::contains(numbers_, *number));
}

FeatureSetup::FeatureSetup(FeaturesFieldOptions field_options, ItemKind kind,
                           const InMemoryFeatureOptions& in_memory)
    : options(std::move(field_options)),
      kind(kind),
      allows_mixed_types(in_memory.allows_mixed_types) {
  const auto check_option = [](bool is_valid, const char* option, const char* message) {
    if (!is_valid) throw OptionError(option, message);
  };
  const bool has_named_columns = kind == ItemKind::kColumns;
  check_option(!options.column || options.columns.empty(), "column",
               "set column or columns, not both");
  check_option(
      has_named_columns || (!options.column && options.columns.empty() && options.exclude.empty() &&
                            options.exclusive_data_type.empty()),
      "columns",
      "column, columns, exclude and exclusive_data_type apply only to tables that have named "
      "columns");
  check_option(has_named_columns || options.data_type != DataType::kStr, "data_type",
               "sparse and tag rows hold numbers");
  check_option(!options.width || kind == ItemKind::kIndexed || options.column, "width",
               "width applies only to svmlight input or a column of lists");
  if (options.width.value_or(0) > kMaxFeatureCount)
    throw OptionError("width", fmt::format("width must be below 2^31, got {}", *options.width));
  check_option(!options.outliers.is_enabled || options.outliers.sentinels ||
                   in_memory.fitted_schema || options.schema,
               "outlier_replace", "outlier_replace needs outlier_impute");
  const auto has_custom_replacement =
      [](const FeaturesFieldOptions::ImputationOptions& imputation) {
        return imputation.method != FeaturesFieldOptions::ImputationOptions::Method::kDesignated ||
               !imputation.values.empty();
      };
  check_option(options.missing.is_enabled || !has_custom_replacement(options.missing),
               "missing_fill", "missing_fill_method and default_value need missing_fill");
  check_option(options.outliers.is_enabled ||
                   !(has_custom_replacement(options.outliers) || options.outliers.sentinels),
               "outlier_replace", "the outlier options need outlier_replace");
  schema =
      options.schema ? Schema::load(*options.schema) : in_memory.fitted_schema.value_or(Schema());
  has_fixed_schema = schema.width.has_value();
  if (!has_fixed_schema) {
    schema.header = options.columns;
    schema.width = options.columns.empty() ? options.width : std::optional(options.columns.size());
  }
  check_option(options.columns.empty() || options.columns == schema.header, "columns",
               "the schema has other columns, or another order");
  missing =
      SentinelSet(select_sentinels(schema.missing, options.missing,
                                   {{""}, {"NULL"}, {"null"}, {"NA"}, {"na"}, {"None"}, {"none"}}));
  if (schema.outliers || options.outliers.is_enabled)
    outliers = SentinelSet(select_sentinels(schema.outliers, options.outliers, {}));
}

void FeatureSetup::finalize_columns() {
  if (kind != ItemKind::kIndexed && !options.column) {
    for (std::size_t column_index = 0; column_index < schema.width; ++column_index) {
      if (names.add(schema.get_feature_name(column_index)) != column_index)
        throw OptionError("columns", fmt::format("the column {} appears twice; rename one",
                                                 quote(schema.get_feature_name(column_index))));
    }
  }
  for (const auto& [name, type] : options.exclusive_data_type) {
    types.resize(schema.width.value(), normalize_data_type(options.data_type));
    const std::size_t column_index = std::ranges::find(schema.header, name) - schema.header.begin();
    const std::size_t type_index = std::ranges::find(kDataTypes, type) - kDataTypes.begin();
    if (column_index == schema.header.size())
      throw OptionError("exclusive_data_type",
                        fmt::format("no feature {}, which exclusive_data_type names", quote(name)));
    if (type_index == kDataTypes.size())
      throw OptionError("exclusive_data_type", fmt::format("no type {}{}", quote(type),
                                                           format_suggestion(type, kDataTypes)));
    types[column_index] = normalize_data_type(static_cast<DataType>(type_index));
  }
}

std::vector<std::string> FeatureReader::get_feature_names(const FieldRows& rows) const {
  std::vector<std::string> names = rows.layout->item_names;
  ankerl::unordered_dense::set<std::string_view> excluded(setup_.options.exclude.begin(),
                                                          setup_.options.exclude.end());
  std::erase_if(names, [&](const std::string& name) { return excluded.erase(name) > 0; });
  std::erase_if(excluded, is_generated_index_name);  // `item_names` omits pandas indices.
  if (!excluded.empty() && !setup_.schema.width) {
    const std::string_view name = *excluded.begin();
    throw UsageError(fmt::format(
        "no feature {} to exclude{}", quote(name),
        format_suggestion(name, std::vector<std::string_view>(names.begin(), names.end()))));
  }
  return names;
}

void FeatureReader::map_columns(const FieldRows& rows) {
  const std::vector<std::string>& item_names = rows.layout->item_names;
  const std::size_t width = setup_.schema.width.value();
  std::vector<std::uint32_t> column_indices(item_names.size());
  setup_.names.find(std::vector<std::string_view>(item_names.begin(), item_names.end()),
                    kAbsentIndex, column_indices.data());
  item_indices_.assign(width, kAbsentIndex);
  ankerl::unordered_dense::map<std::string, std::size_t> unmatched_items;
  for (std::size_t item_index = 0; item_index < item_names.size(); ++item_index) {
    if (column_indices[item_index] != kAbsentIndex)
      item_indices_[column_indices[item_index]] = item_index;
    if (column_indices[item_index] == kAbsentIndex)
      unmatched_items.emplace(normalize_column_name(item_names[item_index]), item_index);
  }
  for (std::size_t column_index = 0; column_index < width; ++column_index) {
    if (item_indices_[column_index] != kAbsentIndex) continue;
    const std::string name = setup_.schema.get_feature_name(column_index);
    const auto normalized_match = unmatched_items.find(normalize_column_name(name));
    if (normalized_match != unmatched_items.end())
      item_indices_[column_index] = normalized_match->second;
    if (normalized_match == unmatched_items.end())
      throw InputFileError(
          fmt::format("no column {}, which is in the features' schema; add it", quote(name)));
  }
  if (!setup_.has_fixed_schema && get_feature_names(rows).size() != width)
    throw InputFileError("it has columns that the first file lacks; list them in `exclude`");
  if (item_names.size() == width && std::ranges::is_sorted(item_indices_)) item_indices_.clear();
  layout_ = rows.layout;
}

void FeatureReader::split_list(std::string_view list) {
  const std::string_view text = trim_blanks(list);
  if (!text.starts_with('[') || !text.ends_with(']'))
    throw DataError(fmt::format("the column {} holds {}, which is not a list",
                                quote(setup_.options.column.value()), quote(list)));
  if (text.size() > 2) simd::split(text.substr(1, text.size() - 2), ',', values);
  if (values.size() != setup_.schema.width.value_or(values.size()))
    throw DataError(fmt::format("the column {} has {} values, expected {} (width_mismatch)",
                                quote(setup_.options.column.value()), values.size(),
                                setup_.schema.width.value()));
}

std::span<const std::string_view> FeatureReader::read_columns(const FieldRows& rows,
                                                              std::size_t row_index) {
  values.clear();
  if (setup_.options.column) {
    split_list(rows.columns[0][row_index]);
  } else if (!setup_.options.columns.empty()) {
    // In a format without a RowLayout, such as JSON, the text "null" is a null value.
    for (const auto& column : rows.columns)
      values.push_back(column[row_index] == "null" && !rows.layout ? std::string_view()
                                                                   : column[row_index]);
  } else {
    if (layout_ != rows.layout) map_columns(rows);
    const std::span items = get_items(rows.columns[0][row_index]);
    if (item_indices_.empty()) return items.first(setup_.schema.width.value());
    for (const std::size_t item_index : item_indices_) values.push_back(items[item_index]);
  }
  return values;
}

void FeatureReader::split_items(const FieldRows& rows, std::size_t row_index) {
  const std::span items = get_items(rows.columns[0][row_index]);
  const std::string_view delimiter = rows.layout->value_delimiter;
  keys.assign(items.begin(), items.end());
  values.assign(items.size(), "1");  // The value of a tag that has no explicit value.
  for (std::size_t item_index = 0; !delimiter.empty() && item_index < items.size(); ++item_index) {
    const std::string_view item = items[item_index];
    const std::size_t delimiter_offset = setup_.kind == ItemKind::kTags
                                             ? item.rfind(delimiter)
                                             : std::ranges::find(item, ':') - item.begin();
    if (delimiter_offset >= item.size())
      throw DataError(
          fmt::format("item {}, {}, has no {} and value; if it is a label or an id, set "
                      "`with_label` or `with_match_id`",
                      item_index + 1, quote(item), quote(delimiter)));
    keys[item_index] = trim_blanks(item.substr(0, delimiter_offset));
    values[item_index] = item.substr(delimiter_offset + delimiter.size());
  }
}

void FeatureReader::read_items(const FieldRows& rows, std::size_t row_index) {
  split_items(rows, row_index);
  indices.resize(keys.size());
  if (setup_.kind == ItemKind::kTags) {
    setup_.names.find(keys, kAbsentIndex, indices.data());
    std::size_t kept_count = 0;
    for (std::size_t item_index = 0; item_index < indices.size(); ++item_index) {
      values[kept_count] = values[item_index];
      indices[kept_count] = indices[item_index];
      kept_count += indices[item_index] != kAbsentIndex ? 1 : 0;
    }
    indices.resize(kept_count);
    return values.resize(kept_count);
  }
  const std::size_t width = setup_.schema.width.value_or(kMaxFeatureCount);
  for (std::size_t item_index = 0; item_index < keys.size(); ++item_index) {
    const auto [end, error] =
        std::from_chars(keys[item_index].begin(), keys[item_index].end(), indices[item_index]);
    if (error != std::errc() || end != keys[item_index].end() || indices[item_index] >= width)
      throw DataError(fmt::format(
          "item {} has the index {}, which is not in the range [0, {}) (index_out_of_range)",
          item_index + 1, quote(keys[item_index]), width));
  }
}

FeatureReader::CellKind FeatureReader::read_cell(std::string_view text, std::size_t column_index,
                                                 const FieldRows& rows, Cell& value) {
  const DataType type = setup_.get_column_type(column_index);
  if (is_null(text)) return CellKind::kMissing;
  const std::string_view unquoted_text = type == DataType::kStr ? text : unquote_number(text);
  std::string_view normalized_text = rows.has_decimal_commas() && type != DataType::kStr
                                         ? swap_decimal_separators(unquoted_text, scratch_)
                                         : unquoted_text;
  constexpr std::size_t kMinBooleanSize = std::string_view("true").size();
  if (const auto boolean = type == DataType::kStr || normalized_text.size() < kMinBooleanSize
                               ? std::nullopt
                               : parse_number<bool>(normalized_text))
    normalized_text = *boolean ? "1" : "0";
  const auto number = parse_number<double>(normalized_text);
  if (setup_.outliers.contains(unquoted_text, number)) return CellKind::kOutlier;
  if (setup_.missing.contains(unquoted_text, number) ||
      (number && std::isnan(*number) && type != DataType::kStr))
    return CellKind::kMissing;
  if (auto parsed = parse_cell(normalized_text, type)) {
    value = *std::move(parsed);
    return CellKind::kValue;
  }
  std::string_view remedy = get_decimal_separator_hint(unquoted_text, rows.has_decimal_commas());
  if (remedy.empty())
    remedy = number ? "change `data_type`"
                    : "fix it, list it in `missing_impute` if it denotes a missing value, or "
                      "exclude the column";
  if (setup_.kind != ItemKind::kColumns && unquoted_text.contains(':'))
    remedy = "if these are several items, set `item_delimiter`";
  throw DataError(fmt::format("the column {} holds {}, which is not {}; {}",
                              quote(setup_.schema.get_feature_name(column_index)),
                              quote(unquoted_text), get_enum_name(type, kDataTypes), remedy));
}

}  // namespace tokenmill::tabular

namespace tokenmill {

std::vector<ColumnRequest> get_column_requests(const FeaturesFieldOptions& options) {
  if (options.column) return {{*options.column, ColumnRequest::CellFormat::kScalar}};
  if (options.columns.empty()) return {{"", ColumnRequest::CellFormat::kItems}};
  std::vector<ColumnRequest> columns;
  columns.reserve(options.columns.size());
  for (const std::string& name : options.columns)
    columns.push_back({.name = name,
                       .cell_format = ColumnRequest::CellFormat::kScalar,
                       .remedy = "add it, or correct the field's columns"});
  return columns;
}

}  // namespace tokenmill
