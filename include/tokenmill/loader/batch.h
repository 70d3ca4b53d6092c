#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/dataset/array.h"
#include "tokenmill/spec/spec.h"

namespace tokenmill {

/// The arrays of one training step on one rank. A batch owns all of its memory.
struct Batch {
  /// One named value of the batch, such as input_ids.
  struct Item {
    /// A kNumber item has one int64 and an empty shape.
    enum class Form : std::uint8_t { kArray, kNumber, kTexts };

    template <class T>
    [[nodiscard]] std::span<const T> elements() const {
      return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
    }

    std::string name;
    Form form = Form::kArray;
    Dtype dtype = Dtype::kInt64;
    LogicalType logical_type = LogicalType::kNumbers;
    std::vector<std::int64_t> shape;
    Buffer<char> bytes;
    /// For kTexts, the text or JSON of each row, or nullopt for a null value.
    std::vector<std::optional<std::string>> texts;
  };

  /// Returns the item named `name`. Throws std::out_of_range if there is none.
  const Item& operator[](std::string_view name) const;
  /// Checks the batch against `spec`. Arrays are treated as NumPy arrays, texts as a list, and a
  /// number as an int.
  [[nodiscard]] std::vector<Mismatch> mismatches(const Spec& spec, bool exact_match = false) const;

  std::vector<Item> items;
};

}  // namespace tokenmill
