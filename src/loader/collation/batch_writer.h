#pragma once

#include <functional>
#include <numeric>
#include <string_view>

#include "tokenmill/loader/batch.h"

namespace tokenmill {

/// The token count of a batch, without and with padding.
struct PaddingStatistics {
  std::uint64_t token_count = 0;
  std::uint64_t padded_token_count = 0;
};

/// Replaces the items of a batch in order, reusing their memory.
class BatchWriter {
 public:
  using Form = Batch::Item::Form;

  explicit BatchWriter(Batch& batch) : items_(batch.items) {}

  /// The result is valid until the next item is added.
  Batch::Item& add_item(std::string_view name, Form form,
                        LogicalType logical_type = LogicalType::kNumbers) {
    if (item_count_ == items_.size()) items_.emplace_back();
    Batch::Item& item = items_[item_count_++];
    item.name = name;
    item.form = form;
    item.logical_type = logical_type;
    item.texts.clear();
    return item;
  }

  /// Adds an array with no dimensions, whose element is `value`.
  template <class T>
  void add_scalar_array(std::string_view name, T value, Dtype dtype,
                        LogicalType logical_type = LogicalType::kNumbers) {
    *add_array<T>(name, {}, dtype, logical_type) = value;
    items_[item_count_ - 1].form = Form::kArray;
  }

  /// Removes the items that remain from the batch's previous use.
  void finish() { items_.resize(item_count_); }

  /// Adds an array of `shape`, and returns its elements for the caller to fill. An empty `shape`
  /// adds a kNumber item.
  template <class T = std::int64_t>
  T* add_array(std::string_view name, std::initializer_list<std::size_t> shape,
               Dtype dtype = Dtype::kInt64, LogicalType logical_type = LogicalType::kNumbers) {
    Batch::Item& item =
        add_item(name, shape.size() == 0 ? Form::kNumber : Form::kArray, logical_type);
    item.dtype = dtype;
    item.shape.assign(shape.begin(), shape.end());
    item.bytes.prepare_append(1);  // Even an empty array needs a non-null data pointer.
    item.bytes.resize(std::accumulate(shape.begin(), shape.end(), sizeof(T), std::multiplies()));
    return reinterpret_cast<T*>(item.bytes.data());
  }

 private:
  std::vector<Batch::Item>& items_;
  std::size_t item_count_ = 0;
};

}  // namespace tokenmill
