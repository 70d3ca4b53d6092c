#include "loader/sampling/mixture_order.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "loader/option_checks.h"

namespace tokenmill {
namespace {

std::vector<std::uint64_t> list_sample_counts(const StagePlan& stage) {
  std::vector<std::uint64_t> sample_counts;
  sample_counts.reserve(stage.packers.size());
  for (const auto& packer : stage.packers) sample_counts.push_back(packer->get_sample_count());
  return sample_counts;
}

}  // namespace

// Reads one source of one stage, and keeps the pass and the windows that it last used.
class SourceReader {
 public:
  // A range of a lane's units that lies in one window.
  struct OpenRange {
    IndexRange units;
    Lane::Location location;
    std::shared_ptr<const Window> window;
  };

  // Calls `visit(span, lane, open_range, units_in_window)` for each window that a draw reads.
  void read(const SourceStream& stream, std::uint64_t time, std::uint32_t draw_lane,
            std::uint64_t lane_draw, const auto& visit) {
    if (stream_ != &stream || !span_.contains(time)) {
      span_ = stream.find_span(time);
      stream_ = &stream;
      open_ranges_.assign(span_.pass->lanes.size(), {});
    }
    stream.for_each_unit_range(
        span_, time, draw_lane, lane_draw, [&](std::uint32_t lane_index, IndexRange units) {
          const Lane& lane = span_.pass->lanes[lane_index];
          OpenRange& open = open_ranges_[lane_index];
          while (!units.empty()) {
            if (units.begin < open.units.begin || units.begin >= open.units.end) {
              const Lane::Location location = lane.locate(units.begin);
              const bool is_same_window =
                  open.window && open.location.window_id == location.window_id;
              open = {{units.begin, units.begin + location.remaining_count},
                      location,
                      is_same_window ? open.window : nullptr};
            }
            const std::size_t begin = open.location.unit_in_window + units.begin - open.units.begin;
            const std::size_t size = std::min(units.end, open.units.end) - units.begin;
            visit(span_, lane, open, IndexRange{begin, begin + size});
            units.begin += size;
          }
        });
  }

 private:
  const SourceStream* stream_ = nullptr;
  PassSpan span_;
  std::vector<OpenRange> open_ranges_;
};

struct MixtureOrder::Scratch {
  std::vector<SourceReader> readers;
};

// One sample of the epoch.
struct MixtureOrder::SourceDraw {
  void read(Scratch& scratch, const auto& visit) const {
    scratch.readers.resize(stage.streams.size());
    scratch.readers[source_index].read(stage.streams[source_index], time, lane, lane_draw, visit);
  }

  const Stage& stage;
  std::uint32_t source_index;
  std::uint64_t time;
  std::uint32_t lane;
  std::uint64_t lane_draw;
  // Identifies the sample in its epoch.
  std::uint64_t sample_index;
};

std::uint64_t MixtureOrder::Stage::get_time(std::uint32_t source_index,
                                            std::uint64_t position) const {
  const SourceStream& stream = streams[source_index];
  position = std::clamp(position, positions.begin, positions.end) - positions.begin;
  if (!stream.has_one_lane()) return position;
  const std::uint64_t draw_count = schedule->count_draws(source_index, position);
  if (stream.get_packer().source.packing != Packing::kBucket) return draw_count;
  // The source's last batch ends at its draw count.
  return std::min(stream.count_draws_in_batches(draw_count), draw_counts[source_index]);
}

MixtureOrder::MixtureOrder(std::shared_ptr<const PlanOrigin> origin) : origin_(std::move(origin)) {
  const MixturePlan& plan = get_plan();
  for (const SourceShuffle& shuffle : plan.shuffles)
    lane_count_ = std::lcm(lane_count_, shuffle.geometry.lane_count);
  if (plan.has_stages()) {
    add_budgeted_stages();
  } else {
    add_stage(plan.stages[0], origin_->cursors, count_epoch_draws());
  }
}

MixtureOrder::~MixtureOrder() = default;

std::vector<std::uint64_t> MixtureOrder::count_epoch_draws() const {
  const MixturePlan& plan = get_plan();
  const StagePlan& stage = plan.stages[0];
  const std::vector<std::uint64_t> sizes = list_sample_counts(stage);
  DrawBudget budget = plan.get_epoch_budget();
  if (budget.sample_count) {
    const std::vector<std::uint64_t> epoch_counts = count_source_draws(sizes, budget);
    for (std::size_t index = 0; index < sizes.size(); ++index)
      require_option(
          plan.repeat || epoch_counts[index] <= sizes[index],
          "{}: the epoch would draw {} of its {} samples; draw fewer, or set `repeat=True`",
          plan.sources[index].dataset.get_directory(), epoch_counts[index], sizes[index]);
    *budget.sample_count -= std::min(*budget.sample_count, origin_->progress.sample_count);
    return count_source_draws(sizes, budget);
  }
  // After a change of plan, each source has what this epoch has left of one pass.
  std::vector<std::uint64_t> remaining_sizes = sizes;
  for (std::uint32_t index = 0; index < origin_->epoch_start_passes.size(); ++index) {
    const auto& start_passes = origin_->epoch_start_passes[index];
    if (!start_passes) continue;
    const Cursor& cursor = origin_->cursors[index];
    const double used_fraction =
        static_cast<double>(cursor.pass) - *start_passes +
        SourceStream(*stage.packers[index], cursor, nullptr, index).get_start_fraction();
    remaining_sizes[index] = static_cast<std::uint64_t>(
        std::round(std::clamp(1 - used_fraction, 0.0, 2.0) * static_cast<double>(sizes[index])));
  }
  return count_source_draws(remaining_sizes, budget);
}

// Each stage ends where it would in an unbroken run of this plan, rounded up to a whole step.
void MixtureOrder::add_budgeted_stages() {
  const MixturePlan& plan = get_plan();
  std::uint64_t stage_start = 0;
  std::uint64_t token_count = origin_->progress.token_count;
  for (const StagePlan& stage : plan.stages) {
    const std::uint64_t step_sample_count =
        std::uint64_t{stage.batch_size} * plan.options.world_size;
    const std::uint64_t step_token_count = step_sample_count * *stage.length;
    const std::uint64_t stage_end = stage_start + *stage.token_budget;
    std::uint64_t step_count = divide_rounding_up(*stage.token_budget, step_token_count);
    const std::uint64_t full_token_count = step_count * step_token_count;
    if (token_count > stage_start) {
      step_count =
          divide_rounding_up(stage_end - std::min(stage_end, token_count), step_token_count);
      if (step_count > 0) token_count = 0;  // The later stages are whole.
    }
    stage_start += full_token_count;
    add_stage(stage, stages_.empty() ? origin_->cursors : get_cursors(get_end_position()),
              count_source_draws(list_sample_counts(stage),
                                 {stage.weights, step_count * step_sample_count}));
  }
}

void MixtureOrder::add_stage(const StagePlan& plan, std::vector<Cursor> cursors,
                             std::vector<std::uint64_t> draw_counts) {
  const LoaderOptions& options = get_plan().options;
  const std::uint64_t first_position =
      stages_.empty() ? origin_->progress.position_count : get_end_position();
  std::vector<std::uint64_t> position_counts = draw_counts;
  for (std::uint32_t index = 0; get_plan().is_bucketed() && index < cursors.size(); ++index) {
    if (draw_counts[index] == 0) continue;
    const SourceStream stream(*plan.packers[index], cursors[index], nullptr, index);
    position_counts[index] = stream.count_consumed(draw_counts[index] - 1).batch_count + 1;
  }
  Stage stage{
      .plan = &plan,
      .draw_counts = std::move(draw_counts),
      .schedule = std::make_shared<Schedule>(
          position_counts, Schedule::Options{.lane_count = lane_count_,
                                             .first_position = first_position,
                                             .seed = mix_seed(options.seed, ~first_position),
                                             .epoch = origin_->epoch,
                                             .interleaves = options.shuffle})};
  stage.positions = {first_position, first_position + stage.schedule->size()};
  for (std::uint32_t index = 0; index < cursors.size(); ++index) {
    check_cancelled();
    stage.streams.emplace_back(*plan.packers[index], std::move(cursors[index]), stage.schedule,
                               index);
  }
  stages_.push_back(std::move(stage));
}

const MixtureOrder::Stage& MixtureOrder::find_stage(std::uint64_t position) const {
  return *std::ranges::partition_point(stages_.begin(), stages_.end() - 1, [&](const Stage& stage) {
    return stage.positions.end <= position;
  });
}

void MixtureOrder::for_each_draw(PositionRange positions, const auto& visit) const {
  const bool is_bucketed = get_plan().is_bucketed();
  for (std::uint64_t position = positions.begin; position < positions.end;
       position += positions.stride) {
    const Stage& stage = find_stage(position);
    const std::uint64_t stage_position = position - stage.positions.begin;
    auto [source_index, lane, lane_draw] = stage.schedule->get_draw(stage_position);
    if (is_bucketed) {
      const std::uint64_t end = stage.get_time(source_index, position + 1);
      for (std::uint64_t time = stage.get_time(source_index, position); time < end; ++time)
        visit(SourceDraw{stage, source_index, time, 0, time, mix_seed(position, time)});
      continue;
    }
    const SourceStream& stream = stage.streams[source_index];
    if (const std::uint32_t count = stream.get_packer().geometry.lane_count; count != lane_count_) {
      lane %= count;
      lane_draw = stage.schedule->count_draws(source_index, stage_position, lane, count);
    }
    visit(SourceDraw{stage, source_index, stream.has_one_lane() ? lane_draw : stage_position, lane,
                     lane_draw, position});
  }
}

void MixtureOrder::select_samples(PositionRange positions, Selection& out) const {
  out.clear();
  const auto scratch = scratch_pool_.acquire();
  for_each_draw(positions, [&](const SourceDraw& draw) {
    const std::size_t first_segment = out.segments.size();
    draw.read(*scratch, [&](const PassSpan&, const Lane& lane, SourceReader::OpenRange& open,
                            IndexRange units) {
      if (!open.window) open.window = lane.get_window(open.location.window_id);
      open.window->append_segments(units, out.segments.size() > first_segment, out.segments);
    });
    const Source& source = get_plan().sources[draw.source_index];
    Selection::Sample& sample = out.samples.emplace_back(
        source.dataset_index, draw.sample_index, IndexRange{first_segment, out.segments.size()}, 0,
        draw.source_index, source.suffix_size);
    for (const Segment& segment : out.get_segments(sample)) sample.token_count += segment.size;
  });
}

void MixtureOrder::for_each_window(PositionRange positions,
                                   const std::function<void(const WindowRead&)>& visit) const {
  const auto scratch = scratch_pool_.acquire();
  for_each_draw(positions, [&](const SourceDraw& draw) {
    draw.read(*scratch, [&](const PassSpan& span, const Lane&, const SourceReader::OpenRange& open,
                            IndexRange) {
      const auto& packer = draw.stage.plan->packers[draw.source_index];
      const std::uint64_t lane_count = span.pass->lanes.size();
      const std::uint64_t round_sample_count =
          packer->get_sample_count() / packer->get_round_count();
      const std::uint64_t drain_sample_count =
          span.first_draw + span.pass->sample_count - span.first_drain_draw;
      // A drain is short if it has a few samples of each lane, or a small part of each window.
      visit({packer, draw.source_index, open.location.window_id,
             lane_count > 1 && draw.time >= span.drain_time &&
                 drain_sample_count <= std::max(4 * lane_count, round_sample_count / 4)});
    });
  });
}

std::vector<Cursor> MixtureOrder::get_cursors(std::uint64_t position) const {
  const Stage& stage = find_stage(position);
  std::vector<Cursor> cursors;
  cursors.reserve(stage.streams.size());
  for (std::uint32_t index = 0; index < stage.streams.size(); ++index)
    cursors.push_back(stage.streams[index].get_cursor(stage.get_time(index, position)));
  return cursors;
}

EpochProgress MixtureOrder::get_progress(std::uint64_t step_count, std::uint64_t position) const {
  EpochProgress progress = origin_->progress;
  progress.step_count = step_count;
  progress.position_count = position;
  for (const Stage& stage : stages_) {
    std::uint64_t sample_count = 0;
    for (std::uint32_t index = 0; index < stage.streams.size(); ++index)
      sample_count += stage.streams[index].count_draws(stage.get_time(index, position));
    progress.sample_count += sample_count;
    progress.token_count += sample_count * stage.plan->length.value_or(0);
  }
  return progress;
}

double MixtureOrder::get_epoch_start_passes(std::size_t source_index) const {
  if (source_index < origin_->epoch_start_passes.size()) {
    if (const auto& passes = origin_->epoch_start_passes[source_index]) return *passes;
  }
  return static_cast<double>(origin_->cursors[source_index].pass) +
         stages_[0].streams[source_index].get_start_fraction();
}

PlanOrigin MixtureOrder::get_next_origin(std::uint64_t step_count) const {
  return {.plan = origin_->plan,
          .epoch = origin_->epoch + 1,
          .cursors = get_cursors(get_end_position()),
          .previous_epoch = get_progress(step_count, get_end_position()),
          .removed_sources = origin_->removed_sources};
}

PlanOrigin advance_to_epoch(PlanOrigin origin, std::uint64_t epoch) {
  while (origin.epoch < epoch) {
    const MixtureOrder order(std::make_shared<PlanOrigin>(origin));
    const std::uint64_t epoch_count = epoch - origin.epoch;
    const MixtureOrder::Stage& stage = order.get_stages()[0];
    const std::uint64_t sample_count = order.get_progress(0, order.get_end_position()).sample_count;
    require_option(__uint128_t{epoch_count} * sample_count <= INT64_MAX,
                   "epoch is too large: {} epochs of this data have 2^63 samples or more; count "
                   "epochs from 0",
                   epoch);
    if (origin.plan->has_stages()) {
      origin.cursors = order.get_cursors(order.get_end_position());
      ++origin.epoch;
    } else {
      for (const auto& [cursor, stream, draw_count] :
           std::views::zip(origin.cursors, stage.streams, stage.draw_counts))
        cursor = stream.get_cursor(epoch_count *
                                   (stream.has_one_lane() ? draw_count : stage.positions.size()));
      origin.epoch = epoch;
    }
    origin.previous_epoch = {};
  }
  return origin;
}

}  // namespace tokenmill
