#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tokenmill/base/buffer.h"

namespace tokenmill {

using TokenId = std::uint32_t;

/// The concatenated ids of a batch of texts.
struct IdBatch {
  IdBatch() { offsets.push_back(0); }

  Buffer<TokenId> ids;
  /// Text `i` has the ids from `offsets[i]` up to `offsets[i + 1]`.
  Buffer<std::size_t> offsets;
  /// The number of times that the text of a special token was encoded as ordinary text.
  std::size_t special_text_count = 0;

  [[nodiscard]] std::size_t size() const { return offsets.size() - 1; }
  std::span<const TokenId> operator[](std::size_t index) const {
    return {ids.data() + offsets[index], ids.data() + offsets[index + 1]};
  }
  void finish_text() { offsets.push_back(ids.size()); }
  void clear() {
    ids.clear();
    offsets.resize(1);
    special_text_count = 0;
  }
};

}  // namespace tokenmill
