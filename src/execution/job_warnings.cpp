#include "execution/job_warnings.h"

#include <fmt/format.h>

#include <cmath>

namespace tokenmill {
namespace {

void warn_if_most_rows_dropped(Counts dropped, std::uint64_t read_count,
                               const WarningHandler& warn) {
  for (const char* reason : {"bad", "validation", "title", "header"}) dropped.erase(reason);
  if (dropped.compute_total() * 2 <= read_count) return;
  warn(fmt::format("{} of {} rows were dropped, by reason {}; check the inputs and the options",
                   dropped.compute_total(), read_count, to_json(dropped)));
}

// A hash of the field `validation.by` assigns each row to a split, so a field with few distinct
// values, such as a label, holds out whole classes or nothing.
void warn_if_split_is_skewed(const Dataset& dataset, std::uint64_t held_out_count,
                             const WarningHandler& warn) {
  constexpr double kMaxStandardDeviations = 5;
  const Json options = dataset.get_manifest().recipe.get_json()["validation"];
  const double fraction = options["fraction"].number();
  if (fraction == 0) return;
  const std::optional<Dataset> validation = dataset.open_validation();
  for (std::size_t source_index = 0; validation && source_index < dataset.get_sources().size();
       ++source_index) {
    // A source with no training rows was held out by name, not by the hash.
    const bool has_other_sources = dataset.get_sources().size() > 1;
    if (has_other_sources && dataset.get_sources()[source_index].row_range.empty())
      held_out_count -= validation->get_sources()[source_index].row_range.size();
  }
  const std::uint64_t row_count = dataset.size() + held_out_count;
  const double expected_count = fraction * static_cast<double>(row_count);
  const double deviation = std::abs(static_cast<double>(held_out_count) - expected_count);
  if (deviation <= expected_count / 2 ||
      deviation <= kMaxStandardDeviations * std::sqrt(expected_count))
    return;
  warn(fmt::format(
      "validation.fraction is {}, but {} of {} rows were held out, since rows with equal values "
      "stay in one split; name a field with more distinct values in validation.by",
      fraction, held_out_count, row_count));
}

}  // namespace

void warn_about_unread_files(const Job& job) {
  const std::vector<std::string>& paths = job.inputs.skipped_files;
  if (paths.empty()) return;
  job.options.warn(fmt::format(
      "{} file(s) were not read, such as {}: they have no known format, or look like backups or "
      "metadata; to read one, name it",
      paths.size(), paths.front()));
}

void warn_about_invalid_rows(const Counts& dropped, const WarningHandler& warn) {
  if (const std::uint64_t invalid_count = dropped.get_count("bad"); invalid_count > 0)
    warn(fmt::format("{} bad row(s) were skipped; set on_error to stop to see the first",
                     invalid_count));
}

void warn_about_dataset(const Dataset& dataset, const WarningHandler& warn) {
  const Manifest& manifest = dataset.get_manifest();
  for (const std::string& warning : manifest.warnings) warn(warning);
  const Counts& dropped = manifest.dropped_row_counts;
  const std::uint64_t read_count = manifest.read_row_count;
  if (const std::uint64_t invalid_count = dropped.get_count("bad"); invalid_count > 0)
    warn(fmt::format("{} of {} rows were skipped as bad; {} has the cause of each", invalid_count,
                     read_count, join_path(dataset.get_directory(), "rejects-*.jsonl")));
  warn_if_most_rows_dropped(dropped, read_count, warn);
  warn_if_split_is_skewed(dataset, dropped.get_count("validation"), warn);
}

}  // namespace tokenmill
