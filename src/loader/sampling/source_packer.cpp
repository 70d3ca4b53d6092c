#include "loader/sampling/source_packer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.h"
#include "loader/option_checks.h"

namespace tokenmill {
namespace {

// Distinguishes the seeds that are derived from a source's seed.
enum SeedPurpose : std::uint8_t { kBlockPermutation, kWindowOrder, kDocumentOrder };

std::uint64_t derive_seed(std::uint64_t seed, SeedPurpose purpose, const WindowId& id) {
  return mix_seed(mix_seed(mix_seed(mix_seed(seed, purpose), id.pass), id.lane), id.round);
}

[[noreturn]] void throw_damaged_index(const Dataset& dataset) {
  throw DataError(dataset.get_directory() + ": an index is damaged; verify the dataset");
}

}  // namespace

WindowCounts WindowCounts::count(const Window& window) {
  const std::uint64_t unit_count = window.get_unit_count();
  return {unit_count, window.count_tokens(unit_count), window.get_batch_ends().size()};
}

WindowCounts& WindowCounts::operator+=(const WindowCounts& other) {
  unit_count += other.unit_count;
  token_count += other.token_count;
  batch_count += other.batch_count;
  return *this;
}

IndexRange find_token_range(const Source& source) {
  const IndexRange tokens{
      source.dataset.count_elements_before(*source.array_index, source.rows.begin),
      source.dataset.count_elements_before(*source.array_index, source.rows.end)};
  if (tokens.begin > tokens.end) throw_damaged_index(source.dataset);
  return tokens;
}

void append_documents(const Source& source, IndexRange rows, Buffer<Segment>& out) {
  Buffer<std::uint32_t> lengths;
  std::uint64_t row_start = 0;
  if (source.array_index && !rows.empty()) {
    source.dataset.append_row_lengths(*source.array_index, rows, lengths);
    row_start = source.dataset.count_elements_before(*source.array_index, rows.begin);
  }
  Segment* document = out.prepare_append(rows.size());
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const std::uint32_t length = lengths.empty() ? 0 : lengths[index];
    *document++ = {rows.begin + index, 0, length, std::exchange(row_start, row_start + length)};
  }
  out.commit_append(document);
}

SourcePacker::SourcePacker(Source packed_source, const BlockGeometry& geometry,
                           const PackingLimits& limits, std::optional<std::uint64_t> seed)
    : source(std::move(packed_source)),
      geometry(geometry),
      limits(limits),
      seed_(seed),
      items_(has_token_blocks(source.packing) ? find_token_range(source) : source.rows),
      layout_(items_.size(), geometry, seed.has_value()) {
  if (source.packing == Packing::kConcat) {
    pass_counts_ = {.unit_count = items_.size(), .token_count = items_.size()};
  } else {
    count_windows();
  }
  require_option(pass_counts_.unit_count > 0,
                 "{}: the dataset yields no sample ({} rows are empty or too long)",
                 source.dataset.get_directory(), source.rows.size());
}

void SourcePacker::count_windows() {
  window_counts_.resize(get_round_count() * geometry.lane_count);
  std::vector<RemovedCounts> removed(window_counts_.size());
  const auto count_window = [&](std::size_t index) {
    Buffer<Segment> documents =
        read_documents({.lane = static_cast<std::uint32_t>(index % geometry.lane_count),
                        .round = index / geometry.lane_count});
    if (source.array_index)
      removed[index] = apply_overlong_policy(documents, limits.length, source.overlong);
    window_counts_[index] =
        WindowCounts::count(Window(std::move(documents), source.packing, limits, nullptr));
  };
  if (source.dataset.is_mapped()) {
    const std::size_t index_size = sizeof(Segment) * source.rows.size() / window_counts_.size();
    parallel_for(window_counts_.size(), 0, [&](std::size_t) { return index_size; }, count_window);
  } else {
    for_each_request(source.dataset.get_directory(), window_counts_.size(), count_window);
  }
  for (const WindowCounts& counts : window_counts_) pass_counts_ += counts;
  for (const RemovedCounts& counts : removed) removed_counts_.token_count += counts.token_count;
  for (const RemovedCounts& counts : removed) removed_counts_.row_count += counts.row_count;
  if (source.overlong == OverlongPolicy::kError && removed_counts_.token_count > 0)
    check_no_overlong_row(source, source.rows, limits.length);
}

std::optional<std::uint64_t> SourcePacker::get_lane_seed(std::uint64_t pass,
                                                         std::uint32_t lane) const {
  if (!seed_) return std::nullopt;
  return derive_seed(*seed_, kWindowOrder, {.pass = pass, .lane = lane});
}

WindowCounts SourcePacker::get_window_counts(const WindowId& id) const {
  if (source.packing != Packing::kConcat)
    return window_counts_[(id.round * geometry.lane_count) + id.lane];
  std::uint64_t token_count = 0;
  for (const IndexRange block : list_blocks(id)) token_count += block.size();
  return {.unit_count = token_count, .token_count = token_count};
}

std::vector<IndexRange> SourcePacker::list_blocks(const WindowId& id) const {
  const std::uint64_t key = derive_seed(seed_.value_or(0), kBlockPermutation,
                                        {.pass = source.packing == Packing::kConcat ? id.pass : 0});
  std::vector<IndexRange> blocks = layout_.list_blocks(key, id.lane, id.round);
  for (IndexRange& block : blocks) block = {items_.begin + block.begin, items_.begin + block.end};
  return blocks;
}

// Empty rows go with the next row that has tokens.
std::size_t SourcePacker::find_row_starting_from(std::uint64_t element_index) const {
  if (element_index == items_.begin) return source.rows.begin;
  if (element_index == items_.end) return source.rows.end;
  return source.dataset.locate_element(*source.array_index, element_index - 1).first + 1;
}

RowSlice SourcePacker::locate_block(IndexRange block) const {
  RowSlice slice{block};
  if (source.packing == Packing::kBestFit) {
    slice.rows = {find_row_starting_from(block.begin), find_row_starting_from(block.end)};
  } else if (source.packing == Packing::kConcat) {
    const auto [first_row, begin] = source.dataset.locate_element(*source.array_index, block.begin);
    const auto [last_row, last] = source.dataset.locate_element(*source.array_index, block.end - 1);
    slice = {{first_row, last_row + 1}, begin, last + 1};
  }
  if (slice.rows.begin > slice.rows.end) throw_damaged_index(source.dataset);
  return slice;
}

Buffer<Segment> SourcePacker::read_documents(const WindowId& id) const {
  Buffer<Segment> documents;
  for (const IndexRange block : list_blocks(id)) {
    check_cancelled();
    const RowSlice slice = locate_block(block);
    append_documents(source, slice.rows, documents);
    const std::span added = std::span(documents).last(slice.rows.size());
    if (source.packing != Packing::kConcat) continue;
    if (added.empty() || slice.end > added.back().size) throw_damaged_index(source.dataset);
    added.back().size = static_cast<std::uint32_t>(slice.end);
    if (slice.begin >= added[0].size) throw_damaged_index(source.dataset);
    added[0].begin = static_cast<std::uint32_t>(slice.begin);
    added[0].size -= added[0].begin;
  }
  return documents;
}

Window SourcePacker::pack_window(const WindowId& id,
                                 std::span<const WindowUse> earlier_uses) const {
  Random random(derive_seed(seed_.value_or(0), kDocumentOrder, id));
  const auto pack = [&](Buffer<Segment> documents, const PackingLimits& packing_limits) {
    if (source.array_index && source.packing != Packing::kConcat)
      apply_overlong_policy(documents, packing_limits.length, source.overlong);
    return Window(std::move(documents), source.packing, packing_limits, seed_ ? &random : nullptr);
  };
  Buffer<Segment> documents = read_documents(id);
  for (const WindowUse& use : earlier_uses) {
    Buffer<Segment> copy;
    copy.append(documents);
    const Window window = pack(std::move(copy), use.limits);
    require_option(use.sample_count <= window.get_unit_count(),
                   "the state's cursor for the source {} is past the end of a window",
                   quote(source.name));
    window.remove_consumed(use.sample_count, source.overlong, documents);
  }
  return pack(std::move(documents), limits);
}

std::shared_ptr<const Window> SourcePacker::get_window(const WindowId& id) const {
  OpenWindows& open = open_windows_.get();
  std::unique_lock lock(open.mutex);
  if (auto window = open.windows[id].lock()) return window;
  lock.unlock();
  auto window = std::make_shared<const Window>(pack_window(id, {}));
  if (window->get_unit_count() != get_window_counts(id).unit_count)
    throw_damaged_index(source.dataset);
  lock.lock();
  if (open.windows.size() > 4 * std::size_t{geometry.lane_count})
    std::erase_if(open.windows, [](const auto& entry) { return entry.second.expired(); });
  open.windows[id] = window;
  return window;
}

}  // namespace tokenmill
