#include <algorithm>

#include "loader/loader_contents.h"

namespace tokenmill {
namespace {

double get_pass_count(const EpochReport::Source& source) {
  return source.pass_count.value_or(static_cast<double>(source.drawn_count) /
                                    static_cast<double>(source.sample_count));
}

void write_sources(std::span<const EpochReport::Source> sources, bool by_name, JsonWriter& out) {
  const auto write_each = [&] {
    for (const EpochReport::Source& source : sources) {
      if (by_name) out.key(source.name);
      out.object([&] {
        out.member("name", source.name);
        out.member("samples", source.sample_count);
        out.member("drawn", source.drawn_count);
        if (source.token_count) out.member("tokens", source.token_count);
        out.member("passes", get_pass_count(source));
        out.member("cut_tokens", source.cut_token_count);
        out.member("dropped_rows", source.dropped_row_count);
      });
    }
  };
  if (by_name) return out.key("sources").object(write_each);
  out.key("sources").array(write_each);
}

// Computes a stage's counts from the cursors at its two ends, so the time does not depend on its
// budget.
EpochReport::Stage report_stage(const MixtureOrder::Stage& stage, const StepRange& range) {
  EpochReport::Stage report{.first_step = range.first_step,
                            .step_count = range.get_end_step() - range.first_step,
                            .length = range.length};
  for (std::uint32_t index = 0; index < stage.streams.size(); ++index) {
    const SourceStream& stream = stage.streams[index];
    const SourcePacker& packer = stream.get_packer();
    const std::uint64_t begin = stage.get_time(index, range.positions.begin);
    const std::uint64_t token_count =
        stream.count_consumed(stage.get_time(index, range.positions.end)).token_count -
        stream.count_consumed(begin).token_count;
    report.token_count += token_count;
    report.sources.push_back({.name = packer.source.name,
                              .sample_count = packer.get_sample_count(),
                              .drawn_count = stage.draw_counts[index] - stream.count_draws(begin),
                              .cut_token_count = packer.get_removed_counts().token_count,
                              .dropped_row_count = packer.get_removed_counts().row_count,
                              .token_count = token_count});
  }
  return report;
}

void add_stages(const EpochView::Contents& view, EpochReport& report) {
  for (std::size_t index = 0; index < view.step_ranges.size(); ++index)
    report.stages.push_back(
        report_stage(view.mixture_order->get_stages()[index], view.step_ranges[index]));
  report.sources = report.stages[0].sources;
  for (const EpochReport::Stage& stage : std::span(report.stages).subspan(1)) {
    for (std::size_t index = 0; index < report.sources.size(); ++index) {
      EpochReport::Source& total = report.sources[index];
      total.pass_count = get_pass_count(total) + get_pass_count(stage.sources[index]);
      total.drawn_count += stage.sources[index].drawn_count;
      *total.token_count += *stage.sources[index].token_count;
    }
  }
}

// Adds the totals of steps whose batches all have the same size, or no padding.
void add_computed_totals(const EpochView::Contents& view, EpochReport& report) {
  for (std::size_t index = 0; index < report.stages.size(); ++index) {
    const EpochReport::Stage& stage = report.stages[index];
    const StepRange& range = view.step_ranges[index];
    const std::uint64_t row_count = view.loader->collator.has_full_batches()
                                        ? stage.step_count * range.get_step_size()
                                        : range.positions.size();
    report.sample_count += range.positions.size();
    report.token_count += stage.token_count;
    if (!view.loader->options.padding_free)
      report.padding_count += (row_count * *range.length) - stage.token_count;
  }
}

// Adds the totals by selecting the samples of every step.
void add_measured_totals(const EpochView::Contents& view, EpochReport& report) {
  Selection selection;
  for (std::size_t step_index = report.first_step; step_index < view.size(); ++step_index) {
    check_cancelled_periodically(step_index);
    const StepRange& range = view.find_step_range(step_index);
    for (std::uint32_t rank = 0; rank < range.world_size; ++rank) {
      view.select_samples(view.get_rank_positions(step_index, rank), selection);
      const PaddingStatistics statistics = view.loader->collator.compute_padding_statistics(
          selection, {.length = range.length, .batch_size = range.batch_size});
      report.sample_count += selection.samples.size();
      report.token_count += statistics.token_count;
      report.padding_count += statistics.padded_token_count - statistics.token_count;
    }
  }
}

}  // namespace

EpochReport EpochView::Contents::compute_report() const {
  const LoaderOptions& options = loader->options;
  EpochReport report{.first_step = step_ranges[0].first_step,
                     .step_count = size() - step_ranges[0].first_step,
                     .has_named_sources = loader->has_named_datasets};
  if (mixture_order) {
    add_stages(*this, report);
  } else {
    version1_order->fill_report(report);
  }
  const bool has_known_padding =
      options.padding_free ? options.pad_to_multiple_of == 1 : step_ranges[0].length.has_value();
  if (mixture_order && options.packing != Packing::kBucket && loader->inputs[0].array_index &&
      has_known_padding) {
    add_computed_totals(*this, report);
  } else {
    add_measured_totals(*this, report);
  }
  Selection leftover;
  select_samples({get_position(size()), get_end_position()}, leftover);
  report.leftover_sample_count = leftover.samples.size();
  report.leftover_token_count =
      loader->collator.compute_padding_statistics(leftover, {}).token_count;
  return report;
}

void EpochReport::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("first_step", first_step);
    out.member("steps", step_count);
    out.member("samples", sample_count);
    out.member("tokens", token_count);
    out.member("padding", padding_count);
    out.member("left_over_samples", leftover_sample_count);
    out.member("left_over_tokens", leftover_token_count);
    for (const auto& [key, counts] : field_counts) out.member(key, counts);
    write_sources(sources, has_named_sources, out);
    if (stages.empty()) return;
    out.key("stages").array([&] {
      for (const Stage& stage : stages) {
        out.object([&] {
          out.member("first_step", stage.first_step);
          out.member("steps", stage.step_count);
          out.member("tokens", stage.token_count);
          out.member("length", stage.length);
          write_sources(stage.sources, has_named_sources, out);
        });
      }
    });
  });
}

}  // namespace tokenmill
