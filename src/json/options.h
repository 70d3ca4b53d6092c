#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "base/names.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"

/// Each options struct has a free function `declare(options, visit)` that calls `visit(key, member,
/// help_text)` for each option. For an enum, a fourth argument lists the names of its values. Types
/// and defaults come from the members.
namespace tokenmill {

inline constexpr EnumNames<11> kInputFormats{"auto",    "jsonl", "json",     "text", "csv", "tsv",
                                             "parquet", "arrow", "svmlight", "tag",  "wet"};

/// Reads the options that are present in `json`, and records every requested key in `keys`.
struct OptionReader {
  void operator()(std::string_view key, auto& member, const auto&... enum_names) {
    if (const auto value = json.find(keys.emplace_back(key))) value->read(member, enum_names...);
  }
  void read_declared(auto& options) {
    declare(options, [this](std::string_view key, auto& member, std::string_view,
                            const auto&... enum_names) { (*this)(key, member, enum_names...); });
  }

  Json json;
  std::vector<std::string_view> keys;
};

/// Reads the options that are present in `json`, and returns the keys of all declared options.
std::vector<std::string_view> read_options(Json json, auto& options) {
  OptionReader reader{json};
  reader.read_declared(options);
  return std::move(reader.keys);
}

/// Returns `read()`, and rethrows a DataError as a UsageError. The JSON and YAML readers throw
/// DataError, but here their input is the user's options.
auto rethrow_as_usage_error(const auto& read) {
  try {
    return read();
  } catch (const DataError& error) {
    throw UsageError(error.what());
  }
}

/// Calls `body` with an OptionReader over the keyword arguments in `json`. Throws UsageError for an
/// invalid value, and for a key that `body` does not read.
void read_keywords(Json json, const auto& body) {
  rethrow_as_usage_error([&] {
    OptionReader reader{json};
    body(reader);
    json.check_no_unknown_keys(reader.keys);
  });
}

void write_options(JsonWriter& out, auto options) {
  declare(options, [&](std::string_view key, const auto& member, std::string_view,
                       const auto&... enum_names) {
    out.member(key, to_serializable(member, enum_names...));
  });
}

}  // namespace tokenmill
