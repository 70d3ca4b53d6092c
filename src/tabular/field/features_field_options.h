#pragma once

#include "base/names.h"
#include "tokenmill/tabular/features_field.h"

namespace tokenmill {

/// json/options.h describes `declare`.
void declare(FeaturesFieldOptions& field, auto&& option) {
  constexpr EnumNames<4> kMethods{"designated", "min", "max", "mean"};
  option("columns", field.columns,
         "The feature columns to read. By default, all that no other field reads.");
  option("exclude", field.exclude, "Columns to exclude from the features.");
  option("column", field.column,
         "An alternative to columns: a single column that contains a list of numbers.");
  option("output_format", field.output_format,
         "How rows are stored and batched. auto is sparse for svmlight and tags.",
         EnumNames<3>{"auto", "dense", "sparse"});
  option("data_type", field.data_type,
         "The type of the feature values. float is float64, and int and long are int64.",
         tabular::kDataTypes);
  option("exclusive_data_type", field.exclusive_data_type,
         "Maps column names to types that override data_type.");
  option("width", field.width,
         "For svmlight, the number of features. By default it is inferred from the largest index.");
  option("schema", field.schema,
         "A fitted schema, or a dataset that has one, whose columns and replacements to reuse.");
  option("missing_impute", field.missing.sentinels,
         "The cell values that count as missing. By default an empty cell, NULL, null, NA, na, "
         "None and none.");
  option("missing_fill", field.missing.is_enabled,
         "Replace missing values, using missing_fill_method. Otherwise they are NaN.");
  option("missing_fill_method", field.missing.method,
         "The replacement for missing values: default_value (designated), or a statistic of the "
         "column.",
         kMethods);
  option("default_value", field.missing.values,
         "The replacement for missing values: one value, or one for each column. By default 0.");
  option("outlier_impute", field.outliers.sentinels, "The cell values that count as outliers.");
  option("outlier_replace", field.outliers.is_enabled,
         "Replace the values in outlier_impute, using outlier_replace_method.");
  option("outlier_replace_method", field.outliers.method,
         "The replacement for outliers: outlier_replace_value (designated), or a statistic of the "
         "column.",
         kMethods);
  option("outlier_replace_value", field.outliers.values,
         "The replacement for outliers: one value, or one for each column. By default 0.");
}

}  // namespace tokenmill
