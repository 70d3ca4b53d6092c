#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "loader/loader_contents.h"
#include "loader/option_checks.h"
#include "loader/sampling/mixture_state.h"

namespace tokenmill {
namespace {

// Returns the start of `epoch` in a run whose cursors are all 0 at `first_epoch`.
std::shared_ptr<const PlanOrigin> create_origin(std::shared_ptr<const MixturePlan> plan,
                                                std::uint64_t first_epoch, std::uint64_t epoch) {
  std::vector<Cursor> cursors(plan->sources.size());
  return std::make_shared<PlanOrigin>(advance_to_epoch(
      {.plan = std::move(plan), .epoch = first_epoch, .cursors = std::move(cursors)}, epoch));
}

LoaderState get_epoch_start(const EpochView::Contents& view, std::uint64_t epoch) {
  if (!view.mixture_order) {
    if (view.loader->field_sampler || epoch <= view.epoch)
      return {.epoch = epoch, .is_version1 = epoch == view.epoch};
    return {.epoch = epoch, .origin = create_origin(view.loader->plan, view.epoch + 1, epoch)};
  }
  const MixtureOrder& order = *view.mixture_order;
  auto origin = order.get_origin();
  if (epoch < view.epoch) origin = create_origin(origin->plan, 0, epoch);
  if (epoch > view.epoch)
    origin =
        std::make_shared<PlanOrigin>(advance_to_epoch(order.get_next_origin(view.size()), epoch));
  return {epoch, origin->progress.position_count, origin->progress.step_count, origin};
}

// Selects the samples of read `index` of a sequence, and fetches their bytes if they are remote.
ReadAhead::Lease select_and_fetch(const EpochView::Contents& view, std::uint64_t sequence_kind,
                                  IndexRange indices, const auto& get_positions,
                                  PositionRange positions, Selection& out) {
  const auto& read_ahead = view.loader->read_ahead;
  ReadAhead::Lease lease;
  if (read_ahead && view.mixture_order)
    lease = read_ahead->acquire(
        {*view.mixture_order, (2 * view.id) + sequence_kind, indices.end, get_positions},
        indices.begin);
  view.select_samples(positions, out);
  if (lease.needs_segments) read_ahead->fetch_segments(view.mixture_order->get_plan(), out, lease);
  return lease;
}

std::shared_ptr<const Batch> collate_batch(const EpochView::Contents& view, Selection& selection,
                                           BatchContext context) {
  // Keeps the loader, which owns the pool, alive until the batch has been returned to the pool.
  struct BatchOwner {
    std::shared_ptr<const Loader::Contents> loader;
    Pool<Batch>::Lease batch;
  };
  const auto& loader = view.loader;
  const auto owner = std::make_shared<BatchOwner>(BatchOwner{loader, loader->batch_pool.acquire()});
  context.transforms = loader->transforms;
  context.seed = mix_seed(~loader->options.seed, view.epoch);
  loader->collator.collate(selection, context, *owner->batch);
  return {owner, owner->batch.get()};
}

const StepRange& find_range_at(const EpochView::Contents& view, std::uint64_t position) {
  const auto range = std::ranges::partition_point(
      view.step_ranges,
      [&](const StepRange& candidate) { return candidate.positions.end <= position; });
  if (range == view.step_ranges.end() || position < range->positions.begin)
    throw std::out_of_range(fmt::format("no sample at position {}", position));
  return *range;
}

std::string write_state(const EpochView::Contents& view, std::uint64_t step_index,
                        std::uint64_t position, bool continues_plan) {
  JsonWriter out;
  out.object([&] {
    out.member("version", view.mixture_order ? 2 : 1);
    if (view.mixture_order)
      return write_mixture_state(*view.mixture_order, step_index, position, continues_plan, out);
    out.member("epoch", view.epoch);
    out.member("position", position);
    out.key("order").object([&] { view.loader->write_version1_identity(out); });
  });
  return out.take();
}

void check_position(const LoaderState& state, IndexRange positions) {
  require_option(state.position <= positions.end,
                 "the state's position, {}, is past the end of the epoch, {}", state.position,
                 positions.end);
  require_option(state.position >= positions.begin,
                 "the state's position, {}, is before the start of its plan, {}", state.position,
                 positions.begin);
}

}  // namespace

EpochView::Contents::Contents(std::shared_ptr<const Loader::Contents> loader_contents,
                              const LoaderState& start)
    : loader(std::move(loader_contents)), epoch(start.epoch) {
  static std::atomic<std::uint64_t> view_count = 0;
  id = view_count++;
  EpochProgress origin;
  if (loader->field_sampler && epoch == 0) {
    version1_order = loader->first_field_order;
  } else if (loader->field_sampler || start.is_version1) {
    version1_order = loader->get_version1_sampler().create_order(epoch);
  } else {
    mixture_order = std::make_unique<MixtureOrder>(
        start.origin ? start.origin : create_origin(loader->plan, 0, epoch));
    origin = mixture_order->get_origin()->progress;
  }
  check_position(start, {origin.position_count, get_end_position()});
  if (loader->options.stages.empty()) {
    add_step_range(start, origin);
    return;
  }
  start_step = origin.step_count;
  for (const MixtureOrder::Stage& stage : mixture_order->get_stages()) {
    const StepRange& range = step_ranges.emplace_back(
        step_ranges.empty() ? origin.step_count : size(), stage.positions, stage.plan->length,
        stage.plan->batch_size, loader->options.world_size);
    if (start.position >= range.positions.begin)
      start_step = range.first_step +
                   ((std::min(start.position, range.positions.end) - range.positions.begin) /
                    range.get_step_size());
  }
}

// Without stages, the sample order does not depend on the step size. If that has changed since the
// origin, the steps begin at `start`.
void EpochView::Contents::add_step_range(const LoaderState& start, const EpochProgress& origin) {
  const LoaderOptions& options = loader->options;
  StepRange range{origin.step_count,
                  {origin.position_count, get_end_position()},
                  options.length,
                  options.get_batch_size(),
                  options.world_size};
  const std::uint64_t step_size = range.get_step_size();
  const std::uint64_t consumed_count = start.position - origin.position_count;
  const std::uint64_t computed_step =
      origin.step_count + divide_rounding_up(consumed_count, step_size);
  start_step = start.step_index.value_or(computed_step);
  if (consumed_count % step_size != 0 || start_step != computed_step) {
    range.first_step = start_step;
    range.positions.begin = start.position;
  }
  const std::uint64_t remainder_count = range.positions.size() % step_size;
  if (options.remainder == RemainderPolicy::kDrop ||
      (options.remainder == RemainderPolicy::kShare && remainder_count < options.world_size))
    range.positions.end -= remainder_count;
  step_ranges.push_back(range);
}

std::uint64_t EpochView::Contents::get_end_position() const {
  return mixture_order ? mixture_order->get_end_position() : version1_order->size();
}

const StepRange& EpochView::Contents::find_step_range(std::size_t step_index) const {
  if (step_index >= size())
    throw std::out_of_range(fmt::format("no step {} among {}", step_index, size()));
  if (step_index < step_ranges[0].first_step)
    throw std::out_of_range(
        fmt::format("step {} precedes the change of plan or of step size at step {}; read it from "
                    "a loader with "
                    "the earlier options",
                    step_index, step_ranges[0].first_step));
  return *std::ranges::partition_point(
      step_ranges, [&](const StepRange& range) { return range.get_end_step() <= step_index; });
}

std::uint64_t EpochView::Contents::get_position(std::size_t step_index) const {
  if (step_index == size()) return step_ranges.back().positions.end;
  const StepRange& range = find_step_range(step_index);
  return range.positions.begin + ((step_index - range.first_step) * range.get_step_size());
}

PositionRange EpochView::Contents::get_rank_positions(std::size_t step_index,
                                                      std::uint32_t rank) const {
  const std::uint64_t begin = get_position(step_index);
  const std::uint64_t end = get_position(step_index + 1);
  const std::uint64_t world_size = loader->options.world_size;
  if (mixture_order && mixture_order->has_lanes())
    return {begin + ((rank + world_size - (begin % world_size)) % world_size), end, world_size};
  const auto get_rank_start = [&](std::uint64_t rank_index) {
    return begin + ((end - begin) / world_size * rank_index) +
           std::min(rank_index, (end - begin) % world_size);
  };
  return {get_rank_start(rank), get_rank_start(rank + 1)};
}

void EpochView::Contents::select_samples(PositionRange positions, Selection& out) const {
  if (mixture_order) return mixture_order->select_samples(positions, out);
  version1_order->select_samples(positions.begin, positions.end, out);
}

EpochView open_epoch_view(const std::shared_ptr<const Loader::Contents>& loader,
                          LoaderState start) {
  while (true) {
    auto view = std::make_shared<EpochView::Contents>(loader, start);
    if (view->start_step < view->size()) return EpochView(std::move(view));
    check_cancelled();
    start = get_epoch_start(*view, view->epoch + 1);
  }
}

std::uint64_t EpochView::get_epoch() const { return contents_->epoch; }
std::size_t EpochView::size() const { return contents_->size(); }
std::size_t EpochView::get_start_step() const { return contents_->start_step; }
EpochReport EpochView::report() const { return contents_->compute_report(); }

std::shared_ptr<const Batch> EpochView::batch(std::size_t step_index) const {
  const Contents& view = *contents_;
  const StepRange& range = view.find_step_range(step_index);
  const auto get_positions = [&](std::uint64_t index) {
    return view.get_rank_positions(index, view.loader->options.rank);
  };
  Selection selection;
  const auto lease = select_and_fetch(view, /*sequence_kind=*/0, {step_index, size()},
                                      get_positions, get_positions(step_index), selection);
  return collate_batch(view, selection, {.length = range.length, .batch_size = range.batch_size});
}

IndexRange EpochView::get_sample_range(std::size_t step_index) const {
  require_option(contents_->loader->options.packing != Packing::kBucket,
                 "this loader forms batches by token count, and so has no order of single samples; "
                 "iterate over its batches");
  return {contents_->get_position(step_index), contents_->get_position(size())};
}

std::shared_ptr<const Batch> EpochView::build_sample(std::uint64_t position) const {
  const Contents& view = *contents_;
  const IndexRange positions = get_sample_range(view.step_ranges[0].first_step);
  const StepRange& range = find_range_at(view, position);
  const auto get_positions = [](std::uint64_t index) { return PositionRange{index, index + 1}; };
  Selection selection;
  const auto lease = select_and_fetch(view, /*sequence_kind=*/1, {position, positions.end},
                                      get_positions, get_positions(position), selection);
  return collate_batch(view, selection, {.length = range.length, .is_single_sample = true});
}

std::vector<std::vector<SegmentOrigin>> EpochView::get_origins(std::size_t step_index) const {
  const Contents& view = *contents_;
  const Loader::Contents& loader = *view.loader;
  const StepRange& range = view.find_step_range(step_index);
  Selection selection;
  view.select_samples(view.get_rank_positions(step_index, loader.options.rank), selection);
  std::vector<std::vector<SegmentOrigin>> rows(
      loader.collator.count_rows(selection, {.batch_size = range.batch_size}));
  for (std::size_t index = 0; index < selection.samples.size(); ++index) {
    const Selection::Sample& sample = selection.samples[index];
    const DatasetInput& input = loader.inputs[sample.dataset_index];
    const Dataset& dataset = input.dataset;
    for (const Segment& segment : selection.get_segments(sample)) {
      const Origin origin = dataset.origin(segment.row_index);
      const std::string& name =
          loader.plan ? loader.plan->sources[sample.source_index].name
                      : dataset.get_sources()[dataset.find_source_index(segment.row_index)].name;
      const auto add_range = [&](IndexRange id_range) {
        rows[loader.options.padding_free ? 0 : index].emplace_back(
            name, sample.dataset_index, segment.row_index, id_range,
            dataset.get_manifest().inputs.at(origin.input_index).path,
            origin.offset.line_count + 1);
      };
      const auto [start, suffix] = loader.collator.get_id_ranges(sample, segment);
      add_range(start);
      if (!suffix.empty()) add_range(suffix);
    }
  }
  return rows;
}

std::string EpochView::save_state(std::size_t step_count) const {
  const Contents& view = *contents_;
  if (step_count >= size()) return open_epoch(view.epoch + 1).save_state(0);
  return write_state(view, step_count, view.get_position(step_count), /*continues_plan=*/true);
}

std::string EpochView::save_sample_state(std::uint64_t position) const {
  const Contents& view = *contents_;
  if (position >= view.get_position(size())) return save_state(size());
  const StepRange& range = find_range_at(view, position);
  const std::uint64_t step_index =
      range.first_step + ((position - range.positions.begin) / range.get_step_size());
  return write_state(view, step_index, position, /*continues_plan=*/false);
}

EpochView EpochView::open_epoch(std::uint64_t epoch) const {
  return open_epoch_view(contents_->loader, get_epoch_start(*contents_, epoch));
}

}  // namespace tokenmill
