#include "tokenmill/dataset/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "dataset/embedded_checksum.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

JsonDocument read_manifest_document(Storage& storage, const std::string& directory) {
  if (!storage.get_status(directory)) throw FileError(directory, "open", ENOENT);
  const std::string path = join_path(directory, kManifestName);
  if (!storage.get_status(path)) {
    throw DataError(
        fmt::format("{}: not a finished dataset: it has no {}; run prepare to completion",
                    directory, kManifestName));
  }
  const JsonDocument document(storage.map(path).bytes, path);
  const Json root = document.get_root();
  if (root.get<std::string_view>("format", "") != kDatasetFormat)
    root.fail("not a tokenmill dataset");
  if (root["version"].unsigned_integer() > kDatasetVersion) {
    root["version"].fail("a newer tokenmill wrote this dataset; upgrade to read it");
  }
  return document;
}

JsonDocument parse_members(const std::function<void(JsonWriter&)>& write_members) {
  JsonWriter out;
  out.object([&] { write_members(out); });
  return {out.take(), std::string(kManifestName)};
}

template <class T>
std::vector<T> read_entries(Json list) {
  std::vector<T> entries;
  list.for_each_item([&](Json item) { entries.push_back(item.as<T>()); });
  return entries;
}

FieldEntry read_field_entry(const JsonDocument& document, std::string_view name, Json json) {
  // An export may use the field's name as a file name.
  if (!is_safe_file_name(name)) json.fail("expected a name with no directory");
  if (json["arrays"].size() == 0) json.fail("it has no arrays");
  const auto spec = json.find("spec");
  const auto notes = json.find("notes");
  return {.name = std::string(name),
          .attributes = {document, json, {"arrays", "spec", "counts", "notes"}},
          .arrays = read_entries<ArraySpec>(json["arrays"]),
          .spec = spec ? Spec::from_json(*spec) : Spec(),
          .counts = Counts::from_json(json["counts"]),
          .notes = notes ? read_entries<std::string>(*notes) : std::vector<std::string>()};
}

void write_field_entry(const FieldEntry& field, JsonWriter& out) {
  out.key(field.name).object([&] {
    field.write_definition(out);
    out.member("counts", field.counts);
    if (!field.notes.empty()) out.member("notes", field.notes);
  });
}

void write_source_entry(const SourceEntry& source, JsonWriter& out) {
  out.key(source.name).object([&] {
    out.member("rows", source.row_count);
    out.member("weight", source.weight);
  });
}

}  // namespace

Counts Counts::from_json(Json json) {
  Counts counts;
  json.for_each_member(
      [&](std::string_view name, Json value) { counts.emplace(name, value.unsigned_integer()); });
  return counts;
}

void Counts::write_json(JsonWriter& out) const {
  out.object([&] {
    for (const auto& [name, value] : *this) out.member(name, value);
  });
}

Counts& Counts::operator+=(const Counts& other) {
  for (const auto& [name, value] : other) (*this)[name] += value;
  return *this;
}

std::uint64_t Counts::get_count(std::string_view name) const {
  const auto entry = find(name);
  return entry == end() ? 0 : entry->second;
}

std::uint64_t Counts::compute_total() const {
  std::uint64_t sum = 0;
  for (const auto& entry : *this) sum += entry.second;
  return sum;
}

FileEntry FileEntry::from_json(Json json) {
  return {parse_safe_file_name(json["name"]), json["size"].unsigned_integer(),
          json["xxh3_128"].as<std::string>()};
}

void FileEntry::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("name", name);
    out.member("size", size);
    out.member("xxh3_128", checksum);
  });
}

InputOffset InputOffset::from_json(Json json) {
  return {json["lines"].unsigned_integer(), json["rows"].unsigned_integer()};
}

void InputOffset::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("lines", line_count);
    out.member("rows", row_count);
  });
}

InputOffset& InputOffset::operator+=(InputOffset other) {
  line_count += other.line_count;
  row_count += other.row_count;
  return *this;
}

ShardEntry ShardEntry::from_json(Json json) {
  const Json start = json["start"];
  ShardEntry shard{json["number"].unsigned_integer(),
                   json["rows"].unsigned_integer(),
                   {start["input"].unsigned_integer(), start["byte"].unsigned_integer(),
                    InputOffset::from_json(start["after"])}};
  for (const Json file : json["files"].items()) shard.files.push_back(FileEntry::from_json(file));
  return shard;
}

void ShardEntry::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("number", index);
    out.member("rows", row_count);
    out.key("start").object([&] {
      out.member("input", start.input_index);
      out.member("byte", start.byte_offset);
      out.member("after", start.offset);
    });
    out.member("files", files);
  });
}

StoredFileEntry StoredFileEntry::from_json(Json json) {
  return {parse_safe_file_name(json["file"]), json["fingerprint"].as<std::string>()};
}

OpaqueMembers::OpaqueMembers(std::function<void(JsonWriter&)> write_members)
    : document_(parse_members(write_members)),
      object_(document_.get_root()),
      write_members_(std::move(write_members)) {}

OpaqueMembers::OpaqueMembers(JsonDocument document, Json object,
                             std::vector<std::string_view> excluded_keys)
    : document_(std::move(document)),
      object_(object),
      write_members_([object, excluded_keys = std::move(excluded_keys)](JsonWriter& out) {
        object.for_each_member([&](std::string_view key, Json value) {
          if (!std::ranges::contains(excluded_keys, key)) value.write(out.key(key));
        });
      }) {}

std::optional<StoredFileEntry> FieldEntry::find_tokenizer_file() const {
  return attributes.get_json().find<StoredFileEntry>("tokenizer");
}

std::vector<StoredFileEntry> FieldEntry::list_stored_files() const {
  const Json json = attributes.get_json();
  std::vector<StoredFileEntry> files;
  for (const std::string_view key : {"tokenizer", "schema"}) {
    if (auto file = json.find<StoredFileEntry>(key)) files.push_back(std::move(*file));
  }
  if (const auto named_files = json.find("files"))
    named_files->for_each_member(
        [&](std::string_view, Json file) { files.push_back(StoredFileEntry::from_json(file)); });
  return files;
}

void FieldEntry::write_definition(JsonWriter& out) const {
  attributes.write(out);
  out.member("arrays", arrays);
  out.member("spec", spec);
}

InputEntry InputEntry::from_json(Json json) {
  InputEntry input{json["path"].as<std::string>(), json.find<std::uint64_t>("size"),
                   json["source"].as<std::string>(), json["format"].as<std::string>()};
  if (const auto files = json.find("files"))
    files->for_each_member([&](std::string_view column, Json path) {
      input.column_files.emplace_back(column, path.string());
    });
  return input;
}

void InputEntry::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("path", path);
    out.member("size", size);
    out.member("source", source_name);
    out.member("format", format_name);
    if (column_files.empty()) return;
    out.key("files").object([&] {
      for (const auto& [column, column_path] : column_files) out.member(column, column_path);
    });
  });
}

Manifest Manifest::read(Storage& storage, const std::string& directory) {
  const JsonDocument document = read_manifest_document(storage, directory);
  const Json root = document.get_root();
  const Json rows = root["rows"];
  Manifest manifest{.recipe = {document, root["recipe"]},
                    .read_row_count = rows["read"].unsigned_integer(),
                    .kept_row_count = rows["kept"].unsigned_integer(),
                    .dropped_row_counts = Counts::from_json(rows["dropped"]),
                    .has_validation = root.find("validation").has_value(),
                    .is_validation_split = root.get("held_out", false),
                    .warnings = read_entries<std::string>(root["warnings"]),
                    .inputs = read_entries<InputEntry>(root["inputs"]),
                    .skipped_files = read_entries<std::string>(root["passed_over"]),
                    .shards = read_entries<ShardEntry>(root["shards"]),
                    .rejects = read_entries<FileEntry>(root["rejects"]),
                    .checksum = root.get<std::string>("checksum", ""),
                    .document = document};
  root["fields"].for_each_member([&](std::string_view name, Json field) {
    manifest.fields.push_back(read_field_entry(document, name, field));
  });
  root["sources"].for_each_member([&](std::string_view name, Json source) {
    const auto weight = source.find<SourceWeight>("weight");
    if (weight && weight->value <= 0) source["weight"].fail("weight must be above 0");
    manifest.sources.push_back({std::string(name), source["rows"].unsigned_integer(), weight});
  });
  return manifest;
}

void Manifest::commit(Storage& storage, const std::string& directory) const {
  JsonWriter out(/*pretty=*/true);
  out.object([&] {
    out.member("format", kDatasetFormat);
    out.member("version", kDatasetVersion);
    out.member("checksum", kChecksumPlaceholder);
    out.key("rows").object([&] {
      out.member("read", read_row_count);
      out.member("kept", kept_row_count);
      out.member("dropped", dropped_row_counts);
    });
    if (has_validation) out.member("validation", kValidationDirectory);
    if (is_validation_split) out.member("held_out", true);
    out.key("sources").object([&] {
      for (const SourceEntry& source : sources) write_source_entry(source, out);
    });
    out.member("warnings", warnings);
    out.key("fields").object([&] {
      for (const FieldEntry& field : fields) write_field_entry(field, out);
    });
    out.key("recipe").object([&] { recipe.write(out); });
    out.member("inputs", inputs);
    out.member("passed_over", skipped_files);
    out.member("shards", shards);
    out.member("rejects", rejects);
  });
  storage.write(join_path(directory, kManifestName), embed_checksum(out.take() + "\n"));
}

void Manifest::check_kept_row_count() const {
  const Json root = document.value().get_root();
  std::uint64_t row_count = 0;
  for (const ShardEntry& shard : shards) row_count += shard.row_count;
  if (row_count != kept_row_count)
    root["rows"]["kept"].fail("this is not the sum of the shards' rows");
  row_count = 0;
  // Each term is bounded, so that the sum cannot overflow.
  root["sources"].for_each_member([&](std::string_view, Json source) {
    row_count += source["rows"].unsigned_integer(kept_row_count);
  });
  if (row_count != kept_row_count)
    root["rows"]["kept"].fail("this is not the sum of the sources' rows");
}

void Manifest::check_read_row_count() const {
  if (read_row_count != kept_row_count + dropped_row_counts.compute_total())
    document.value().get_root()["rows"].fail("the rows read are not those kept plus those dropped");
}

bool is_safe_file_name(std::string_view name) {
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  });
}

std::string parse_safe_file_name(Json json) {
  if (!is_safe_file_name(json.string())) json.fail("expected a file name with no directory");
  return json.as<std::string>();
}

}  // namespace tokenmill
