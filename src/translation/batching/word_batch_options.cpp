#include "translation/batching/word_batch_options.h"

#include <cmath>

#include "json/option_list.h"
#include "loader/option_checks.h"

namespace tokenmill::translation {

void declare(WordBatchOptions& options, auto&& option) {
  option("batch_type", options.batch_type,
         "The unit of batch_size. auto is tokens with max_tokens, and otherwise sents.",
         EnumNames<3>{"auto", "sents", "tokens"});
  option("batch_size_multiple", options.batch_size_multiple,
         "The number that each batch's row count should be a multiple of.");
  option("bucket_size", options.bucket_size,
         "The number of consecutive examples that are shuffled and batched together.");
  option("pool_factor", options.pool_factor,
         "The number of batches whose examples are sorted by length together.");
  option("stride", options.stride, "The distance between the selected lines.");
  option("offset", options.offset, "The index of the first selected line.");
  option("training", options.training,
         "Whether to interleave the sources, shuffle the examples and apply random transforms.");
}

OptionDescriptions WordBatchOptions::describe() { return list_options(WordBatchOptions()); }

WordBatchOptions WordBatchOptions::parse(const LoaderOptions& options) {
  return rethrow_as_usage_error([&] {
    const JsonDocument document(options.field_options.text, "Loader");
    WordBatchOptions parsed;
    read_options(document.get_root(), parsed);
    return parsed;
  });
}

void WordBatchOptions::validate(const LoaderOptions& options, std::size_t dataset_count) const {
  require_option(
      dataset_count == 1,
      "a words field needs exactly one dataset, got {}; make the corpora sources of one recipe",
      dataset_count);
  validate_common_ranges(options);
  require_option(offset < stride, "offset must be less than stride ({}), got {}", stride, offset);
  require_positive_option("batch_size_multiple", batch_size_multiple);
  require_positive_option("bucket_size", bucket_size);
  require_positive_option("pool_factor", pool_factor);
  require_option(!options.max_tokens || !options.batch_size,
                 "max_tokens replaces batch_size; set only one of them");
  require_option(
      !options.max_tokens || batch_type != Type::kSents,
      R"(max_tokens counts tokens, but batch_type="sents" counts rows; set `batch_size`, )"
      "or omit `batch_type`");
  require_option(
      !options.length && !options.is_packed() && options.overlong == OverlongPolicy::kAuto &&
          !options.pad_id && !options.pads_left && options.pad_to_multiple_of == 1 &&
          !options.padding_free,
      "length, packing, overlong and the padding options do not apply to a words field; the "
      "recipe's src_seq_length_trunc and filtertoolong limit a row's length");
  require_option(options.stages.empty() && options.transforms.empty(),
                 "stages and transforms do not apply to a words field");
  for (const double weight : options.weights.values)
    require_option(weight >= 1 && weight <= UINT32_MAX && weight == std::floor(weight),
                   "each corpus weight must be an integer from 1 to 4294967295, got {}", weight);
}

}  // namespace tokenmill::translation
