#pragma once

#include "tokenizer/training/learners.h"

namespace tokenmill::training {

/// Returns a model with the vocabulary of `learned`, the subword prefix and suffix of `options`,
/// and the other options of `base_model`.
std::shared_ptr<const Model> make_model(const LearnedModel& learned, const TrainerOptions& options,
                                        const Model& base_model);

}  // namespace tokenmill::training
