#pragma once

#include <vector>

#include "tokenmill/translation/example.h"

namespace tokenmill::translation {

/// Buffers the words of many examples contiguously, for a batched vocabulary lookup. The words are
/// views, and are not copied.
struct ExampleBuffer {
  explicit ExampleBuffer(std::size_t feature_count) : channels(2 + feature_count) {}

  /// The features of `example` must be aligned with its source words.
  void add(const Example& example) {
    for (std::size_t channel = 0; channel < 2 + example.features.size(); ++channel) {
      const Words& words = channel < 2 ? example.words[channel] : example.features[channel - 2];
      channels.at(channel).append_range(words);
    }
    align.append_range(example.align);
    sizes.push_back({example.words[0].size(), example.words[1].size(), example.align.size()});
  }
  /// Returns true once there are enough words to hide the cache misses of the lookup.
  [[nodiscard]] bool is_full() const { return channels[0].size() >= 4096; }
  void clear() {
    for (Words& words : channels) words.clear();
    align.clear();
    sizes.clear();
  }

  /// One example's numbers of source words, target words and alignment pairs.
  struct Sizes {
    std::size_t src;
    std::size_t tgt;
    std::size_t align;
  };
  /// The source words, the target words, and then the labels of each feature.
  std::vector<Words> channels;
  std::vector<Example::AlignmentPair> align;
  std::vector<Sizes> sizes;
};

}  // namespace tokenmill::translation
