#include "execution/unit_writer.h"

#include "dataset/file_names.h"
#include "dataset/origins.h"
#include "dataset/shard.h"
#include "execution/receipt.h"
#include "execution/row_stream.h"
#include "formats/aligned_files.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Writes one work unit's shard of the training split or of the validation split.
class SplitWriter {
 public:
  SplitWriter(const Job& job, const std::string& directory, std::size_t unit_index)
      : job_(job),
        origins_(job.storage, directory, unit_index),
        split_{{unit_index}, std::vector<Counts>(job.fields.size())} {
    for (const ArraySpec& array : job.get_array_specs())
      shards_.emplace_back(job.storage, directory, get_shard_name(array.name, unit_index),
                           array.dtype);
  }

  void add(const EncodedRows& rows, const EncodedRows::SplitRows& split) {
    auto shard = shards_.begin();
    for (std::size_t field_index = 0; field_index < split.fields.size(); ++field_index) {
      split_.counts[field_index] += split.fields[field_index].counts;
      try {
        for (const ArrayBatch& array : split.fields[field_index].arrays)
          (shard++)->append(array, rows.fragment_flags);
      } catch (const ShardWriter::RowTooLong&) {
        throw DataError(rows.slice->file->path +
                        ": a document has 2^31 tokens or more; divide it with `split`");
      }
    }
    const std::size_t file_index = job_.get_file_index(*rows.slice->file);
    auto dropped_origin = split.dropped_origins.begin();
    const auto add_dropped_before = [&](std::uint64_t row_index) {
      for (; dropped_origin != split.dropped_origins.end() && dropped_origin->row_count < row_index;
           ++dropped_origin)
        origins_.add_dropped(file_index, InputOffset(*dropped_origin) += rows.start);
    };
    for (InputOffset origin : split.origins) {
      add_dropped_before(origin.row_count);
      origins_.add(file_index, origin += rows.start);
    }
    add_dropped_before(UINT64_MAX);
    split_.rows_by_source[job_.recipe.sources[job_.source_indices[file_index]].name] +=
        split.origins.size();
    split_.shard.row_count += split.origins.size();
  }

  Receipt::Split finish() {
    // Megatron-LM cannot memory-map an empty file, so a unit with no rows writes no files.
    if (split_.shard.row_count == 0) return split_;
    for (ShardWriter& shard : shards_)
      std::ranges::move(shard.commit(), std::back_inserter(split_.shard.files));
    split_.shard.files.push_back(origins_.commit());
    return split_;
  }

 private:
  const Job& job_;
  std::vector<ShardWriter> shards_;
  OriginWriter origins_;
  Receipt::Split split_;
};

std::string serialize_reject(const InputFile& file, const BadRow& row) {
  JsonWriter out;
  out.object([&] {
    out.member("file", find_column_file(file, row.column).get_location());
    out.member("line", row.line);
    out.member("cause", row.cause);
    out.member("row", row.text);
  });
  return out.take() + "\n";
}

}  // namespace

void write_unit(const Job& job, const JobRecord& record, const WorkUnit& unit,
                std::size_t unit_index, std::size_t thread_count) {
  record.verify_ownership();
  std::vector<SplitWriter> writers;
  for (const std::string& directory : job.get_split_directories())
    writers.emplace_back(job, directory, unit_index);
  std::optional<ChecksumWriter> rejects;
  Receipt receipt{std::string(record.get_stored_id())};
  encode_rows(job, unit, thread_count, [&](const EncodedRows& rows) {
    for (std::size_t split_index = 0; split_index < writers.size(); ++split_index)
      writers[split_index].add(rows, rows.splits[split_index]);
    for (const BadRow& row : rows.rejects) {
      if (!rejects)
        rejects.emplace(job.storage, job.recipe.output.path, get_rejects_file_name(unit_index));
      rejects->append(serialize_reject(*rows.slice->file, row));
    }
    receipt.dropped += rows.dropped;
    if (rows.slice == &unit.back()) (receipt.last_slice_size = rows.start) += rows.size;
    if (job.options.progress != nullptr) job.options.progress->processed_bytes += rows.input_size;
  });
  record.verify_ownership();
  for (SplitWriter& writer : writers) receipt.splits.push_back(writer.finish());
  if (rejects) receipt.rejects = rejects->commit();
  record.verify_ownership();
  job.storage.write(join_path(job.recipe.output.path, get_receipt_file_name(unit_index)),
                    receipt.to_text());
}

}  // namespace tokenmill
