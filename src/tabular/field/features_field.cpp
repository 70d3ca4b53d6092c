#include "tabular/field/features_field.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "base/checksum.h"
#include "tabular/field/mixed_cells.h"
#include "text/numbers.h"
#include "tokenmill/base/error.h"

namespace tokenmill::tabular {
namespace {

ItemKind detect_item_kind(std::span<const FieldInput> files, const FeaturesFieldOptions& field) {
  const auto get_item_kind = [](const FieldInput& file) {
    if (!file.options.has_items()) return ItemKind::kColumns;
    return file.options.format == InputFormat::kTag ? ItemKind::kTags : ItemKind::kIndexed;
  };
  for (const FieldInput& file : files) {
    if (get_item_kind(file) != get_item_kind(files[0]))
      throw OptionError("type", file.path +
                                    ": features come from tables, svmlight files or tag files, and "
                                    "these cannot be mixed; use inputs of one kind");
    const InputFormat format = file.options.format;
    const bool has_no_header = format == InputFormat::kJson || format == InputFormat::kJsonl ||
                               format == InputFormat::kText;
    if (has_no_header &&
        get_column_requests(field)[0].cell_format == ColumnRequest::CellFormat::kItems)
      throw OptionError("columns", file.path +
                                       ": the file has no header that names the features; set "
                                       "`columns` or `column`, or use another format");
  }
  return get_item_kind(files.front());
}

// Returns kUint8 if the cells are to be serialized as mixed_cells.h describes.
Dtype select_feature_dtype(const FeatureSetup& setup, bool is_sparse) {
  const DataType first_type = setup.get_column_type(0);
  const bool is_uniform = std::ranges::count(setup.types, first_type) == std::ssize(setup.types);
  const bool has_text =
      first_type == DataType::kStr || std::ranges::count(setup.types, DataType::kStr) > 0;
  if ((has_text || !is_uniform) && setup.allows_mixed_types && !is_sparse) return Dtype::kUint8;
  if (has_text)
    throw OptionError(
        "data_type",
        "these features are numbers; read a column of text as a value or a text field");
  if (!is_uniform || first_type == DataType::kFloat64) return Dtype::kFloat64;
  return first_type == DataType::kInt64 ? Dtype::kInt64 : Dtype::kFloat32;
}

std::vector<Cell> parse_replacements(const FeatureSetup& setup,
                                     const std::optional<Schema::Replacement>& replacement,
                                     const char* option_name) {
  if (!replacement || replacement->values.empty()) return {};
  const std::size_t width = setup.schema.width.value();
  const std::size_t value_count = replacement->values.size();
  if (value_count != 1 && value_count != width)
    throw OptionError(
        option_name,
        fmt::format("{} has {} values; specify one, or one for each of the {} features",
                    option_name, value_count, width));
  std::vector<Cell> cells;
  for (std::size_t column_index = 0; column_index < (setup.types.empty() ? value_count : width);
       ++column_index) {
    const std::string& text = replacement->values[column_index % value_count].text;
    const auto cell = parse_cell(text, setup.get_column_type(column_index));
    if (!cell)
      throw OptionError(option_name, fmt::format("{} has {}, which its column's type cannot hold",
                                                 option_name, quote(text)));
    cells.push_back(*cell);
  }
  return cells;
}

}  // namespace

// T is the numeric type of the stored values, or Cell if the cells have mixed types.
template <class T>
class FeaturesField::Encoder final : public FieldEncoder {
 public:
  explicit Encoder(const FeaturesField& field)
      : field_(field), setup_(field.setup_), reader_(setup_) {}

  void encode(const FieldRows& rows, FieldBatch& out) override {
    replacement_counts_ = {};
    can_use_fast_path_ =
        setup_.types.empty() && !setup_.missing.has_numbers() && !setup_.outliers.has_numbers();
    has_decimal_commas_ = rows.has_decimal_commas();
    for (std::size_t row_index = 0; row_index < rows.columns[0].size(); ++row_index) {
      try {
        if (setup_.kind == ItemKind::kColumns) {
          read_columns(rows, row_index);
        } else {
          read_items(rows, row_index);
        }
        store_row(out.arrays);
      } catch (const DataError& error) {
        out.dropped_rows.push_back({.row_index = row_index, .error = error.what()});
        for (ArrayBatch& array : out.arrays) array.lengths.push_back(0);
      }
    }
    out.counts["missing"] = replacement_counts_[0];
    out.counts["outliers"] = replacement_counts_[1];
  }

 private:
  void read_columns(const FieldRows& rows, std::size_t row_index) {
    const std::span cells = reader_.read_columns(rows, row_index);
    values_.resize(cells.size());
    for (std::size_t column_index = 0; column_index < cells.size(); ++column_index)
      values_[column_index] = parse_value(cells[column_index], column_index, rows);
    if constexpr (std::is_arithmetic_v<T>) {
      if (!field_.is_sparse()) return;
      // A sparse row omits each value whose magnitude is below this threshold.
      constexpr double kZeroThreshold = 1e-8;
      indices_.clear();
      for (std::uint32_t column_index = 0; column_index < cells.size(); ++column_index) {
        if (std::abs(static_cast<double>(values_[column_index])) < kZeroThreshold) continue;
        values_[indices_.size()] = values_[column_index];
        indices_.push_back(column_index);
      }
      values_.resize(indices_.size());
    }
  }

  void read_items(const FieldRows& rows, std::size_t row_index) {
    reader_.read_items(rows, row_index);
    const std::vector<std::uint32_t>& feature_indices = reader_.indices;
    sorted_item_indices_.resize(feature_indices.size());
    std::ranges::iota(sorted_item_indices_, 0);
    if (!std::ranges::is_sorted(feature_indices))
      std::ranges::sort(sorted_item_indices_, {}, [&](std::size_t item_index) {
        return std::pair(feature_indices[item_index], item_index);
      });
    indices_.clear();
    values_.clear();
    for (const std::size_t item_index : sorted_item_indices_) {
      // If a feature index is repeated, its last value is used.
      if (indices_.empty() || indices_.back() != feature_indices[item_index])
        indices_.push_back(feature_indices[item_index]);
      values_.resize(indices_.size());
      values_.back() = parse_value(reader_.values[item_index], feature_indices[item_index], rows);
    }
    if (field_.is_sparse()) return;
    std::vector<T> dense(setup_.schema.width.value());
    for (std::size_t entry_index = 0; entry_index < indices_.size(); ++entry_index)
      dense[indices_[entry_index]] = values_[entry_index];
    values_ = std::move(dense);
  }

  T parse_value(std::string_view text, std::size_t column_index, const FieldRows& rows) {
    if constexpr (std::is_arithmetic_v<T>) {
      const std::string_view digits =
          has_decimal_commas_ ? swap_decimal_separators(text, scratch_) : text;
      T number{};
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
      if (can_use_fast_path_ && error == std::errc() && end == digits.end() &&
          std::isfinite(number)) [[likely]]
        return number;
    }
    return parse_value_slow_path(text, column_index, rows);
  }

  [[gnu::noinline]] T parse_value_slow_path(std::string_view text, std::size_t column_index,
                                            const FieldRows& rows) {
    Cell cell;
    const auto throw_column_error = [&](std::string_view message) {
      throw DataError(fmt::format("the column {} {}",
                                  quote(setup_.schema.get_feature_name(column_index)), message));
    };
    if (const auto cell_kind = reader_.read_cell(text, column_index, rows, cell);
        cell_kind != FeatureReader::CellKind::kValue) {
      const std::size_t kind_index = cell_kind == FeatureReader::CellKind::kMissing ? 0 : 1;
      const std::vector<Cell>& replacements = field_.replacements_[kind_index];
      const DataType type = setup_.get_column_type(column_index);
      ++replacement_counts_[kind_index];
      if (replacements.empty() && type == DataType::kInt64)
        throw_column_error(
            "has no value, and holds integers; set `missing_fill`, or a floating-point "
            "`data_type`");
      cell = replacements.empty() ? parse_cell(type == DataType::kStr ? text : "nan", type).value()
                                  : replacements[column_index % replacements.size()];
    }
    if constexpr (std::is_arithmetic_v<T>) {
      // A double represents every integer exactly only up to 2^53.
      const auto* integer = std::get_if<std::int64_t>(&cell);
      if (std::is_floating_point_v<T> && integer != nullptr &&
          std::abs(static_cast<double>(*integer)) >= 0x1p53)
        throw_column_error("has an integer that a float cannot hold; read it as a value field");
      return std::visit(
          []<class Alternative>(const Alternative& value) {
            if constexpr (std::is_arithmetic_v<Alternative>) return static_cast<T>(value);
            return T{};
          },
          cell);
    } else {
      return cell;
    }
  }

  void store_row(std::vector<ArrayBatch>& arrays) const {
    const auto append = [](const auto& elements, ArrayBatch& array) {
      array.bytes.append(
          {reinterpret_cast<const char*>(elements.data()), std::span(elements).size_bytes()});
      array.lengths.push_back(elements.size());
    };
    if constexpr (std::is_arithmetic_v<T>) {
      if (arrays.size() > 1) append(indices_, arrays[0]);
      append(values_, arrays.back());
    } else {
      const std::size_t start = arrays[0].bytes.size();
      for (const Cell& cell : values_) mixed_cells::append(cell, arrays[0].bytes);
      arrays[0].lengths.push_back(arrays[0].bytes.size() - start);
    }
  }

  const FeaturesField& field_;
  const FeatureSetup& setup_;
  FeatureReader reader_;
  // True if all columns have one type and no sentinel is a number, so that any finite number can be
  // stored as parsed.
  bool can_use_fast_path_ = false;
  bool has_decimal_commas_ = false;
  // The counts of missing cells (index 0) and of outliers (index 1).
  std::array<std::uint64_t, 2> replacement_counts_{};
  std::vector<T> values_;
  std::vector<std::uint32_t> indices_;
  std::vector<std::size_t> sorted_item_indices_;
  std::string scratch_;
};

FeaturesField::FeaturesField(const FeaturesFieldOptions& options,
                             std::span<const FieldInput> inputs,
                             const InMemoryFeatureOptions& in_memory)
    : setup_(options, detect_item_kind(inputs, options), in_memory) {
  if (!fit_pass_.emplace(setup_).needs_data()) finish_fit(/*thread_count=*/1);
}

void FeaturesField::restore_fit(Json fitted_state) {
  setup_.schema = Schema::from_json(fitted_state);
  fit_pass_.emplace(setup_);
  finish_fit(/*thread_count=*/1);
}

void FeaturesField::finish_fit(std::size_t /*thread_count*/) {
  fit_pass_.value().finish();
  fit_pass_.reset();
  // In dense output, a single large feature index in the input would make every row take gigabytes.
  constexpr std::size_t kMaxDenseWidth = std::size_t{1} << 20;
  if (setup_.kind != ItemKind::kColumns && !is_sparse() && get_schema().width > kMaxDenseWidth)
    throw OptionError("output_format",
                      fmt::format("{} features are too many to make dense, as the limit is {}; "
                                  "leave the rows sparse",
                                  *get_schema().width, kMaxDenseWidth));
  dtype_ = select_feature_dtype(setup_, is_sparse());
  replacements_ = {parse_replacements(setup_, get_schema().missing, "default_value"),
                   parse_replacements(setup_, get_schema().outliers, "outlier_replace_value")};
  schema_json_ = to_json(get_schema(), /*pretty=*/true) + "\n";
}

bool FeaturesField::can_parse_names_as_values(const FieldRows& rows) const {
  FeatureReader reader(setup_);
  Cell value;
  try {
    for (std::size_t column_index = 0; column_index < setup_.schema.width; ++column_index)
      reader.read_cell(setup_.schema.get_feature_name(column_index), column_index, rows, value);
  } catch (const DataError&) {
    return false;
  }
  return true;
}

bool FeaturesField::is_sparse() const {
  const auto output_format = setup_.options.output_format;
  return output_format == FeaturesFieldOptions::OutputFormat::kAuto
             ? setup_.kind != ItemKind::kColumns
             : output_format == FeaturesFieldOptions::OutputFormat::kSparse;
}

std::vector<ArraySpec> FeaturesField::get_array_specs() const {
  if (!is_sparse()) return {{get_name(), dtype_}};
  return {{get_name() + ".indices", Dtype::kInt32}, {get_name() + ".values", dtype_}};
}

Spec FeaturesField::get_spec() const {
  const std::size_t width = get_schema().width.value();
  const std::string dtype(get_dtype_name(dtype_));
  if (!is_sparse()) return {TensorSpec(width > 0 ? std::to_string(width) : "none", dtype)};
  SpecDict components;
  components.add("indices",
                 {TensorSpec("entries", "int32")
                      .within({0, static_cast<double>(std::max<std::size_t>(width, 1))})});
  components.add("values", {TensorSpec("entries", dtype)});
  components.tie();
  return {std::move(components)};
}

std::unique_ptr<FieldEncoder> FeaturesField::create_encoder() const {
  switch (dtype_) {
    case Dtype::kUint8:
      return std::make_unique<Encoder<Cell>>(*this);
    case Dtype::kInt64:
      return std::make_unique<Encoder<std::int64_t>>(*this);
    case Dtype::kFloat32:
      return std::make_unique<Encoder<float>>(*this);
    default:
      return std::make_unique<Encoder<double>>(*this);
  }
}

void FeaturesField::write_manifest_entry(JsonWriter& out) const {
  out.member("width", get_schema().width);
  out.key("schema").object([&] {
    out.member("file", kSchemaFileName);
    out.member("fingerprint", Checksum::compute(schema_json_));
  });
}

}  // namespace tokenmill::tabular
