#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {

/// Returns the lines that `tokenmill inspect` prints. Reads only the manifest.
std::vector<SummaryLine> summarize_dataset(const Dataset& dataset);

/// Returns JSON that maps the name of each MeasuredArray to its rates and its LengthStatistics.
std::string compute_statistics(const Dataset& dataset);

/// Formats `count` with thousands separators, as in "1,024".
std::string format_count(std::uint64_t count);
/// Returns `part / total`, or `part` if `total` is 0.
double compute_rate(std::uint64_t part, std::uint64_t total);

}  // namespace tokenmill
