#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "loader/packing/window.h"
#include "loader/sampling/source.h"

namespace tokenmill {

/// Maps each sample index of one source to row segments, as version 1 states require. Thread-safe.
class Packer {
 public:
  virtual ~Packer() = default;
  /// Returns the number of samples.
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  virtual void append_segments(std::uint64_t sample_index, std::vector<Segment>& out) const = 0;

  RemovedCounts removed;
};

/// `source` must outlive the packer. `length` is the maximum token count of a sample.
std::unique_ptr<Packer> make_packer(const Source& source, std::uint32_t length);

}  // namespace tokenmill
