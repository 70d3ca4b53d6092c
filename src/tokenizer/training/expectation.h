#pragma once

#include <vector>

#include "tokenizer/training/seeds.h"

namespace tokenmill::training {

/// Longer words are split for Unigram training, which bounds the memory of a lattice.
inline constexpr std::size_t kMaxWordLength = 4096;

/// Returns the expected count of each piece over all segmentations of each word. The sums are in
/// fixed point, so they do not depend on the order of addition.
std::vector<double> compute_expected_counts(const CharText& text, const PieceIndex& index,
                                            std::size_t thread_count);

}  // namespace tokenmill::training
