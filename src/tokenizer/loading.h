#pragma once

#include "base/plan_archive.h"
#include "tokenmill/tokenizer/definition.h"

namespace tokenmill {

/// Same as `Definition::from_json`. If `archive` is replaying the tables of a cached plan, the
/// model's "vocab" and "merges" are not read.
Definition read_definition(Json json, PlanArchive& archive);

}  // namespace tokenmill
