#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/dataset/dataset.h"
#include "tokenmill/json/json.h"

namespace tokenmill {

/// How documents become the rows of a batch, which are called samples.
enum class Packing : std::uint8_t {
  /// Chosen for each dataset from its input field and the other options.
  kAuto,
  /// All documents concatenated, and split into samples of `length` tokens.
  kConcat,
  /// Whole documents, bin-packed within each shuffle window.
  kBestFit,
  /// One document per sample.
  kPad,
  /// One document per sample, in batches of similar length that `max_tokens` limits.
  kBucket
};
inline constexpr std::array<std::string_view, 5> kPackingNames{"auto", "concat", "best_fit", "pad",
                                                               "bucket"};

/// How to handle a document that is longer than a sample. kAuto means kDrop for conversations,
/// kError if the batch has other fields, which splitting would duplicate, and otherwise kSplit.
enum class OverlongPolicy : std::uint8_t { kAuto, kSplit, kTruncate, kDrop, kError };
inline constexpr std::array<std::string_view, 5> kOverlongPolicyNames{"auto", "split", "truncate",
                                                                      "drop", "error"};

/// How to handle the last samples of an epoch if they are too few for a full step.
enum class RemainderPolicy : std::uint8_t {
  /// kPad for validation data, and otherwise kShare.
  kAuto,
  /// Distributes the samples among the ranks, or drops them if some rank would get none.
  kShare,
  /// Distributes the samples among the ranks, even if some rank gets none.
  kPad,
  kDrop
};

/// Mixing weights: one for each dataset in order, or by the name of a dataset or a recipe's source.
struct Weights {
  static constexpr std::string_view kSchemaType = "list or dict";

  Weights() = default;
  Weights(std::initializer_list<double> weights) : values(weights) {}
  static Weights from_json(Json json);
  void write_json(JsonWriter& out) const;

  [[nodiscard]] bool empty() const { return values.empty(); }
  [[nodiscard]] std::optional<double> find(std::string_view name) const;

  std::vector<double> values;
  /// A name for each of `values`, or empty.
  std::vector<std::string> names;
};

/// A part of a run. An unset member has the value of the loader's option of that name.
struct LoaderStage {
  static constexpr std::string_view kListSchemaType = "list of dicts";
  static LoaderStage from_json(Json json);
  void write_json(JsonWriter& out) const;

  /// The budget, which counts padding and rounds up to whole steps. Required.
  std::optional<std::uint64_t> tokens;
  Weights weights;
  std::optional<std::uint32_t> length;
  std::optional<std::uint32_t> batch_size;
};

/// A sample transform: an object with its `type` and that type's options.
struct TransformOptions : JsonObject {
  static constexpr std::string_view kListSchemaType = "list of dicts";
  static TransformOptions from_json(Json json) { return {JsonObject::from_json(json)}; }
};

/// Which labels a batch has.
struct LabelOptions {
  static constexpr std::string_view kSchemaType = "boolean or string";
  static LabelOptions from_json(Json json);
  void write_json(JsonWriter& out) const;

  bool is_enabled = true;
  /// The field to use as labels, instead of the input ids.
  std::optional<std::string> field;
};

/// docs/loader-options.md describes each option.
struct LoaderOptions {
  Packing packing = Packing::kAuto;
  /// The sample length in tokens. If unset, samples are padded to the longest in their batch.
  std::optional<std::uint32_t> length;
  /// The default is 1, unless the field forms its own batches.
  std::optional<std::uint32_t> batch_size;
  /// For kBucket: the maximum of a batch's row count times its length.
  std::optional<std::uint32_t> max_tokens;
  OverlongPolicy overlong = OverlongPolicy::kAuto;
  RemainderPolicy remainder = RemainderPolicy::kAuto;

  /// The field that becomes input_ids. The default is the first token field, or else the first
  /// field of integer lists.
  std::optional<std::string> field;
  /// The other fields to include in a batch. The default is all, if each sample is one document.
  std::optional<std::vector<std::string>> fields;
  LabelOptions labels;
  bool shift_labels = false;
  bool has_source_ids = false;
  /// Adds what transformers needs to isolate packed documents.
  bool is_for_torch = false;
  std::vector<TransformOptions> transforms;
  std::optional<std::uint32_t> pad_id;
  bool pads_left = false;
  std::uint32_t pad_to_multiple_of = 1;
  /// Concatenates the batch into one row with no padding, and adds each document's start offset.
  bool padding_free = false;
  /// With `padding_free`, adds `sample_starts`: for each sample, the number of documents before it.
  bool has_sample_starts = false;

  bool shuffle = true;
  std::uint64_t seed = 0;
  /// The sampling weight of each dataset, or of each source for a field that forms its own batches.
  /// If empty, the recipe's weights apply, or else each row is read once.
  Weights weights;
  std::vector<LoaderStage> stages;
  /// Whether an exhausted dataset restarts. If false, the epoch ends when one is exhausted.
  bool repeat = false;
  /// The sample count of an epoch. Overrides the size that `weights` and `repeat` imply.
  std::optional<std::uint64_t> samples;
  /// Mixes datasets whose documents end with different EOS ids, which is otherwise an error.
  bool allow_mixed_eos = false;

  std::uint32_t rank = 0;
  std::uint32_t world_size = 1;

  /// The options of a field that forms its own batches, under the keys of Python's Loader. That
  /// field's type declares and validates them.
  JsonObject field_options;

  /// Parses an object with the keyword arguments of Python's Loader. The sampler options of
  /// `field_types` go to `field_options`. Throws UsageError.
  static LoaderOptions from_json(
      Json json, const FieldReaderFactory& field_types = get_built_in_reader_factory());
  /// Throws UsageError if an option is out of range or conflicts with another. `packing` must not
  /// be kAuto.
  void validate() const;
  [[nodiscard]] std::uint32_t get_batch_size() const { return batch_size.value_or(1); }
  [[nodiscard]] bool is_packed() const {
    return packing == Packing::kConcat || packing == Packing::kBestFit;
  }
  /// Returns `stages` with the defaults applied, or else one stage with no budget.
  [[nodiscard]] std::vector<LoaderStage> resolve_stages() const;
};

}  // namespace tokenmill
