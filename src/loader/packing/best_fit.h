#pragma once

#include <cstdint>
#include <vector>

#include "loader/packing/segment.h"
#include "tokenmill/base/random.h"

namespace tokenmill {

/// Packs `segments`, each of 1 to `length` tokens, into samples by best-fit decreasing, and groups
/// them by sample. Returns the index of each sample's first segment, followed by the segment count.
/// If `random` is not null, it varies which segments share a sample and the order of the samples,
/// but not the sample count.
std::vector<std::uint64_t> pack_best_fit(Buffer<Segment>& segments, std::uint32_t length,
                                         Random* random);

}  // namespace tokenmill
