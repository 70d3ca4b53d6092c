#include "loader/sampling/lane.h"

#include <algorithm>

#include "loader/option_checks.h"
#include "loader/sampling/permutation.h"

namespace tokenmill {

Lane::Lane(const SourcePacker& packer, std::uint64_t pass, std::uint32_t lane_index,
           LaneCursor cursor)
    : packer_(&packer),
      pass_(pass),
      lane_index_(lane_index),
      seed_(packer.get_lane_seed(pass, lane_index)),
      cursor_(std::move(cursor)) {
  const std::uint64_t round_count = packer.get_round_count();
  const auto require_in_range = [&](bool is_in_range) {
    require_option(is_in_range, "the state's cursor for the source {} is past the end of the data",
                   quote(packer.source.name));
  };
  if (is_concat()) {
    window_size_ = packer.geometry.block_size * packer.geometry.blocks_per_window;
    short_window_index_ = seed_ ? Random(*seed_).next_below(round_count) : round_count - 1;
    shortfall_ =
        window_size_ - packer.get_window_counts(get_window_id(short_window_index_)).unit_count;
    first_unit_ = cursor_.offset;
    end_unit_ = get_window_start(round_count);
  } else {
    require_in_range(cursor_.offset < round_count ||
                     (cursor_.offset == round_count && cursor_.uses.empty()));
    index_windows();
  }
  require_in_range(first_unit_ <= end_unit_ && (is_concat() || cursor_.uses.empty() ||
                                                first_unit_ <= counts_before_[1].unit_count));
  if (packer.source.packing == Packing::kBucket)
    skipped_batch_count_ = count_before(first_unit_).batch_count;
}

void Lane::index_windows() {
  earlier_uses_ = cursor_.uses;
  if (!earlier_uses_.empty() && earlier_uses_.back().limits == packer_->limits) {
    first_unit_ = earlier_uses_.back().sample_count;
    earlier_uses_.pop_back();
  }
  counts_before_.emplace_back();
  if (!earlier_uses_.empty()) {
    repacked_window_ = std::make_shared<const Window>(
        packer_->pack_window(get_window_id(cursor_.offset), earlier_uses_));
    counts_before_.push_back(WindowCounts::count(*repacked_window_));
  }
  for (std::uint64_t index = cursor_.offset + counts_before_.size() - 1;
       index < packer_->get_round_count(); ++index) {
    WindowCounts counts = counts_before_.back();
    counts_before_.push_back(counts += packer_->get_window_counts(get_window_id(index)));
  }
  end_unit_ = counts_before_.back().unit_count;
}

WindowId Lane::get_window_id(std::uint64_t window_index) const {
  const std::uint64_t round_count = packer_->get_round_count();
  std::uint64_t round = window_index;
  if (!is_concat()) {
    if (seed_) round = permute_index(window_index, round_count, *seed_);
  } else if (window_index >= short_window_index_) {
    // The short window is the last round's, and the other rounds keep their order.
    round = window_index == short_window_index_ ? round_count - 1 : window_index - 1;
  }
  return {pass_, lane_index_, round};
}

std::uint64_t Lane::get_window_start(std::uint64_t window_index) const {
  if (!is_concat()) return counts_before_[window_index - cursor_.offset].unit_count;
  return (window_index * window_size_) - (window_index > short_window_index_ ? shortfall_ : 0);
}

std::uint64_t Lane::find_window(std::uint64_t unit) const {
  if (is_concat())
    return (unit + (unit >= get_window_start(short_window_index_ + 1) ? shortfall_ : 0)) /
           window_size_;
  const auto next = std::ranges::upper_bound(counts_before_, unit, {}, &WindowCounts::unit_count);
  return cursor_.offset + (next - counts_before_.begin()) - 1;
}

Lane::Location Lane::locate(std::uint64_t unit) const {
  unit += first_unit_;
  const std::uint64_t window_index = find_window(unit);
  return {.window_id = get_window_id(window_index),
          .unit_in_window = unit - get_window_start(window_index),
          .remaining_count = get_window_start(window_index + 1) - unit};
}

std::shared_ptr<const Window> Lane::get_window(const WindowId& id) const {
  return repacked_window_ && id == get_window_id(cursor_.offset) ? repacked_window_
                                                                 : packer_->get_window(id);
}

LaneCursor Lane::get_cursor_after(std::uint64_t unit_count) const {
  if (unit_count == 0) return cursor_;
  const std::uint64_t unit = first_unit_ + unit_count;
  if (is_concat()) return {unit};
  LaneCursor cursor{find_window(unit)};
  if (cursor.offset == cursor_.offset) cursor.uses = earlier_uses_;
  if (const std::uint64_t sample_count = unit - get_window_start(cursor.offset); sample_count > 0)
    cursor.uses.push_back({packer_->limits, sample_count});
  return cursor;
}

WindowCounts Lane::count_before(std::uint64_t unit) const {
  if (is_concat()) return {.unit_count = unit, .token_count = unit};
  const std::uint64_t window_index = find_window(unit);
  WindowCounts counts = counts_before_[window_index - cursor_.offset];
  const std::uint64_t unit_count = unit - counts.unit_count;
  if (unit_count == 0) return counts;
  const auto window = get_window(get_window_id(window_index));
  const auto& ends = window->get_batch_ends();
  return counts +=
         {unit_count, window->count_tokens(unit_count),
          static_cast<std::uint64_t>(std::ranges::upper_bound(ends, unit_count) - ends.begin())};
}

WindowCounts Lane::count_prefix(std::uint64_t unit_count) const {
  if (unit_count == 0) return {};
  const WindowCounts start = count_before(first_unit_);
  const WindowCounts end = count_before(first_unit_ + unit_count);
  return {unit_count, end.token_count - start.token_count, end.batch_count - start.batch_count};
}

std::uint64_t Lane::find_batch_end(std::uint64_t batch_index) const {
  batch_index += skipped_batch_count_;
  const auto counts =
      std::ranges::upper_bound(counts_before_, batch_index, {}, &WindowCounts::batch_count) - 1;
  const auto window = get_window(get_window_id(cursor_.offset + (counts - counts_before_.begin())));
  return counts->unit_count + window->get_batch_ends()[batch_index - counts->batch_count] -
         first_unit_;
}

}  // namespace tokenmill
