#include "dataset/origins.h"

#include <algorithm>
#include <bit>

namespace tokenmill {
namespace {

// Returns the part of `run` that starts at `row_index`. Each row advances the offset by one line
// and one row.
OriginRun advance_run(OriginRun run, std::uint64_t row_index) {
  run.offset += {row_index - run.first_row, row_index - run.first_row};
  run.first_row = row_index;
  return run;
}

}  // namespace

void OriginWriter::add(std::uint64_t input_index, InputOffset offset) {
  const std::uint64_t row_index = row_count_++;
  if (run_ && run_->input_index == input_index && advance_run(*run_, row_index).offset == offset)
    return;
  write(run_.emplace(OriginRun{row_index, input_index, offset}));
}

void OriginWriter::add_dropped(std::uint64_t input_index, InputOffset offset) {
  run_.reset();
  write({row_count_, input_index, offset});
}

void OriginWriter::write(const OriginRun& run) {
  const auto bytes = std::bit_cast<std::array<char, sizeof run>>(run);
  file_.append({bytes.data(), bytes.size()});
}

std::optional<OriginRun> find_origin(std::string_view bytes, std::uint64_t row_index) {
  const std::span runs = view_origin_runs(bytes);
  const auto next_run = std::ranges::upper_bound(runs, row_index, {}, &OriginRun::first_row);
  return next_run == runs.begin() ? std::nullopt
                                  : std::optional(advance_run(next_run[-1], row_index));
}

}  // namespace tokenmill
