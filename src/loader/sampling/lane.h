#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "loader/sampling/source_packer.h"

namespace tokenmill {

/// How much of a lane has been consumed. It does not depend on the sample length.
struct LaneCursor {
  bool operator==(const LaneCursor&) const = default;

  /// A token count with Packing::kConcat, and otherwise a count of whole windows.
  std::uint64_t offset = 0;
  /// Except with kConcat: what has been consumed of the next window.
  std::vector<WindowUse> uses;
};

/// The unconsumed part of one lane in one pass: a sequence of windows, addressed by unit from the
/// cursor on. Immutable.
class Lane {
 public:
  /// A unit's window, and its position there.
  struct Location {
    WindowId window_id;
    std::uint64_t unit_in_window;
    /// The number of the window's units from this one on.
    std::uint64_t remaining_count;
  };

  /// `packer` must outlive the lane. Throws UsageError if `cursor` is out of range.
  Lane(const SourcePacker& packer, std::uint64_t pass, std::uint32_t lane_index, LaneCursor cursor);

  [[nodiscard]] std::uint64_t size() const { return end_unit_ - first_unit_; }
  /// `unit` must be less than `size()`.
  [[nodiscard]] Location locate(std::uint64_t unit) const;
  [[nodiscard]] std::shared_ptr<const Window> get_window(const WindowId& id) const;
  /// Returns the cursor after `unit_count` more units.
  [[nodiscard]] LaneCursor get_cursor_after(std::uint64_t unit_count) const;
  /// Returns the tokens in the first `unit_count` units, and the batches that end within them.
  [[nodiscard]] WindowCounts count_prefix(std::uint64_t unit_count) const;
  /// For Packing::kBucket: returns the number of batches, of which the first may be partial.
  [[nodiscard]] std::uint64_t count_batches() const {
    return counts_before_.back().batch_count - skipped_batch_count_;
  }
  /// For Packing::kBucket: returns the unit count up to the end of batch `batch_index`.
  [[nodiscard]] std::uint64_t find_batch_end(std::uint64_t batch_index) const;

 private:
  // The private methods count units and batches from the start of the cursor's window, or with
  // kConcat from the lane's start. A window index counts windows in the lane's order.
  [[nodiscard]] WindowId get_window_id(std::uint64_t window_index) const;
  [[nodiscard]] std::uint64_t get_window_start(std::uint64_t window_index) const;
  [[nodiscard]] std::uint64_t find_window(std::uint64_t unit) const;
  [[nodiscard]] WindowCounts count_before(std::uint64_t unit) const;
  [[nodiscard]] bool is_concat() const { return packer_->source.packing == Packing::kConcat; }
  void index_windows();

  const SourcePacker* packer_;
  std::uint64_t pass_;
  std::uint32_t lane_index_;
  std::optional<std::uint64_t> seed_;
  LaneCursor cursor_;
  std::uint64_t first_unit_ = 0;
  std::uint64_t end_unit_ = 0;

  // For kConcat, every window has `window_size_` tokens, except one that lacks `shortfall_`.
  std::uint64_t window_size_ = 0;
  std::uint64_t short_window_index_ = 0;
  std::uint64_t shortfall_ = 0;

  // For the other packings: the counts before each window from the cursor's on, then the total.
  std::vector<WindowCounts> counts_before_;
  // The uses of the cursor's window under other limits, and what they left, if there are any.
  std::vector<WindowUse> earlier_uses_;
  std::shared_ptr<const Window> repacked_window_;
  // For kBucket: the batches of the cursor's window that end before the cursor or at it.
  std::uint64_t skipped_batch_count_ = 0;
};

}  // namespace tokenmill
