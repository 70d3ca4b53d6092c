#pragma once

#include <cstdint>
#include <optional>

#include "tokenmill/json/option_description.h"
#include "tokenmill/loader/options.h"

namespace tokenmill::translation {

/// Batching options for a words field. The names are OpenNMT's.
struct WordBatchOptions {
  enum class Type : std::uint8_t { kAuto, kSents, kTokens };

  static OptionDescriptions describe();
  /// Reads `options.field_options`. Throws UsageError for a value of the wrong type.
  static WordBatchOptions parse(const LoaderOptions& options);
  /// Throws UsageError if a member of this struct or of `options` is out of range, or does not
  /// apply to a words field.
  void validate(const LoaderOptions& options, std::size_t dataset_count) const;

  /// The unit of `batch_size`. The default is sentences, or tokens if `max_tokens` is set.
  Type batch_type = Type::kAuto;
  std::uint32_t batch_size_multiple = 1;
  /// The number of consecutive examples that are shuffled and batched together.
  std::uint32_t bucket_size = 2048;
  /// The number of batches whose examples are sorted by length together.
  std::uint32_t pool_factor = 8192;
  /// Selects only the lines whose index modulo `stride` equals `offset`.
  std::uint32_t stride = 1;
  std::uint32_t offset = 0;
  /// If false, each row is read once, in order, and transforms add no random noise. The default is
  /// true, except for a validation split.
  std::optional<bool> training;

  bool operator==(const WordBatchOptions&) const = default;
};

}  // namespace tokenmill::translation
