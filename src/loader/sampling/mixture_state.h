#pragma once

#include <cstdint>
#include <memory>

#include "loader/sampling/mixture_order.h"
#include "tokenmill/loader/loader.h"

namespace tokenmill {

/// Writes the members of a version 2 state, except `version`. The state is the start of step
/// `step_index`, which is at `position`. Unless `continues_plan`, it matches no plan.
/// docs/formats.md describes the format.
void write_mixture_state(const MixtureOrder& order, std::uint64_t step_index,
                         std::uint64_t position, bool continues_plan, JsonWriter& out);

/// Reads such a state for `plan`. If it was saved under another plan, `plan` applies from the
/// saved cursors on. Throws DataError or UsageError if the state cannot continue under `plan`.
LoaderState read_mixture_state(Json state, const MixturePlan& plan);

}  // namespace tokenmill
