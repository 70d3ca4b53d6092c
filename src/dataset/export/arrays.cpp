#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "dataset/export/exporters.h"
#include "dataset/shard.h"
#include "tokenmill/base/error.h"

namespace tokenmill::exporters {
namespace {

// Returns the index of the array to export: the selected field's array, or the array of a
// multi-array field that `options.field` names.
std::size_t select_numeric_array(const ExportJob& job) {
  const auto& arrays = job.dataset.get_arrays();
  const auto named_array = std::ranges::find(arrays, job.options.field, &ArraySpec::name);
  if (named_array != arrays.end() && named_array->logical_type == LogicalType::kNumbers &&
      named_array->name.contains('.'))
    return named_array - arrays.begin();
  const StoredField& field = job.get_field();
  if (arrays[field.first_array_index].name != field.name)
    throw UsageError(fmt::format("this format holds one array; select one, as in `field={}`",
                                 arrays[field.first_array_index].name));
  const LogicalType logical_type = job.dataset.get_arrays()[field.first_array_index].logical_type;
  if (field.null_mask_index || logical_type == LogicalType::kText ||
      logical_type == LogicalType::kJson)
    throw UsageError(
        fmt::format("this format holds numbers with no nulls, unlike {}; use jsonl or parquet",
                    quote(field.name)));
  return field.first_array_index;
}

template <class Visit>
void for_each_array_chunk(const Dataset& dataset, std::size_t array_index, const Visit& visit) {
  ArrayBatch batch;
  for (std::size_t begin = 0, end = 0; begin < dataset.size(); begin = end) {
    end = dataset.find_chunk_end(begin, kChunkBytes);
    batch.bytes.clear();
    batch.lengths.clear();
    dataset.copy_rows(array_index, begin, end, batch);
    visit(batch);
  }
}

std::string strip_extension(std::string path, std::string_view extension) {
  if (path.ends_with(extension)) path.resize(path.size() - extension.size());
  if (std::filesystem::path(path).filename().empty() || path == "-")
    throw UsageError(quote(path) + ": this format needs the name of a file");
  return path;
}

// Returns a header in NPY version 1.0, padded to 128 bytes: 10 bytes for the magic string, the
// version and the remaining size (0x76 = 118), then 117 bytes of text and a newline.
std::string make_npy_header(Dtype dtype, bool is_bool, std::uint64_t element_count) {
  const char kind = visit_dtype(dtype, []<class T>(T) {
    if (std::is_floating_point_v<T>) return 'f';
    return std::is_signed_v<T> ? 'i' : 'u';
  });
  const std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({},), }}",
                  is_bool ? 'b' : kind, get_element_size(dtype), element_count);
  return fmt::format("{}{:117}\n", std::string_view("\x93NUMPY\1\0\x76\0", 10), header);
}

}  // namespace

void export_npy(ExportJob& job) {
  const std::size_t array_index = select_numeric_array(job);
  const ArraySpec& spec = job.dataset.get_arrays()[array_index];
  const std::string stem = strip_extension(job.options.path, ".npy");
  job.register_outputs({stem + ".npy"});
  if (!spec.is_scalar) job.register_outputs({stem + ".offsets.npy"});
  const auto values = job.storage.create(job.files[0]);
  values->append(make_npy_header(spec.dtype, spec.logical_type == LogicalType::kBools,
                                 job.dataset.get_element_count(array_index)));
  const auto offsets = spec.is_scalar ? nullptr : job.storage.create(job.files[1]);
  // The zero bytes after the header are the first offset.
  if (offsets)
    offsets->append(make_npy_header(Dtype::kInt64, /*is_bool=*/false, job.dataset.size() + 1)
                        .append(sizeof(std::int64_t), 0));
  std::uint64_t end = 0;
  for_each_array_chunk(job.dataset, array_index, [&](ArrayBatch& batch) {
    values->append(batch.bytes.view());
    // Replace each row's length with its end offset.
    for (std::uint64_t& length : batch.lengths) length = end += length;
    if (offsets)
      offsets->append(
          ArrayRow{batch.lengths.data(), batch.lengths.size(), Dtype::kInt64}.get_bytes());
  });
  if (offsets) offsets->commit();
  values->commit();
}

void export_megatron(ExportJob& job) {
  const std::size_t array_index = select_numeric_array(job);
  const std::string prefix = strip_extension(strip_extension(job.options.path, ".bin"), ".idx");
  job.register_outputs({prefix + ".bin", prefix + ".idx"});
  ShardWriter writer(job.storage, /*directory=*/"", prefix,
                     job.dataset.get_arrays()[array_index].dtype);
  for_each_array_chunk(job.dataset, array_index,
                       [&](const ArrayBatch& batch) { writer.append(batch); });
  static_cast<void>(writer.commit());
}

}  // namespace tokenmill::exporters
