#include "tokenmill/dataset/dataset.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>

#include "base/checksum.h"
#include "base/names.h"
#include "dataset/file_names.h"
#include "dataset/origins.h"
#include "dataset/shard.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/field_reader.h"
#include "tokenmill/dataset/manifest.h"

namespace tokenmill {
namespace {

// Returns `read()`, which opens files in the directory of `dataset`. If the dataset was replaced,
// throws the DataError of `check_not_replaced` instead of returning the result or propagating
// another error.
auto read_unless_replaced(const Dataset& dataset, const auto& read) {
  auto result = [&] {
    try {
      return read();
    } catch (const Error&) {
      dataset.check_not_replaced();
      throw;
    }
  }();
  dataset.check_not_replaced();
  return result;
}

}  // namespace

struct Dataset::Contents {
  Contents(const std::string& directory, Storage& storage, const FieldReaderFactory& reader_factory)
      : storage(storage),
        reader_factory(reader_factory),
        directory(directory),
        manifest(Manifest::read(storage, directory)) {
    for (const FieldEntry& field : manifest.fields) add_field(field);
    element_starts.resize(arrays.size(), {0});
    DirectoryListing files = storage.list(directory);
    for (const ShardEntry& shard : manifest.shards) open_shard(shard, files);
    manifest.check_kept_row_count();
    std::size_t first_row = 0;
    for (const SourceEntry& source : manifest.sources) {
      sources.push_back({source.name, {first_row, first_row + source.row_count}, source.weight});
      first_row += source.row_count;
    }
  }

  void add_field(const FieldEntry& entry) {
    if (const auto tokenizer_file = entry.find_tokenizer_file()) {
      const std::string path = join_path(directory, tokenizer_file->name);
      if (!storage.get_status(path))
        throw DataError(path + ": missing; restore it, or prepare with `overwrite`");
    }
    const std::span type_names = reader_factory.get_type_names();
    const std::size_t type_index = entry.attributes.get_json()["type"].choice(type_names);
    fields.push_back({.name = entry.name,
                      .type = std::string(type_names[type_index]),
                      .entry = &entry,
                      .first_array_index = arrays.size(),
                      .end_array_index = arrays.size() + entry.arrays.size()});
    for (const ArraySpec& array : entry.arrays) {
      if (array.logical_type == LogicalType::kNullMask)
        fields.back().null_mask_index = arrays.size();
      arrays.push_back(array);
    }
  }

  void open_shard(const ShardEntry& shard, DirectoryListing& files) {
    for (const FileEntry& file : shard.files) {
      const std::string path = join_path(directory, file.name);
      const auto& status = files[file.name];
      if (status && status->size == file.size) continue;
      throw DataError(fmt::format(
          "{}: {}, and the manifest says {} bytes; restore it, or prepare with `overwrite`", path,
          status ? fmt::format("{} bytes", status->size) : "missing", file.size));
    }
    for (const ArraySpec& array : arrays) {
      const std::string name = get_shard_name(array.name, shard.index);
      const std::string path = join_path(directory, name);
      const auto open_file = [&](const char* extension) {
        const auto& status = files[name + extension];
        if (!status) throw FileError(path + extension, "open", ENOENT);
        return storage.open_random_access(path + extension, *status);
      };
      readers.emplace_back(path, array.dtype, open_file(kShardDataExtension),
                           open_file(kShardIndexExtension), shard.row_count);
      if (readers.back().size() != shard.row_count) {
        throw DataError(path + ".idx: its number of rows is not the manifest's");
      }
      auto& shard_starts = element_starts[&array - arrays.data()];
      shard_starts.push_back(shard_starts.back() + readers.back().get_element_count());
    }
    row_starts.push_back(row_starts.back() + shard.row_count);
  }

  [[nodiscard]] std::size_t find_shard_index(std::size_t row_index) const {
    if (row_index >= row_starts.back())
      throw std::out_of_range(
          fmt::format("no row {} in a dataset of {} rows", row_index, row_starts.back()));
    return std::ranges::upper_bound(row_starts, row_index) - row_starts.begin() - 1;
  }

  [[nodiscard]] std::pair<const ShardReader&, std::size_t> find_shard_row(
      std::size_t array_index, std::size_t row_index) const {
    if (array_index >= arrays.size())
      throw std::out_of_range(fmt::format("no array {}", array_index));
    const std::size_t shard_index = find_shard_index(row_index);
    return {get_reader(shard_index, array_index), row_index - row_starts[shard_index]};
  }

  // Returns the index of the shard that has an element, and the element's index in that shard.
  [[nodiscard]] std::pair<std::size_t, std::uint64_t> find_shard_element(
      std::size_t array_index, std::uint64_t element_index) const {
    const auto& starts = element_starts.at(array_index);
    if (element_index >= starts.back())
      throw std::out_of_range(fmt::format("no element {}", element_index));
    const std::size_t shard_index =
        std::ranges::upper_bound(starts, element_index) - starts.begin() - 1;
    return {shard_index, element_index - starts[shard_index]};
  }

  [[nodiscard]] const ShardReader& get_reader(std::size_t shard_index,
                                              std::size_t array_index) const {
    return readers[(shard_index * arrays.size()) + array_index];
  }

  // Calls `visit(shard, rows_in_shard, first_row_of_shard)` for each shard that has rows in `rows`.
  void for_each_shard(std::size_t array_index, IndexRange rows, const auto& visit) const {
    while (!rows.empty()) {
      const auto [shard, begin] = find_shard_row(array_index, rows.begin);
      const std::size_t row_count = std::min(rows.size(), shard.size() - begin);
      visit(shard, IndexRange{begin, begin + row_count}, rows.begin - begin);
      rows.begin += row_count;
    }
  }

  Storage& storage;
  const FieldReaderFactory& reader_factory;
  std::string directory;
  Manifest manifest;
  std::vector<ArraySpec> arrays;
  std::vector<StoredField> fields;
  std::vector<StoredSource> sources;
  // One reader per shard and array, in shard-major order.
  std::vector<ShardReader> readers;
  // The first row index of each shard, followed by the total row count.
  std::vector<std::size_t> row_starts{0};
  // For each array, the first element index of each shard, followed by the total element count.
  std::vector<std::vector<std::uint64_t>> element_starts;
};

Dataset::Dataset(const std::string& directory, Storage& storage,
                 const FieldReaderFactory& reader_factory)
    : contents_(std::make_shared<Contents>(directory, storage, reader_factory)) {}

std::size_t Dataset::size() const { return contents_->row_starts.back(); }
const std::vector<ArraySpec>& Dataset::get_arrays() const { return contents_->arrays; }
const Manifest& Dataset::get_manifest() const { return contents_->manifest; }

const std::vector<StoredField>& Dataset::get_fields() const { return contents_->fields; }
const std::string& Dataset::get_directory() const { return contents_->directory; }
Storage& Dataset::get_storage() const { return contents_->storage; }
const FieldReaderFactory& Dataset::get_reader_factory() const { return contents_->reader_factory; }

std::unique_ptr<FieldReader> Dataset::open_reader(const StoredField& field) const {
  return get_reader_factory().open_reader(*this, field);
}

const StoredField& Dataset::get_field(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const StoredField& field : get_fields()) {
    if (names.emplace_back(field.name) == name) return field;
  }
  throw UsageError(fmt::format("{}: no field {}{}; it has {}", get_directory(), quote(name),
                               format_suggestion(name, names), fmt::join(names, ", ")));
}

ArrayRow Dataset::get_row(std::size_t array_index, std::size_t row_index,
                          IndexRange element_range) const {
  const auto [shard, row_in_shard] = contents_->find_shard_row(array_index, row_index);
  return shard.get_row(row_in_shard, element_range);
}

ArrayRow Dataset::get_elements(std::size_t array_index, std::uint64_t element_index,
                               std::size_t count) const {
  const auto [shard_index, index_in_shard] =
      contents_->find_shard_element(array_index, element_index);
  return contents_->get_reader(shard_index, array_index).get_elements(index_in_shard, count);
}

std::size_t Dataset::get_row_length(std::size_t array_index, std::size_t row_index) const {
  const auto [shard, row_in_shard] = contents_->find_shard_row(array_index, row_index);
  return shard.get_row_length(row_in_shard);
}

void Dataset::append_row_lengths(std::size_t array_index, IndexRange row_range,
                                 Buffer<std::uint32_t>& out) const {
  contents_->for_each_shard(array_index, row_range,
                            [&](const ShardReader& shard, IndexRange rows, std::size_t) {
                              shard.append_row_lengths(rows, out);
                            });
}

bool Dataset::is_mapped() const {
  return contents_->readers.empty() || contents_->readers[0].is_mapped();
}

void Dataset::fetch_rows(std::size_t array_index, const RowSlice& slice, FetchedBytes& out) const {
  contents_->for_each_shard(
      array_index, slice.rows, [&](const ShardReader& shard, IndexRange rows, std::size_t offset) {
        shard.fetch_rows(rows, offset + rows.begin == slice.rows.begin ? slice.begin : 0,
                         offset + rows.end == slice.rows.end ? slice.end : SIZE_MAX, out);
      });
}

std::uint64_t Dataset::count_elements_before(std::size_t array_index, std::size_t row_index) const {
  if (row_index == size()) return get_element_count(array_index);
  const auto [shard, row_in_shard] = contents_->find_shard_row(array_index, row_index);
  return contents_->element_starts[array_index][contents_->find_shard_index(row_index)] +
         shard.count_elements_before(row_in_shard);
}

void Dataset::prefetch(std::size_t array_index, std::size_t row_index) const {
  const auto [shard, row_in_shard] = contents_->find_shard_row(array_index, row_index);
  shard.prefetch(row_in_shard);
}

bool Dataset::is_null(const StoredField& field, std::size_t row_index) const {
  return field.null_mask_index && get_row(*field.null_mask_index, row_index).get_bytes() == "\1";
}

std::uint64_t Dataset::get_element_count(std::size_t array_index) const {
  return contents_->element_starts.at(array_index).back();
}

std::pair<std::size_t, std::size_t> Dataset::locate_element(std::size_t array_index,
                                                            std::uint64_t element_index) const {
  const auto [shard_index, index_in_shard] =
      contents_->find_shard_element(array_index, element_index);
  const auto [row_in_shard, element_offset] =
      contents_->get_reader(shard_index, array_index).locate_element(index_in_shard);
  return {contents_->row_starts[shard_index] + row_in_shard, element_offset};
}

Spec Dataset::get_spec() const {
  SpecDict row;
  for (const FieldEntry& field : get_manifest().fields) row.add(field.name, field.spec);
  return {std::move(row)};
}

void Dataset::copy_rows(std::size_t array_index, std::size_t begin, std::size_t end,
                        ArrayBatch& out) const {
  for (std::size_t row_index = begin; row_index < end; ++row_index) {
    const ArrayRow stored = get_row(array_index, row_index);
    out.bytes.append(stored.get_bytes());
    out.lengths.push_back(stored.size);
  }
}

std::size_t Dataset::find_chunk_end(std::size_t begin, std::size_t byte_count) const {
  // The size of an element of `ArrayBatch::lengths`, which even an empty row needs.
  constexpr std::size_t kRowOverheadBytes = sizeof(std::uint64_t);
  std::size_t end = begin;
  for (std::size_t total_bytes = 0; end < size() && total_bytes < byte_count; ++end) {
    for (std::size_t array_index = 0; array_index < get_arrays().size(); ++array_index)
      total_bytes += kRowOverheadBytes + (get_row_length(array_index, end) *
                                          get_element_size(get_arrays()[array_index].dtype));
  }
  return end;
}

Origin Dataset::origin(std::size_t row_index) const {
  const std::size_t shard_index = contents_->find_shard_index(row_index);
  const ShardEntry& shard_entry = get_manifest().shards[shard_index];
  const std::string path = join_path(get_directory(), get_origins_file_name(shard_entry.index));
  const SharedBytes file = read_unless_replaced(*this, [&] { return get_storage().map(path); });
  auto run = find_origin(file.bytes, row_index - contents_->row_starts[shard_index]);
  if (!run || run->input_index >= get_manifest().inputs.size())
    throw DataError(path + ": damaged; prepare the dataset again");
  if (run->input_index == shard_entry.start.input_index) run->offset += shard_entry.start.offset;
  return {run->input_index, shard_index, run->offset};
}

void Dataset::for_each_run(const std::function<void(const LineRun&)>& visit) const {
  // The source index of each input, or the source count if the input names an unknown source.
  std::vector<std::size_t> source_indices;
  for (const InputEntry& input : get_manifest().inputs)
    source_indices.push_back(
        std::ranges::find(get_sources(), input.source_name, &StoredSource::name) -
        get_sources().begin());
  for (std::size_t shard_index = 0; shard_index < get_manifest().shards.size(); ++shard_index) {
    const ShardEntry& shard_entry = get_manifest().shards[shard_index];
    const std::string path = join_path(get_directory(), get_origins_file_name(shard_entry.index));
    const SharedBytes file = read_unless_replaced(*this, [&] { return get_storage().map(path); });
    const std::span runs = view_origin_runs(file.bytes);
    const std::size_t first_row = contents_->row_starts[shard_index];
    for (const OriginRun& run : runs) {
      const std::uint64_t end = &run == &runs.back() ? shard_entry.row_count : (&run)[1].first_row;
      if (runs[0].first_row != 0 || run.first_row > end || end > shard_entry.row_count ||
          run.input_index >= source_indices.size() ||
          source_indices[run.input_index] == get_sources().size())
        throw DataError(path + ": damaged; prepare the dataset again");
      visit({{first_row + run.first_row, first_row + end},
             source_indices[run.input_index],
             run.offset.line_count + (run.input_index == shard_entry.start.input_index
                                          ? shard_entry.start.offset.line_count
                                          : 0)});
    }
  }
}

const std::vector<StoredSource>& Dataset::get_sources() const { return contents_->sources; }

std::size_t Dataset::find_source_index(std::size_t row_index) const {
  return std::ranges::upper_bound(get_sources(), row_index, {},
                                  [](const StoredSource& source) { return source.row_range.end; }) -
         get_sources().begin();
}

bool Dataset::is_validation_split() const { return get_manifest().is_validation_split; }

SharedBytes Dataset::read_stored_file(const StoredFileEntry& entry) const {
  const std::string path = join_path(get_directory(), entry.name);
  SharedBytes file = get_storage().map(path);
  if (Checksum::compute(file.bytes) == entry.fingerprint) return file;
  check_not_replaced();
  throw DataError(path + ": this is not the file that made the dataset; restore it");
}

std::optional<Dataset> Dataset::open_validation() const {
  if (!get_manifest().has_validation) return std::nullopt;
  return read_unless_replaced(*this, [&] {
    return Dataset(join_path(get_directory(), kValidationDirectory), get_storage(),
                   get_reader_factory());
  });
}

bool Dataset::is_replaced() const {
  const std::string path = join_path(get_directory(), kManifestName);
  if (!get_storage().get_status(path)) return true;
  // A manifest can be hundreds of megabytes and its checksum is the third key, so search the start
  // of the file first.
  constexpr std::size_t kPrefixSize = 256;
  const std::string& checksum = get_manifest().checksum;
  std::string prefix(kPrefixSize, 0);
  prefix.resize(get_storage().open(path, 0)->read(prefix));
  return !prefix.contains(checksum) && !get_storage().map(path).bytes.contains(checksum);
}

void Dataset::check_not_replaced() const {
  if (!is_replaced()) return;
  throw DataError(get_directory() +
                  ": the dataset was overwritten or removed after it was opened; open it again");
}

Tokenizer Dataset::load_tokenizer(std::string_view name) const {
  const auto file = get_field(name).entry->find_tokenizer_file();
  if (!file) throw UsageError(fmt::format("the field {} has no tokenizer", quote(name)));
  return Tokenizer::from_json(read_stored_file(*file).bytes,
                              join_path(get_directory(), file->name));
}

}  // namespace tokenmill
