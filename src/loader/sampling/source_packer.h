#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/process_local.h"
#include "loader/packing/window.h"
#include "loader/sampling/block_layout.h"
#include "loader/sampling/source.h"

namespace tokenmill {

/// Records that a window's unused documents were packed under `limits`, and that the first
/// `sample_count` of those samples were consumed.
struct WindowUse {
  bool operator==(const WindowUse&) const = default;

  PackingLimits limits;
  std::uint64_t sample_count;
};

struct WindowId {
  auto operator<=>(const WindowId&) const = default;

  std::uint64_t pass;
  std::uint32_t lane;
  std::uint64_t round;
};

struct WindowCounts {
  static WindowCounts count(const Window& window);
  WindowCounts& operator+=(const WindowCounts& other);

  std::uint64_t unit_count = 0;
  std::uint64_t token_count = 0;
  std::uint64_t batch_count = 0;
};

/// Packs the windows of one source under fixed limits. Thread-safe.
///
/// With Packing::kConcat, each pass permutes the blocks anew, and a block boundary cuts documents.
/// The other packings keep documents whole, so their counts require reading every row length. To
/// read them only once, all passes share one assignment of blocks to windows.
class SourcePacker {
 public:
  /// `seed` is nullopt to keep the stored order. Throws DataError for a row that is too long under
  /// OverlongPolicy::kError, and UsageError if the source has no sample.
  SourcePacker(Source source, const BlockGeometry& geometry, const PackingLimits& limits,
               std::optional<std::uint64_t> seed);

  /// Returns the number of window units in a full sample.
  [[nodiscard]] std::uint64_t get_sample_unit_count() const {
    return source.packing == Packing::kConcat ? limits.length : 1;
  }
  /// Returns the number of samples in a pass.
  [[nodiscard]] std::uint64_t get_sample_count() const {
    return divide_rounding_up(pass_counts_.unit_count, get_sample_unit_count());
  }
  [[nodiscard]] const WindowCounts& get_pass_counts() const { return pass_counts_; }
  [[nodiscard]] const RemovedCounts& get_removed_counts() const { return removed_counts_; }
  [[nodiscard]] std::uint64_t get_round_count() const { return layout_.get_round_count(); }
  /// Returns a seed for the order of a lane's windows in a pass, or nullopt for the stored order.
  [[nodiscard]] std::optional<std::uint64_t> get_lane_seed(std::uint64_t pass,
                                                           std::uint32_t lane) const;
  /// Returns the counts of a window with no earlier use. Reads no data.
  [[nodiscard]] WindowCounts get_window_counts(const WindowId& id) const;

  /// Returns the blocks of a window, as ranges of the dataset's tokens or rows. Reads no data.
  [[nodiscard]] std::vector<IndexRange> list_blocks(const WindowId& id) const;
  /// Returns the rows of one of those blocks.
  [[nodiscard]] RowSlice locate_block(IndexRange block) const;
  /// Returns a window with no earlier use. Threads share it while one of them holds it.
  [[nodiscard]] std::shared_ptr<const Window> get_window(const WindowId& id) const;
  /// Packs the documents of a window that `earlier_uses` did not consume. Throws UsageError if a
  /// use has more samples than the window had.
  [[nodiscard]] Window pack_window(const WindowId& id,
                                   std::span<const WindowUse> earlier_uses) const;

  const Source source;
  const BlockGeometry geometry;
  const PackingLimits limits;

 private:
  struct OpenWindows {
    std::mutex mutex;
    std::map<WindowId, std::weak_ptr<const Window>> windows;
  };

  [[nodiscard]] Buffer<Segment> read_documents(const WindowId& id) const;
  [[nodiscard]] std::size_t find_row_starting_from(std::uint64_t element_index) const;
  void count_windows();

  std::optional<std::uint64_t> seed_;
  // The source's tokens if `has_token_blocks`, and otherwise its rows.
  IndexRange items_;
  BlockLayout layout_;
  WindowCounts pass_counts_;
  RemovedCounts removed_counts_;
  // Indexed by `round * lane_count + lane`. Empty for kConcat.
  std::vector<WindowCounts> window_counts_;
  ProcessLocal<OpenWindows> open_windows_;
};

/// Appends a segment for each whole row in `rows` to `out`.
void append_documents(const Source& source, IndexRange rows, Buffer<Segment>& out);

/// Returns the range of the source's tokens in its dataset. `source.array_index` must be set.
IndexRange find_token_range(const Source& source);

}  // namespace tokenmill
