#include "loader/version1/sampler.h"

#include <algorithm>

#include "base/names.h"
#include "loader/sampling/permutation.h"
#include "loader/version1/packer.h"

namespace tokenmill {
namespace {

// Mixes the samples of several sources. A draw is one use of a sample in an epoch. Before
// shuffling, the draws of each source have consecutive indices.
class Version1Sampler final : public Sampler {
 public:
  Version1Sampler(std::span<const Source> sources, const LoaderOptions& options,
                  const DrawBudget& budget)
      : sources(sources), options(options) {
    const std::uint32_t max_length = options.max_tokens.value_or(INT32_MAX) /
                                     options.pad_to_multiple_of * options.pad_to_multiple_of;
    std::vector<std::uint64_t> sizes;
    for (const Source& source : sources)
      sizes.push_back(
          packers.emplace_back(make_packer(source, options.length.value_or(max_length)))->size());
    for (const std::uint64_t draw_count : count_source_draws(sizes, budget))
      draw_starts.push_back(draw_starts.back() + draw_count);
  }

  [[nodiscard]] std::shared_ptr<const EpochOrder> create_order(std::uint64_t epoch) const override;

  void write_identity(JsonWriter& out) const override {
    out.member("packing", get_enum_name(sources[0].packing, kPackingNames));
    out.member("length", options.length);
    out.member("max_tokens", options.max_tokens);
    out.member("pad_to_multiple_of", options.max_tokens ? options.pad_to_multiple_of : 1);
    out.member("overlong", get_enum_name(sources[0].overlong, kOverlongPolicyNames));
    out.member("draws", draw_starts);
  }

  std::span<const Source> sources;
  const LoaderOptions& options;
  std::vector<std::unique_ptr<Packer>> packers;
  // The first draw index of each source, followed by the total draw count.
  std::vector<std::uint64_t> draw_starts{0};
};

// The order of one epoch of a Version1Sampler. Only kBucket needs memory per sample.
class Version1Order final : public EpochOrder {
 public:
  Version1Order(const Version1Sampler& sampler, std::uint64_t epoch)
      : sampler_(sampler),
        options_(sampler.options),
        shuffle_key_(mix_seed(mix_seed(0, options_.seed), epoch)) {
    if (options_.packing == Packing::kBucket) build_buckets();
  }

  [[nodiscard]] std::uint64_t size() const override {
    return options_.packing == Packing::kBucket ? batch_starts_.size() - 1
                                                : sampler_.draw_starts.back();
  }
  void select_samples(std::uint64_t begin, std::uint64_t end, Selection& out) const override;

  void fill_report(EpochReport& report) const override {
    for (std::size_t index = 0; index < sampler_.sources.size(); ++index) {
      const Packer& packer = *sampler_.packers[index];
      report.sources.push_back(
          {.name = sampler_.sources[index].name,
           .sample_count = packer.size(),
           .drawn_count = sampler_.draw_starts[index + 1] - sampler_.draw_starts[index],
           .cut_token_count = packer.removed.token_count,
           .dropped_row_count = packer.removed.row_count});
    }
  }

 private:
  void append_sample(std::uint64_t draw, Selection& out) const;
  void resolve_segments(Selection& out) const;
  void build_buckets();

  const Version1Sampler& sampler_;
  const LoaderOptions& options_;
  // `mix_seed(shuffle_key_, n)` is the key of a permutation: n is 0 for the draws, 1 for the
  // batches, and 2 + source index for the samples of an incomplete pass.
  std::uint64_t shuffle_key_;
  // For kBucket: the draws grouped by batch, and the index at which each batch starts, followed by
  // the total draw count.
  std::vector<std::uint64_t> bucketed_draws_;
  std::vector<std::uint64_t> batch_starts_{0};
};

std::shared_ptr<const EpochOrder> Version1Sampler::create_order(std::uint64_t epoch) const {
  return std::make_shared<Version1Order>(*this, epoch);
}

void Version1Order::select_samples(std::uint64_t begin, std::uint64_t end, Selection& out) const {
  out.clear();
  for (std::uint64_t position = begin; position < end; ++position) {
    if (options_.packing != Packing::kBucket) {
      append_sample(position, out);
      continue;
    }
    const std::uint64_t batch_index =
        options_.shuffle ? permute_index(position, size(), mix_seed(shuffle_key_, 1)) : position;
    for (std::uint64_t index = batch_starts_[batch_index]; index < batch_starts_[batch_index + 1];
         ++index)
      append_sample(bucketed_draws_[index], out);
  }
  resolve_segments(out);
}

void Version1Order::append_sample(std::uint64_t draw, Selection& out) const {
  const auto& starts = sampler_.draw_starts;
  if (options_.shuffle) draw = permute_index(draw, starts.back(), mix_seed(shuffle_key_, 0));
  const std::size_t source_index = std::ranges::upper_bound(starts, draw) - starts.begin() - 1;
  const Packer& packer = *sampler_.packers[source_index];
  const std::uint64_t local_draw = draw - starts[source_index];
  std::uint64_t sample_index = local_draw % packer.size();
  // A pass reads each of a source's samples once. If the last pass is incomplete, it selects
  // different samples in each epoch.
  const bool is_in_incomplete_pass =
      local_draw - sample_index + packer.size() > starts[source_index + 1] - starts[source_index];
  if (options_.shuffle && is_in_incomplete_pass)
    sample_index =
        permute_index(sample_index, packer.size(), mix_seed(shuffle_key_, 2 + source_index));

  out.samples.push_back({.dataset_index = sampler_.sources[source_index].dataset_index,
                         .index = sample_index,
                         .source_index = static_cast<std::uint32_t>(source_index)});
}

void Version1Order::resolve_segments(Selection& out) const {
  for (Selection::Sample& sample : out.samples) {
    sample.segment_range.begin = out.segments.size();
    sampler_.packers[sample.source_index]->append_segments(sample.index, out.segments);
    sample.segment_range.end = out.segments.size();
    for (const Segment& segment : out.get_segments(sample)) sample.token_count += segment.size;
  }
}

// Divides the draws into pools of kPoolSize, sorts each pool by sample length, and splits it into
// batches. A larger pool reduces padding, but makes the order less random.
void Version1Order::build_buckets() {
  constexpr std::uint64_t kPoolSize = 1U << 16;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> pool;
  Selection drawn;
  for (std::uint64_t pool_start = 0, total = sampler_.draw_starts.back(); pool_start < total;
       pool_start += kPoolSize) {
    pool.clear();
    drawn.clear();
    for (std::uint64_t draw = pool_start; draw < std::min(total, pool_start + kPoolSize); ++draw)
      append_sample(draw, drawn);
    resolve_segments(drawn);
    for (const auto& sample : drawn.samples)
      pool.emplace_back(round_up_to_multiple(sample.token_count, options_.pad_to_multiple_of),
                        pool_start + pool.size());
    check_cancelled();
    std::ranges::sort(pool);
    for (const auto& [width, draw] : pool) {
      if ((bucketed_draws_.size() - batch_starts_.back() + 1) * width > *options_.max_tokens)
        batch_starts_.push_back(bucketed_draws_.size());
      bucketed_draws_.push_back(draw);
    }
    batch_starts_.push_back(bucketed_draws_.size());
  }
}

}  // namespace

std::unique_ptr<Sampler> create_version1_sampler(std::span<const Source> sources,
                                                 const LoaderOptions& options,
                                                 const DrawBudget& budget) {
  return std::make_unique<Version1Sampler>(sources, options, budget);
}

}  // namespace tokenmill
