#pragma once

#include <span>

#include "tokenizer/plan/plan.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

/// Appends the ids of each text to `out`, enclosed in `affixes`. Short texts and fragments of long
/// texts are distributed among threads.
void encode_ids_with_plan(const Plan& plan, std::span<const TextView> texts,
                          const AffixIds& affixes, const IdOptions& options, IdBatch& out);

}  // namespace tokenmill
