#pragma once

#include <memory>
#include <optional>
#include <span>

#include "loader/collation/batch_writer.h"
#include "loader/sampling/order.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {

/// Writes the items of one field in a batch whose samples are single rows. Thread-safe.
class FieldCollator {
 public:
  virtual ~FieldCollator() = default;
  /// Returns the spec of each item that `collate` writes. `batch_size` is set if every batch has
  /// that size.
  [[nodiscard]] virtual SpecDict get_spec(std::optional<std::int64_t> batch_size) const = 0;
  virtual void collate(const Selection& selection, BatchWriter& out) const = 0;
};

/// Forms and collates the batches of one field. The batch items that it writes replace input_ids.
/// In each EpochOrder that it creates, a position is a whole batch. Thread-safe.
class FieldSampler : public Sampler {
 public:
  /// Returns false if every row must be read, as for an evaluation.
  [[nodiscard]] virtual bool is_training() const = 0;
  /// Returns the spec of each item that `collate` writes.
  [[nodiscard]] virtual SpecDict get_spec() const = 0;
  virtual void collate(const Selection& selection, BatchWriter& out) const = 0;
  [[nodiscard]] virtual PaddingStatistics compute_padding_statistics(
      const Selection& selection) const = 0;
};

/// By default, the loader batches a field from the field's first array, null mask and token layout.
/// A FieldReader overrides that default by also deriving from FieldCollatorFactory or
/// FieldSamplerFactory. The loader calls the reader of the first of `datasets`, and `datasets`
/// outlives the created object. `create_collator` and `create_sampler` throw UsageError.
class FieldCollatorFactory {
 public:
  virtual ~FieldCollatorFactory() = default;
  [[nodiscard]] virtual std::unique_ptr<FieldCollator> create_collator(
      std::span<const Dataset> datasets) const = 0;
};

class FieldSamplerFactory {
 public:
  virtual ~FieldSamplerFactory() = default;
  /// Must validate `options`, because the loader then does not call `LoaderOptions::validate`.
  [[nodiscard]] virtual std::unique_ptr<FieldSampler> create_sampler(
      std::span<const Dataset> datasets, const LoaderOptions& options) const = 0;
};

/// Returns the reader of `field` as a `Factory`, or null if it is not one.
template <class Factory>
std::shared_ptr<const Factory> find_factory(const Dataset& dataset, const StoredField& field) {
  return std::dynamic_pointer_cast<const Factory>(std::shared_ptr(dataset.open_reader(field)));
}

}  // namespace tokenmill
