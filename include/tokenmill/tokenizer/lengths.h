#pragma once

#include <optional>
#include <span>

#include "tokenmill/tokenizer/encoding.h"

namespace tokenmill {

struct Truncation {
  enum class Strategy : std::uint8_t { kLongestFirst, kOnlyFirst, kOnlySecond };

  std::size_t max_length = 512;
  /// The number of tokens that each overflowing window repeats from the previous window.
  std::size_t stride = 0;
  Strategy strategy = Strategy::kLongestFirst;
  Side side = Side::kRight;

  static Truncation from_json(Json json);
  void write_json(JsonWriter& out) const;
  /// Truncates one or two sequences so that their total length plus `special_token_count` is at
  /// most `max_length`. Does nothing if `special_token_count` alone exceeds `max_length`.
  void apply(std::span<Encoding> sequences, std::size_t special_token_count) const;
};

struct Padding {
  /// Defaults to the length of the longest encoding in the batch.
  std::optional<std::size_t> length;
  /// If set, the padded length is rounded up to a multiple of this value.
  std::optional<std::size_t> multiple_of;
  PadToken token;
  Side side = Side::kRight;

  static Padding from_json(Json json);
  void write_json(JsonWriter& out) const;
  void apply(std::span<Encoding> batch) const;
};

}  // namespace tokenmill
