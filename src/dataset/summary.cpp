#include "tokenmill/dataset/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tokenmill/dataset/checks.h"

namespace tokenmill {
namespace {

std::string summarize_rows(const Manifest& manifest) {
  std::string text = fmt::format("{} kept of {} read", format_count(manifest.kept_row_count),
                                 format_count(manifest.read_row_count));
  for (const auto& [reason, count] : manifest.dropped_row_counts)
    text += fmt::format(", {} {} {}", format_count(count),
                        reason == "validation" ? "held out for" : "dropped as", reason);
  return text;
}

std::string summarize_shards(const Manifest& manifest) {
  std::uint64_t byte_count = 0;
  for (const ShardEntry& shard : manifest.shards) {
    for (const FileEntry& file : shard.files) byte_count += file.size;
  }
  return fmt::format("{} ({} bytes in total)", format_count(manifest.shards.size()),
                     format_count(byte_count));
}

std::string summarize_sources(const Manifest& manifest) {
  std::vector<std::string> descriptions;
  for (const SourceEntry& source : manifest.sources) {
    if (source.row_count == 0) continue;
    descriptions.push_back(source.name + " " + format_count(source.row_count));
    if (source.weight) descriptions.back() += fmt::format(" at weight {}", source.weight->value);
  }
  return fmt::to_string(fmt::join(descriptions, ", "));
}

}  // namespace

std::vector<SummaryLine> summarize_dataset(const Dataset& dataset) {
  const Manifest& manifest = dataset.get_manifest();
  std::vector<SummaryLine> lines{{"rows", summarize_rows(manifest)},
                                 {"shards", summarize_shards(manifest)}};
  if (manifest.sources.size() > 1) lines.emplace_back("sources", summarize_sources(manifest));
  for (const StoredField& field : dataset.get_fields()) {
    lines.append_range(dataset.open_reader(field)->summarize_field());
    for (const std::string& note : field.entry->notes) lines.emplace_back("  note", note);
  }
  if (const auto& rejects = manifest.rejects; !rejects.empty())
    lines.emplace_back("rejects", rejects[0].name + (rejects.size() > 1 ? " and later ones" : ""));
  if (const auto& paths = manifest.skipped_files; !paths.empty())
    lines.emplace_back("not read",
                       fmt::format("{} file(s), such as {}", format_count(paths.size()), paths[0]));
  return lines;
}

std::string compute_statistics(const Dataset& dataset) {
  JsonWriter out;
  out.object([&] {
    for (const StoredField& field : dataset.get_fields()) {
      for (const MeasuredArray& array : dataset.open_reader(field)->list_measured_arrays()) {
        out.key(dataset.get_arrays().at(array.array_index).name).object([&] {
          for (const auto& [name, rate] : array.rates) out.member(name, rate);
          out.member("lengths", LengthStatistics(dataset, array.array_index));
        });
      }
    }
  });
  return out.take();
}

std::string format_count(std::uint64_t count) {
  return fmt::format("{}", fmt::group_digits(count));
}

double compute_rate(std::uint64_t part, std::uint64_t total) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(total, 1));
}

}  // namespace tokenmill
