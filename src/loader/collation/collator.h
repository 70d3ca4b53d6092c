#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loader/collation/batch_writer.h"
#include "loader/field_batching.h"
#include "loader/sampling/order.h"
#include "loader/transforms/sample_transform.h"

namespace tokenmill {

/// What may differ between the batches of one Collator.
struct BatchContext {
  std::optional<std::uint32_t> length;
  std::uint32_t batch_size = 1;
  /// Omits the items that describe a whole batch, for a consumer that batches samples itself.
  bool is_single_sample = false;
  std::span<const std::unique_ptr<SampleTransform>> transforms;
  /// With a sample's index, seeds its transforms.
  std::uint64_t seed = 0;
};

/// Converts samples to the arrays of a batch, and provides their spec. Thread-safe.
class Collator {
 public:
  /// All arguments must outlive this object. If `field_sampler` is not null, the batch items that
  /// it writes replace input_ids. Throws UsageError if the datasets' fields differ.
  Collator(std::span<const Dataset> datasets, const LoaderOptions& options,
           const FieldSampler* field_sampler);

  /// Writes the samples of `selection` to `batch`, reusing its memory. Updates the sizes in
  /// `selection` if a transform changes them.
  void collate(Selection& selection, const BatchContext& context, Batch& batch) const;
  [[nodiscard]] PaddingStatistics compute_padding_statistics(const Selection& selection,
                                                             const BatchContext& context) const;
  [[nodiscard]] std::size_t count_rows(const Selection& selection,
                                       const BatchContext& context) const;
  /// Returns true if every batch has `batch_size` rows.
  [[nodiscard]] bool has_full_batches() const;
  /// Returns the range of its row's ids that `segment` starts with, and the suffix that follows it
  /// if the row was truncated.
  [[nodiscard]] std::array<IndexRange, 2> get_id_ranges(const Selection::Sample& sample,
                                                        const Segment& segment) const;

  /// Returns the indices of the dataset's arrays that a batch reads.
  [[nodiscard]] std::vector<std::size_t> list_array_indices(std::size_t dataset_index) const;
  [[nodiscard]] SequenceFraming read_framing(std::size_t dataset_index) const;
  /// Returns the index of the dataset's array that becomes input_ids, or nullopt if there is none.
  [[nodiscard]] std::optional<std::size_t> get_id_array_index(std::size_t dataset_index) const;
  [[nodiscard]] bool has_conversations(std::size_t dataset_index) const {
    return input_field_ && input_field_->loss_mask_indices[dataset_index];
  }
  [[nodiscard]] bool has_other_fields() const {
    return !other_fields_.empty() || !field_collators_.empty();
  }
  [[nodiscard]] const Spec& get_spec() const { return spec_; }

 private:
  // A field as a batch uses it, with its StoredField in each dataset.
  struct FieldBinding {
    [[nodiscard]] bool has_loss_mask() const { return loss_mask_indices[0].has_value(); }

    /// The field's name in a batch.
    std::string name;
    std::vector<const StoredField*> stored_fields;
    ArraySpec array;
    /// The exclusive upper bound of the token ids. Set only if the field contains tokens.
    std::optional<std::uint64_t> id_limit;
    std::int64_t pad_value = 0;
    /// For each dataset in which the field has conversations, the array index of their loss mask.
    std::vector<std::optional<std::size_t>> loss_mask_indices;
    /// Whether the conversations are only prompts.
    bool is_prompt = false;
  };
  struct Shape {
    std::size_t row_count;
    std::size_t width;
    /// The padding before the first sample of a padding-free row.
    std::size_t leading_padding = 0;
  };

  [[nodiscard]] FieldBinding bind_field(const std::string& name, bool is_input = false) const;
  [[nodiscard]] const StoredField& find_input_field(const Dataset& dataset,
                                                    const std::string& name) const;
  void choose_input(const std::string& name);
  [[nodiscard]] std::optional<std::string> find_label_field() const;
  void choose_fields();
  void choose_labels(const std::string& name);
  void check_no_unused_token_fields() const;
  [[nodiscard]] ArrayRow read_segment(const FieldBinding& field, std::size_t dataset_index,
                                      std::size_t row_index, IndexRange id_range) const;
  [[nodiscard]] std::optional<std::int64_t> find_fixed_row_count() const;
  [[nodiscard]] bool has_sequence_boundaries() const {
    return options_.padding_free || (options_.is_for_torch && options_.is_packed());
  }
  [[nodiscard]] Shape compute_shape(const Selection& selection, const BatchContext& context) const;
  /// Returns the tokens of each sample after its transforms, or none if all are as stored.
  [[nodiscard]] std::vector<SampleTokens> rewrite_samples(Selection& selection,
                                                          const BatchContext& context) const;
  /// Replaces `labels`, which are the ids of `id_range`, if the dataset stores labels or a loss
  /// mask.
  void apply_stored_labels(std::size_t dataset_index, std::size_t row_index, IndexRange id_range,
                           std::int64_t* labels) const;
  void declare_ids(SpecDict& spec) const;
  void declare_other_field(const FieldBinding& field, SpecDict& spec) const;
  void add_ids(const Selection& selection, std::span<const SampleTokens> rewritten, Shape shape,
               BatchWriter& writer) const;
  void add_source_ids(const Selection& selection, Shape shape, BatchWriter& writer) const;
  void apply_loss_mask(const FieldBinding& field, std::size_t dataset_index, std::size_t row_index,
                       IndexRange id_range, std::int64_t* labels) const;
  void add_sequence_boundaries(const Selection& selection, Shape shape, BatchWriter& writer) const;
  void add_other_field(const FieldBinding& field, const Selection& selection,
                       BatchWriter& writer) const;
  void add_numbers(const FieldBinding& field, std::span<const ArrayRow> rows,
                   BatchWriter& writer) const;

  std::span<const Dataset> datasets_;
  const LoaderOptions& options_;
  const FieldSampler* field_sampler_;
  std::optional<FieldBinding> input_field_;
  // Whether there is one label per input id. The label is the id itself, unless
  // `token_label_field_` is set.
  bool has_token_labels_ = false;
  std::optional<FieldBinding> token_label_field_;
  std::vector<FieldBinding> other_fields_;
  std::vector<std::unique_ptr<FieldCollator>> field_collators_;
  std::vector<std::string> collated_names_;
  Spec spec_;
};

}  // namespace tokenmill
