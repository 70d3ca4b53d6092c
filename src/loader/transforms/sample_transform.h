#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "json/options.h"
#include "loader/sampling/source.h"
#include "tokenmill/base/random.h"
#include "tokenmill/json/option_description.h"

namespace tokenmill {

/// The tokens of one sample, before padding.
struct SampleTokens {
  std::vector<std::int64_t> ids;
  /// One for each id.
  std::vector<std::int64_t> labels;
  /// The token count of each document. A transform may change these counts, but not their number.
  std::vector<std::uint32_t> document_sizes;
};

/// Rewrites samples after packing and before collation. Thread-safe.
class SampleTransform {
 public:
  virtual ~SampleTransform() = default;
  /// Returns how many of a sample's `length` tokens packing must leave for `apply` to add. With
  /// Packing::kBestFit, that many are left for each document.
  [[nodiscard]] virtual std::uint32_t get_reserve(std::size_t /*source_index*/,
                                                  std::uint32_t /*length*/) const {
    return 0;
  }
  /// Leaves `sample` with at most `max_length` tokens. `random` is the only source of randomness.
  virtual void apply(SampleTokens& sample, std::size_t source_index, std::uint32_t max_length,
                     Random& random) const = 0;
};

/// What a transform is created for.
struct TransformContext {
  /// Returns the id of `token`, or if that is unset, of the first of `default_tokens` that the
  /// tokenizer has. Throws UsageError, which names `option`, if there is none.
  [[nodiscard]] TokenId find_token_id(std::string_view option,
                                      const std::optional<std::string>& token,
                                      std::span<const std::string_view> default_tokens) const;

  const LoaderOptions& options;
  std::span<const Source> sources;
  /// The input field of each source, which is a token field.
  std::vector<const StoredField*> fields;
  Tokenizer tokenizer;
};

struct TransformType {
  std::string_view name;
  std::string_view description;
  /// Whether the transform needs an attention mask, and so one document in each sample.
  bool needs_padding;
  OptionDescriptions (*list_options)();
  std::unique_ptr<SampleTransform> (*create)(Json options, const TransformContext& context);
};

/// Reads the declared options of a transform from its object.
template <class Options>
Options read_transform_options(Json json) {
  Options options;
  read_keywords(json, [&](OptionReader& read) {
    read.keys.emplace_back("type");
    read.read_declared(options);
  });
  return options;
}

extern const TransformType kFillInTheMiddle;
extern const TransformType kMaskedLanguageModel;
inline constexpr std::array kTransformTypes{&kFillInTheMiddle, &kMaskedLanguageModel};

/// Throws UsageError if `transform` has no valid `type`.
const TransformType& get_transform_type(const TransformOptions& transform);

/// Creates `options.transforms`. Throws UsageError if one is invalid for `sources`.
std::vector<std::unique_ptr<SampleTransform>> create_sample_transforms(
    const LoaderOptions& options, std::span<const Source> sources);

}  // namespace tokenmill
