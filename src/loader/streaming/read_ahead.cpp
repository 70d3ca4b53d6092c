#include "loader/streaming/read_ahead.h"

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "loader/streaming/block_downloader.h"

namespace tokenmill {
namespace {

using Block = BlockDownloader::Block;
using WindowBlocks = std::vector<std::shared_ptr<Block>>;

// The limits of the read-ahead. The first exceeds one round of 24 lanes, which open their next
// windows together.
constexpr std::size_t kMaxBlocksAhead = 144;
constexpr std::uint64_t kMaxPositionsAhead = 1U << 16;
// Several threads or worker processes read one sequence, so reads arrive this far out of order.
constexpr std::uint64_t kMaxReadDisorder = 64;
// Each read in order extends the lookahead by this many reads, so a random access fetches only
// what it needs.
constexpr std::uint64_t kLookaheadGrowth = 128;

}  // namespace

struct PlannedRead {
  std::vector<std::shared_ptr<const WindowBlocks>> windows;
  std::size_t new_block_count = 0;
  std::uint64_t position_count = 0;
  bool needs_segments = false;
};

struct ReadAhead::Planner {
  Planner() = default;
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;
  ~Planner() { downloader->stop(); }

  // Removes read `index` from the plan, and extends the plan.
  PlannedRead take_read(const ReadAhead& owner, const ReadSequence& sequence, std::uint64_t index) {
    const bool is_expected = reads.contains(index) || index - next_index < kMaxReadDisorder;
    if (sequence.id != sequence_id || !is_expected) {
      while (!reads.empty()) remove_read(reads.begin()->first);
      sequence_id = sequence.id;
      next_index = index;
      lookahead = 0;
    }
    while (next_index <= index) plan_next_read(owner, sequence);
    PlannedRead read = remove_read(index);
    while (!reads.empty() && reads.begin()->first + kMaxReadDisorder < index)
      remove_read(reads.begin()->first);
    while (next_index < sequence.end_index && next_index <= index + lookahead &&
           blocks_ahead < kMaxBlocksAhead && positions_ahead < kMaxPositionsAhead)
      plan_next_read(owner, sequence);
    lookahead += kLookaheadGrowth;
    return read;
  }

  PlannedRead remove_read(std::uint64_t index) {
    PlannedRead read = std::move(reads.extract(index).mapped());
    blocks_ahead -= read.new_block_count;
    positions_ahead -= read.position_count;
    return read;
  }

  void plan_next_read(const ReadAhead& owner, const ReadSequence& sequence) {
    const PositionRange positions = sequence.get_positions(next_index);
    PlannedRead read;
    sequence.order.for_each_window(positions, [&](const MixtureOrder::WindowRead& window) {
      ++read.position_count;
      if (window.packer->source.dataset.is_mapped()) return;
      if (window.is_in_short_drain && positions.stride > 1) {
        read.needs_segments = true;
        return;
      }
      OpenWindow& open = open_windows[{window.source_index, window.window_id.lane}];
      if (open.packer != window.packer || open.id != window.window_id)
        open = {window.packer, window.window_id, request_blocks(owner, window, read)};
      if (read.windows.empty() || read.windows.back() != open.blocks)
        read.windows.push_back(open.blocks);
    });
    blocks_ahead += read.new_block_count;
    positions_ahead += read.position_count;
    reads[next_index++] = std::move(read);
  }

  // A block that is already in memory, such as after a change of length, costs no request.
  std::shared_ptr<const WindowBlocks> request_blocks(const ReadAhead& owner,
                                                     const MixtureOrder::WindowRead& window,
                                                     PlannedRead& read) {
    auto blocks = std::make_shared<WindowBlocks>();
    for (const IndexRange items : window.packer->list_blocks(window.window_id))
      downloader->request(blocks->emplace_back(std::make_shared<Block>(
          window.packer, items, owner.array_indices_[window.packer->source.dataset_index])));
    read.new_block_count += blocks->size();
    return blocks;
  }

  struct OpenWindow {
    std::shared_ptr<const SourcePacker> packer;
    WindowId id;
    std::shared_ptr<const WindowBlocks> blocks;
  };

  std::shared_ptr<BlockDownloader> downloader = std::make_shared<BlockDownloader>();
  std::mutex mutex;
  std::optional<std::uint64_t> sequence_id;
  std::uint64_t next_index = 0;
  std::uint64_t lookahead = 0;
  std::map<std::uint64_t, PlannedRead> reads;
  std::size_t blocks_ahead = 0;
  std::uint64_t positions_ahead = 0;
  // The last planned window of each source and lane.
  std::map<std::pair<std::uint32_t, std::uint32_t>, OpenWindow> open_windows;
};

ReadAhead::ReadAhead(std::vector<std::vector<std::size_t>> array_indices)
    : array_indices_(std::move(array_indices)) {}

ReadAhead::~ReadAhead() = default;

ReadAhead::Lease ReadAhead::acquire(const ReadSequence& sequence, std::uint64_t index) const {
  Planner& planner = planner_.get();
  std::unique_lock lock(planner.mutex);
  const PlannedRead read = planner.take_read(*this, sequence, index);
  lock.unlock();
  Lease lease{.needs_segments = read.needs_segments};
  try {
    for (const auto& window : read.windows) {
      for (const auto& block : *window) planner.downloader->wait_for(*block);
      lease.bytes.push_back(window);
    }
  } catch (const Error&) {
    // The next read starts anew, and so requests the failed block again.
    lock.lock();
    planner.sequence_id.reset();
    planner.open_windows.clear();
    throw;
  }
  return lease;
}

void ReadAhead::fetch_segments(const MixturePlan& plan, const Selection& selection,
                               Lease& lease) const {
  constexpr std::size_t kMaxConcurrentRequests = 48;
  std::vector<const Source*> sources(selection.segments.size());
  for (const Selection::Sample& sample : selection.samples)
    std::ranges::fill(
        std::span(sources).subspan(sample.segment_range.begin, sample.segment_range.size()),
        &plan.sources[sample.source_index]);
  std::vector<FetchedBytes> fetched(sources.size());
  const auto fetch_segment = [&](std::size_t index) {
    const Source& source = *sources[index];
    const auto& [row_index, begin, size, row_start] = selection.segments[index];
    RowSlice slice{{row_index, row_index + 1}};
    if (source.packing == Packing::kConcat) slice = {slice.rows, begin, std::size_t{begin} + size};
    for (const std::size_t array_index : array_indices_[source.dataset_index])
      source.dataset.fetch_rows(array_index, slice, fetched[index]);
  };
  parallel_for(
      sources.size(), kMaxConcurrentRequests, [](std::size_t) { return SIZE_MAX; }, fetch_segment);
  for (const FetchedBytes& bytes : fetched) lease.bytes.append_range(bytes);
}

}  // namespace tokenmill
