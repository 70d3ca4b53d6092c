#pragma once

#include <memory>
#include <span>

#include "loader/sampling/draw_counts.h"
#include "loader/sampling/order.h"
#include "loader/sampling/source.h"

namespace tokenmill {

/// Creates the sampler that finishes the epoch of a version 1 state. It packs each source in stored
/// order, and permutes all samples together. Stored states depend on this exact order. `sources`
/// and `options` must outlive the sampler.
std::unique_ptr<Sampler> create_version1_sampler(std::span<const Source> sources,
                                                 const LoaderOptions& options,
                                                 const DrawBudget& budget);

}  // namespace tokenmill
