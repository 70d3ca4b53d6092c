#include "tokenmill/tabular/schema.h"

#include "formats/csv/csv_dialect.h"
#include "text/numbers.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill::tabular {
namespace {

constexpr std::uint64_t kSchemaVersion = 1;

std::optional<Schema::Replacement> read_replacement(Json json, std::string_view sentinels_key,
                                                    std::string_view values_key) {
  if (!json.find(sentinels_key)) return std::nullopt;
  Schema::Replacement replacement;
  json[sentinels_key].read(replacement.sentinels);
  if (const auto values_json = json.find(values_key)) values_json->read(replacement.values);
  return replacement;
}

}  // namespace

Literal Literal::from_json(Json json) {
  if (json.is_array() || json.is_object()) json.fail("expected a string or a number");
  return {json.is_string() ? std::string(json.string()) : json.dump()};
}

void Literal::write_json(JsonWriter& out) const {
  const bool is_number = text == to_json(parse_number<std::int64_t>(text)) ||
                         text == to_json(parse_number<double>(text));
  // If `text` is not a number, `to_json` returns "null", which must not count as a match.
  if (is_number && text != "null") return out.raw(text);
  out.value(text);
}

Schema Schema::from_json(Json json, char delimiter) {
  if (json.get<std::uint64_t>("version", kSchemaVersion) > kSchemaVersion)
    json["version"].fail("a newer tokenmill wrote this schema; upgrade to read it");
  // `sid` ("sample id") is the name of the key column.
  Schema schema{.sid = json.find<std::string>(json.find("sid_name") ? "sid_name" : "sid"),
                .match_id_name = json.find<std::string>("match_id_name"),
                .label_name = json.find<std::string>("label_name"),
                .missing = read_replacement(json, "missing_impute", "missing_values"),
                .outliers = read_replacement(json, "outlier_impute", "outlier_values")};
  if (const auto width = json.find("width"))
    schema.width = width->unsigned_integer(kMaxFeatureCount);
  const auto header = json.find("header");
  if (!header) return schema;
  if (!header->is_string()) {
    header->for_each_item(
        [&](Json name) { schema.header.push_back(Literal::from_json(name).text); });
  } else if (!header->string().empty()) {
    schema.header = split_cells(header->string(), delimiter);
  }
  schema.width = schema.header.size();
  return schema;
}

Schema Schema::load(const std::string& path) {
  const auto status = get_default_storage().get_status(path);
  const std::string file_path = status && status->kind == FileStatus::Kind::kDirectory
                                    ? join_path(path, kSchemaFileName)
                                    : path;
  return from_json(JsonDocument(get_default_storage().map(file_path).bytes, file_path).get_root());
}

void Schema::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("version", kSchemaVersion);
    if (sid) out.member("sid", sid);
    if (match_id_name) out.member("match_id_name", match_id_name);
    if (label_name) out.member("label_name", label_name);
    if (header.empty()) {
      out.member("width", width);
    } else {
      out.member("header", header);
    }
    if (missing) out.member("missing_impute", missing->sentinels);
    if (missing) out.member("missing_values", missing->values);
    if (outliers) out.member("outlier_impute", outliers->sentinels);
    if (outliers) out.member("outlier_values", outliers->values);
  });
}

}  // namespace tokenmill::tabular
