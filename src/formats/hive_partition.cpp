#include "formats/hive_partition.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <ranges>

#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {
namespace {

constexpr std::string_view kHiveNullValue = "__HIVE_DEFAULT_PARTITION__";

bool is_int32(std::string_view text) {
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

std::vector<HivePartition> parse_partitions(std::string_view relative_path) {
  std::vector<HivePartition> partitions;
  const std::string_view directories = relative_path.substr(0, relative_path.rfind('/') + 1);
  for (const auto component : std::views::split(directories, '/')) {
    const std::string_view name(component);
    const std::size_t equals_index = name.find('=');
    if (equals_index == std::string_view::npos || equals_index == 0) continue;
    std::string key = decode_percent_escapes(name.substr(0, equals_index));
    std::string value = decode_percent_escapes(name.substr(equals_index + 1));
    if (utf8::find_invalid(key) || utf8::find_invalid(value))
      throw DataError(fmt::format("{}: the Hive partition {} is not UTF-8; rename the directory",
                                  relative_path, quote(name)));
    HivePartition& partition = partitions.emplace_back(std::move(key));
    if (value != kHiveNullValue) partition.value = std::move(value);
  }
  return partitions;
}

}  // namespace

HivePartition HivePartition::from_json(Json json) {
  return {.key = json["key"].as<std::string>(),
          .value = json.find<std::string>("value"),
          .is_integer = json["is_integer"].boolean()};
}

void HivePartition::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("key", key);
    out.member("value", value);
    out.member("is_integer", is_integer);
  });
}

std::vector<std::vector<HivePartition>> infer_partitions(
    std::span<const std::string_view> relative_paths) {
  std::vector<std::vector<HivePartition>> files;
  // Every key in order of appearance, with its type and a null value.
  std::vector<HivePartition> schema;
  for (const std::string_view path : relative_paths) {
    for (const HivePartition& partition : files.emplace_back(parse_partitions(path))) {
      if (!std::ranges::contains(schema, partition.key, &HivePartition::key))
        schema.push_back({.key = partition.key, .is_integer = true});
      if (partition.value && !is_int32(*partition.value))
        std::ranges::find(schema, partition.key, &HivePartition::key)->is_integer = false;
    }
  }
  for (std::vector<HivePartition>& partitions : files) {
    const std::vector<HivePartition> parsed = std::exchange(partitions, schema);
    for (HivePartition& partition : partitions) {
      const auto match = std::ranges::find(parsed, partition.key, &HivePartition::key);
      if (match != parsed.end()) partition.value = match->value;
    }
  }
  return files;
}

std::string decode_percent_escapes(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    std::uint8_t byte = 0;
    const bool is_escape =
        text.size() >= 3 && text[0] == '%' &&
        std::from_chars(text.begin() + 1, text.begin() + 3, byte, 16).ptr == text.begin() + 3;
    decoded.push_back(is_escape ? static_cast<char>(byte) : text[0]);
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace tokenmill
