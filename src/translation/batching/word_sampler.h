#pragma once

#include "loader/field_batching.h"
#include "translation/batching/round_robin_sampler.h"
#include "translation/batching/word_collator.h"
#include "translation/field/word_row_reader.h"

namespace tokenmill::translation {

/// Samples and batches a words field as OpenNMT does. A sample's index is its position in the
/// RoundRobinSampler's sequence (its draw index). That index also seeds the sample's transforms, so
/// any batch can be rebuilt at any time.
class WordSampler final : public FieldSampler {
 public:
  /// `dataset` must outlive this object. Throws UsageError.
  WordSampler(const Dataset& dataset, const StoredField& field, const LoaderOptions& options,
              const WordBatchOptions& word_options);

  [[nodiscard]] std::shared_ptr<const EpochOrder> create_order(std::uint64_t epoch) const override;
  void write_identity(JsonWriter& out) const override;

  [[nodiscard]] bool is_training() const override { return is_training_; }
  [[nodiscard]] SpecDict get_spec() const override;
  void collate(const Selection& selection, BatchWriter& out) const override;
  [[nodiscard]] PaddingStatistics compute_padding_statistics(
      const Selection& selection) const override;

 private:
  friend class WordOrder;
  struct Scratch {
    Example example;
    TransformChains::TransformCounters transform_counters;
    std::vector<ArrayBatch> arrays;
  };

  /// Reads a row into `scratch.example`, and applies `pending_transforms_`. Returns false if a
  /// transform drops the example.
  bool apply_transforms(std::uint64_t draw_index, std::size_t source_index, std::uint64_t row_index,
                        Scratch& scratch) const;
  /// Returns nullopt for an example that is filtered out.
  std::optional<WordCollator::Lengths> compute_lengths(std::uint64_t draw_index,
                                                       const RoundRobinSampler::Draw& draw,
                                                       Scratch& scratch) const;
  /// Returns the transformed rows of `selection`, which may be views into `scratch`.
  std::vector<WordRow> get_rows(const Selection& selection, Scratch& scratch) const;

  LoaderOptions options_;
  WordBatchOptions word_options_;
  bool is_training_;
  // The batch size, in tokens or in examples according to `batch_type`.
  std::uint64_t batch_budget_;
  WordRowReader reader_;
  // The transforms that `prepare` left for the loader: the first random one, and all after it.
  TransformChains pending_transforms_;
  WordCollator collator_;
  RoundRobinSampler round_robin_;
};

/// Plans the batches of an epoch, using all cores. The result stores four bytes per example.
std::shared_ptr<const EpochOrder> make_word_order(const WordSampler& sampler, std::uint64_t epoch);

}  // namespace tokenmill::translation
