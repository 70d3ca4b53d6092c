#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "translation/batching/word_sampler.h"

namespace tokenmill::translation {
namespace {

// A draw is one element of the sequence of rows that RoundRobinSampler selects from the sources.
struct DrawnExample {
  // The source length and the target length.
  WordCollator::Lengths lengths;
  // Relative to the epoch's first draw.
  std::uint32_t draw_offset;
};

// Splits `examples` into batches by OpenNMT's rule. `budget` limits a batch's padded token count if
// `counts_tokens`, and otherwise its example count. A batch may exceed `budget` to reach a multiple
// of `size_multiple` examples. No example is dropped.
std::vector<IndexRange> split_by_budget(std::span<const DrawnExample> examples, bool counts_tokens,
                                        std::uint64_t budget, std::uint64_t size_multiple) {
  std::vector<IndexRange> ranges;
  std::size_t first = 0;
  std::uint64_t max_length = 0;
  const auto get_width = [&](const DrawnExample& example) -> std::uint64_t {
    return counts_tokens ? std::ranges::max(example.lengths) : 1;
  };
  for (std::size_t end = 1; end <= examples.size(); ++end) {
    max_length = std::max(max_length, get_width(examples[end - 1]));
    const std::uint64_t example_count = end - first;
    if (example_count * max_length < budget) continue;
    // The number of trailing examples that move to the next batch.
    std::uint64_t deferred_count = example_count * max_length > budget ? 1 : 0;
    deferred_count += (example_count - deferred_count) % size_multiple;
    if (deferred_count == example_count) continue;
    ranges.push_back({first, end - deferred_count});
    first = end - deferred_count;
    max_length = 0;
    for (const DrawnExample& example : examples.subspan(first, deferred_count))
      max_length = std::max(max_length, get_width(example));
  }
  if (first < examples.size()) ranges.push_back({first, examples.size()});
  return ranges;
}

// A stable sort by source length, then target length. Uses counting sort if all sentences are
// short, which is nearly always the case.
void sort_by_lengths(std::span<DrawnExample> examples, std::vector<DrawnExample>& sort_buffer) {
  constexpr std::uint32_t kMaxCountingSortLength = 1024;
  std::uint32_t max_length = 0;
  for (const DrawnExample& example : examples)
    max_length = std::max(max_length, std::ranges::max(example.lengths));
  if (max_length >= kMaxCountingSortLength) {
    std::ranges::stable_sort(examples, {}, &DrawnExample::lengths);
    return;
  }
  std::array<std::uint32_t, kMaxCountingSortLength + 1> starts;
  for (const std::size_t side : {1, 0}) {
    sort_buffer.assign(examples.begin(), examples.end());
    std::fill_n(starts.begin(), max_length + 2, 0);
    for (const DrawnExample& example : sort_buffer) ++starts[example.lengths[side] + 1];
    std::partial_sum(starts.begin(), starts.begin() + max_length + 1, starts.begin());
    for (const DrawnExample& example : sort_buffer)
      examples[starts[example.lengths[side]]++] = example;
  }
}

}  // namespace

// The batches of one epoch of a WordSampler.
class WordOrder final : public EpochOrder {
 public:
  WordOrder(const WordSampler& sampler, std::uint64_t epoch)
      : sampler_(sampler), draw_range_(sampler.round_robin_.get_epoch_range(epoch)) {
    constexpr std::uint64_t kMinDrawsPerTask = 8192;
    const std::uint64_t bucket_size = sampler.word_options_.bucket_size;
    const std::uint64_t draws_per_task = round_up_to_multiple(kMinDrawsPerTask, bucket_size);
    const std::size_t thread_count =
        std::min<std::size_t>(resolve_thread_count(0), (draw_range_.size() / draws_per_task) + 1);
    std::vector<Task> tasks(get_ordered_slot_count(thread_count));
    draw_counts_.resize(sampler.reader_.dataset.get_sources().size());
    std::uint64_t next_draw = 0;
    run_ordered(
        thread_count,
        {.produce =
             [&](std::size_t slot) {
               tasks[slot].draw_range = {next_draw,
                                         std::min(next_draw + draws_per_task, draw_range_.size())};
               return std::exchange(next_draw, tasks[slot].draw_range.end) < draw_range_.size();
             },
         .work =
             [&](std::size_t slot, std::size_t) {
               Task& task = tasks[slot];
               task.draw_counts.resize(draw_counts_.size());
               for (std::uint64_t first = task.draw_range.begin; first < task.draw_range.end;
                    first += bucket_size)
                 plan_bucket({first, std::min(first + bucket_size, task.draw_range.end)}, task);
             },
         .consume = [&](std::size_t slot) { merge_task(tasks[slot]); }});
  }

  [[nodiscard]] std::uint64_t size() const override { return batch_starts_.size() - 1; }

  void select_samples(std::uint64_t begin, std::uint64_t end, Selection& out) const override {
    out.clear();
    for (std::size_t index = batch_starts_[begin]; index < batch_starts_[end]; ++index) {
      const std::uint64_t draw_index = draw_range_.begin + draw_offsets_[index];
      out.samples.push_back({0, draw_index, {out.segments.size(), out.segments.size() + 1}});
      out.segments.push_back({sampler_.round_robin_.get_draw(draw_index).row_index.value()});
    }
  }

  void fill_report(EpochReport& report) const override {
    for (const auto& corpus : sampler_.round_robin_.get_corpora())
      report.sources.push_back(
          {.name = sampler_.reader_.dataset.get_sources()[corpus.source_index].name,
           .sample_count = corpus.example_count,
           .drawn_count = draw_counts_[corpus.source_index].total_count,
           .dropped_row_count = draw_counts_[corpus.source_index].filtered_count});
    for (std::size_t counter_index = 0; counter_index < transform_counters_.size(); ++counter_index)
      report.field_counts["transforms"]
                         [sampler_.pending_transforms_.get_counter_names()[counter_index]] =
          transform_counters_[counter_index];
  }

 private:
  struct DrawCounts {
    std::uint64_t total_count = 0;
    std::uint64_t filtered_count = 0;
  };
  struct Task {
    IndexRange draw_range;
    std::vector<std::uint32_t> draw_offsets;
    std::vector<std::uint32_t> batch_sizes;
    std::vector<DrawCounts> draw_counts;
    WordSampler::Scratch scratch;
    std::vector<DrawnExample> examples;
    std::vector<DrawnExample> sort_buffer;
  };

  // Appends the batches of `bucket`, a range of draw offsets, to `task`. With shuffling, the bucket
  // is split into pools of `pool_factor` batches, and each pool is sorted by length before it is
  // split into batches.
  void plan_bucket(IndexRange bucket, Task& task) const {
    const LoaderOptions& options = sampler_.options_;
    const WordBatchOptions& word_options = sampler_.word_options_;
    const bool counts_tokens = word_options.batch_type == WordBatchOptions::Type::kTokens;
    task.examples.clear();
    for (std::uint64_t draw_offset = bucket.begin; draw_offset < bucket.end; ++draw_offset) {
      const RoundRobinSampler::Draw draw =
          sampler_.round_robin_.get_draw(draw_range_.begin + draw_offset);
      const auto lengths =
          sampler_.compute_lengths(draw_range_.begin + draw_offset, draw, task.scratch);
      if (lengths) task.examples.push_back({*lengths, static_cast<std::uint32_t>(draw_offset)});
      ++task.draw_counts[draw.source_index].total_count;
      task.draw_counts[draw.source_index].filtered_count += lengths ? 0 : 1;
    }
    constexpr std::uint64_t kShuffleSeedSalt = 2;
    Random random(mix_seed(mix_seed(mix_seed(kShuffleSeedSalt, options.seed), word_options.offset),
                           draw_range_.begin + bucket.begin));
    if (options.shuffle) random.shuffle(task.examples);
    const std::uint64_t pool_budget =
        options.shuffle ? sampler_.batch_budget_ * word_options.pool_factor : UINT64_MAX;
    for (const IndexRange pool_range :
         split_by_budget(task.examples, counts_tokens, pool_budget, /*size_multiple=*/1)) {
      const std::span pool = std::span(task.examples).subspan(pool_range.begin, pool_range.size());
      if (options.shuffle) sort_by_lengths(pool, task.sort_buffer);
      std::vector<IndexRange> batches = split_by_budget(pool, counts_tokens, sampler_.batch_budget_,
                                                        word_options.batch_size_multiple);
      if (options.shuffle) random.shuffle(batches);
      for (const IndexRange batch : batches) {
        const std::span rows = pool.subspan(batch.begin, batch.size());
        if (options.shuffle) {
          std::ranges::reverse(rows);
        } else {
          std::ranges::stable_sort(rows, std::greater(), &DrawnExample::lengths);
        }
        for (const DrawnExample& example : rows) task.draw_offsets.push_back(example.draw_offset);
        task.batch_sizes.push_back(rows.size());
      }
    }
  }

  void merge_task(Task& task) {
    draw_offsets_.append(task.draw_offsets);
    for (const std::uint32_t size : task.batch_sizes)
      batch_starts_.push_back(batch_starts_.back() + size);
    for (std::size_t source_index = 0; source_index < draw_counts_.size(); ++source_index) {
      draw_counts_[source_index].total_count += task.draw_counts[source_index].total_count;
      draw_counts_[source_index].filtered_count += task.draw_counts[source_index].filtered_count;
    }
    TransformChains::TransformCounters& counters = task.scratch.transform_counters;
    transform_counters_.resize(std::max(transform_counters_.size(), counters.size()));
    std::transform(counters.begin(), counters.end(), transform_counters_.begin(),
                   transform_counters_.begin(), std::plus());
    task.draw_offsets.clear();
    task.batch_sizes.clear();
    task.draw_counts.clear();
    counters.clear();
  }

  const WordSampler& sampler_;
  IndexRange draw_range_;
  // The draw offset of each example, in batch order.
  Buffer<std::uint32_t> draw_offsets_;
  // Each batch's first index in `draw_offsets_`, followed by the example count.
  std::vector<std::uint32_t> batch_starts_{0};
  std::vector<DrawCounts> draw_counts_;
  TransformChains::TransformCounters transform_counters_;
};

std::shared_ptr<const EpochOrder> make_word_order(const WordSampler& sampler, std::uint64_t epoch) {
  return std::make_shared<WordOrder>(sampler, epoch);
}

}  // namespace tokenmill::translation
