#include "tokenmill/loader/options.h"

#include <fmt/format.h>

#include <cmath>

#include "json/option_list.h"
#include "loader/option_checks.h"
#include "loader/option_reference.h"
#include "loader/transforms/sample_transform.h"

namespace tokenmill {

// json/options.h describes `declare`.
void declare(LoaderOptions& options, auto&& option) {
  option(
      "length", options.length,
      "The sample length in tokens. Without it, samples are padded to the longest in the batch.");
  option("batch_size", options.batch_size,
         "The number of samples in one rank's batch. By default 1.");
  option("packing", options.packing, "How documents become samples. auto chooses for each dataset.",
         kPackingNames);
  option("seed", options.seed, "The seed of the sample order and of the transforms.");
  option("rank", options.rank, "The index of this process. In Python, by default torch's.");
  option("world_size", options.world_size,
         "The number of processes. In Python, by default torch's.");
  option("max_tokens", options.max_tokens,
         "For bucket packing: the maximum of a batch's row count times its length.");
  option("overlong", options.overlong,
         "What happens to a document that is longer than a sample. auto drops conversations, is an "
         "error if the batch has other fields, and otherwise splits.",
         kOverlongPolicyNames);
  option("remainder", options.remainder,
         "What happens to the samples of an incomplete last step. auto is pad for validation data, "
         "and otherwise share.",
         EnumNames<4>{"auto", "share", "pad", "drop"});
  option("field", options.field,
         "The field that becomes input_ids. By default, the first text or chat field, or else the "
         "first list of integers.");
  option("fields", options.fields,
         "The other fields to include with pad and bucket. By default, all.");
  option("labels", options.labels,
         "False for no labels, or the field to use as labels. By default, a field named labels, or "
         "else the ids.");
  option("shift_labels", options.shift_labels,
         "Replace labels with shift_labels, which has the next token at each position.");
  option("source_ids", options.has_source_ids,
         "Add source_ids, which has the index of each token's source, and -1 for padding.");
  option("pad_id", options.pad_id,
         "The padding id. By default, the pad token of an encoder's tokenizer, or the EOS, or 0.");
  option("padding_side", options.pads_left, "The side on which pad and bucket add padding.",
         EnumNames<2>{"right", "left"});
  option("pad_to_multiple_of", options.pad_to_multiple_of,
         "The multiple to which a batch's length is rounded up.");
  option("padding_free", options.padding_free,
         "Concatenate each batch into one row, with no mask.");
  option("shuffle", options.shuffle, "Shuffle the documents anew in each pass.");
  option(
      "weights", options.weights,
      "The sources' shares of the samples: a list with one for each dataset, or a dict by name.");
  option("repeat", options.repeat,
         "End an epoch when the last source is exhausted, instead of the first.");
  option("samples", options.samples,
         "The number of samples in an epoch. More than one pass needs repeat.");
  option("stages", options.stages, "The parts of a run, which together are one epoch.");
  option("transforms", options.transforms, "The transforms to apply to each sample, in order.");
  option("allow_mixed_eos", options.allow_mixed_eos, "Mix text datasets with different EOS ids.");
  option("framework", options.is_for_torch, "Whether a batch has NumPy arrays or torch tensors.",
         EnumNames<2>{"np", "torch"});
}

void declare(LoaderStage& stage, auto&& option) {
  option("tokens", stage.tokens,
         "Required. The budget over all ranks. It counts padding, and rounds up to whole steps.");
  option("weights", stage.weights, "The weights of this stage. An omitted source has weight 0.");
  option("length", stage.length, "The sample length of this stage.");
  option("batch_size", stage.batch_size, "The batch size of this stage.");
}

namespace {

// A budget is written as a float, such as 900e9. Every integer up to this limit is an exact float.
constexpr double kMaxTokenBudget = 0x1p53;

void validate_weights(const Weights& weights) {
  for (const double weight : weights.values)
    require_option(weight >= 0 && std::isfinite(weight),
                   "each weight must be finite and at least 0, got {}", weight);
}

void validate_stage(const LoaderOptions& options, const LoaderStage& stage) {
  const std::uint32_t length = stage.length.value_or(0);
  require_positive_option("length", stage.length);
  require_positive_option("batch_size", stage.batch_size);
  require_option(std::uint64_t{*stage.batch_size} * stage.length.value_or(1) <= INT32_MAX,
                 "batch_size * length must be less than 2^31, got {} * {}", *stage.batch_size,
                 stage.length.value_or(1));
  require_option(!options.is_packed() || stage.length,
                 R"(packing needs a length; set `length`, or `packing="pad"`)");
  require_option(options.padding_free || length % options.pad_to_multiple_of == 0,
                 "length must be a multiple of pad_to_multiple_of ({}), got {}",
                 options.pad_to_multiple_of, length);
  require_option(stage.weights.empty() || options.shuffle,
                 "weights mix datasets by shuffling; set `shuffle=True`");
  validate_weights(stage.weights);
  if (options.stages.empty()) return;
  require_option(stage.tokens.value_or(0) > 0,
                 "each stage needs a budget of at least 1 in `tokens`");
  require_option(stage.length.has_value(),
                 "a stage's budget counts samples of one length; set `length`");
}

void validate_bucket_options(const LoaderOptions& options) {
  const std::uint32_t max_tokens = *options.max_tokens;
  require_option(max_tokens <= INT32_MAX, "max_tokens must be less than 2^31, got {}", max_tokens);
  require_option(options.get_batch_size() == 1,
                 "max_tokens replaces batch_size; set only one of them");
  require_option(options.length.value_or(0) <= max_tokens,
                 "max_tokens must be at least length ({}), got {}", options.length.value_or(0),
                 max_tokens);
  require_option(options.pad_to_multiple_of <= max_tokens,
                 "max_tokens must be at least pad_to_multiple_of ({}), got {}",
                 options.pad_to_multiple_of, max_tokens);
  require_option(options.length.value_or(0) % options.pad_to_multiple_of == 0,
                 "length must be a multiple of pad_to_multiple_of ({}), got {}",
                 options.pad_to_multiple_of, options.length.value_or(0));
  require_option(options.stages.empty(),
                 R"(stages need steps of a fixed size, and so do not apply to packing="bucket")");
}

}  // namespace

Weights Weights::from_json(Json json) {
  Weights weights;
  if (json.is_object()) {
    json.for_each_member([&](std::string_view name, Json weight) {
      weights.names.emplace_back(name);
      weights.values.push_back(weight.number());
    });
  } else {
    json.read(weights.values);
  }
  return weights;
}

void Weights::write_json(JsonWriter& out) const {
  if (names.empty()) return out.value(values);
  out.object([&] {
    for (std::size_t index = 0; index < names.size(); ++index)
      out.member(names[index], values[index]);
  });
}

std::optional<double> Weights::find(std::string_view name) const {
  const auto it = std::ranges::find(names, name);
  return it == names.end() ? std::nullopt : std::optional(values[it - names.begin()]);
}

LoaderStage LoaderStage::from_json(Json json) {
  LoaderStage stage;
  OptionReader read{json};
  declare(stage, [&](std::string_view key, auto& member, std::string_view) {
    if (key != "tokens") return read(key, member);
    const Json budget = json[read.keys.emplace_back(key)];
    if (!(budget.number() >= 1 && budget.number() <= kMaxTokenBudget))
      budget.fail(fmt::format("must be from 1 to 2^53, got {}", budget.number()));
    stage.tokens = static_cast<std::uint64_t>(std::round(budget.number()));
  });
  json.check_no_unknown_keys(read.keys);
  return stage;
}

void LoaderStage::write_json(JsonWriter& out) const {
  out.object([&] { write_options(out, *this); });
}

LabelOptions LabelOptions::from_json(Json json) {
  return json.is_string() ? LabelOptions{.field = std::string(json.string())}
                          : LabelOptions{.is_enabled = json.boolean()};
}

void LabelOptions::write_json(JsonWriter& out) const {
  if (field) return out.value(*field);
  out.value(is_enabled);
}

LoaderOptions LoaderOptions::from_json(Json json, const FieldReaderFactory& field_types) {
  LoaderOptions options;
  read_keywords(json, [&](OptionReader& read) {
    read.read_declared(options);
    JsonWriter field_options;
    field_options.object([&] {
      for (const std::string_view key : field_types.list_sampler_option_keys()) {
        read.keys.push_back(key);
        if (const auto value = json.find(key)) value->write(field_options.key(key));
      }
    });
    options.field_options.text = field_options.take();
  });
  return options;
}

std::vector<LoaderStage> LoaderOptions::resolve_stages() const {
  std::vector<LoaderStage> resolved = stages.empty() ? std::vector<LoaderStage>(1) : stages;
  for (LoaderStage& stage : resolved) {
    if (stage.weights.empty()) stage.weights = weights;
    if (!stage.length) stage.length = length;
    if (!stage.batch_size) stage.batch_size = get_batch_size();
  }
  return resolved;
}

void validate_common_ranges(const LoaderOptions& options) {
  constexpr std::uint32_t kMaxWorldSize = 1U << 20;
  require_option(options.rank < options.world_size,
                 "rank must be less than world_size ({}), got {}", options.world_size,
                 options.rank);
  require_option(options.world_size <= kMaxWorldSize, "world_size must be at most {}, got {}",
                 kMaxWorldSize, options.world_size);
  require_positive_option("batch_size", options.batch_size);
  require_positive_option("max_tokens", options.max_tokens);
  require_positive_option("samples", options.samples);
}

void LoaderOptions::validate() const {
  validate_common_ranges(*this);
  require_positive_option("pad_to_multiple_of", pad_to_multiple_of);
  require_option(pad_to_multiple_of <= UINT16_MAX,
                 "pad_to_multiple_of must be less than 2^16, got {}", pad_to_multiple_of);
  validate_weights(weights);
  double token_budget = 0;
  for (const LoaderStage& stage : resolve_stages()) {
    validate_stage(*this, stage);
    token_budget += static_cast<double>(stage.tokens.value_or(0));
  }
  require_option(token_budget <= kMaxTokenBudget,
                 "the stages may have 2^53 tokens together, got {}", token_budget);
  require_option((packing == Packing::kBucket) == max_tokens.has_value(),
                 R"(max_tokens and packing="bucket" require each other)");
  if (max_tokens) validate_bucket_options(*this);
  require_option(stages.empty() || !samples,
                 "stages and samples both set the epoch's size; omit `samples`");
  require_option(!pads_left || !is_packed(),
                 R"(padding_side="left" requires packing="pad" or "bucket")");
  require_option(packing != Packing::kConcat || overlong == OverlongPolicy::kAuto ||
                     overlong == OverlongPolicy::kSplit,
                 R"(packing="concat" always splits; overlong applies only to the other packings)");
  require_option(
      !is_packed() || fields.value_or(std::vector<std::string>()).empty(),
      R"(a packed row has several documents, and so no other fields; set `packing="pad"`)");
}

std::vector<OptionSection> list_loader_options() {
  std::vector<OptionSection> sections{
      {"The loader", "The keyword arguments of `Loader`.", list_options(LoaderOptions())},
      {"A stage", "An item of `stages`. The loader's options are the defaults.",
       list_options(LoaderStage())}};
  for (const TransformType* type : kTransformTypes)
    sections.push_back({fmt::format("A transform with `type: {}`", type->name),
                        std::string(type->description), type->list_options()});
  return sections;
}

}  // namespace tokenmill
