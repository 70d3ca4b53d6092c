// Masked language modeling, with the defaults of BERT (Devlin et al., 2019).

#include "json/option_list.h"
#include "loader/option_checks.h"
#include "loader/transforms/sample_transform.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {
namespace {

struct MlmOptions {
  double rate = 0.15;
  double mask_rate = 0.8;
  double random_rate = 0.1;
  std::optional<std::string> mask_token;
};

void declare(MlmOptions& options, auto&& option) {
  option("rate", options.rate,
         "The probability that a token is selected. Special tokens never are.");
  option("mask_rate", options.mask_rate, "The probability that a selected token becomes the mask.");
  option("random_rate", options.random_rate,
         "The probability that a selected token becomes a random token.");
  option("mask_token", options.mask_token,
         "The mask. By default, the usual name that the tokenizer has.");
}

constexpr EnumNames<2> kMaskTokens{"[MASK]", "<mask>"};

class MaskedLanguageModel final : public SampleTransform {
 public:
  MaskedLanguageModel(const MlmOptions& options, const TransformContext& context)
      : options_(options),
        mask_id_(context.find_token_id("mask_token", options.mask_token, kMaskTokens)),
        is_ordinary_(context.tokenizer.get_id_limit(), true) {
    require_probability("mlm: rate", options.rate);
    require_probability("mlm: mask_rate", options.mask_rate);
    require_probability("mlm: random_rate", options.random_rate);
    require_probability("mlm: mask_rate + random_rate", options.mask_rate + options.random_rate);
    require_option(context.options.labels.is_enabled && !context.options.shift_labels,
                   "mlm needs unshifted labels; omit `labels` and `shift_labels`");
    for (const AddedToken& token : context.tokenizer.get_definition().added_tokens) {
      if (token.special) is_ordinary_[token.id] = false;
    }
    for (std::size_t index = 0; index < context.sources.size(); ++index) {
      const auto reader = context.sources[index].dataset.open_reader(*context.fields[index]);
      require_option(!reader->get_token_layout()->loss_mask_index,
                     "mlm does not apply to the conversations of {}",
                     quote(context.sources[index].name));
      // A post-processor's tokens need not be among the added tokens.
      const AffixIds affixes = reader->read_token_affixes(is_ordinary_.size()).ids;
      for (const TokenId id : affixes.prefix) is_ordinary_[id] = false;
      for (const TokenId id : affixes.suffix) is_ordinary_[id] = false;
    }
    for (TokenId id = 0; id < is_ordinary_.size(); ++id) {
      if (is_ordinary_[id] && context.tokenizer.id_to_token(id)) replacement_ids_.push_back(id);
    }
    require_option(!replacement_ids_.empty(), "mlm needs a tokenizer with ordinary tokens");
  }

  void apply(SampleTokens& sample, std::size_t /*source_index*/, std::uint32_t /*max_length*/,
             Random& random) const override {
    for (std::size_t index = 0; index < sample.ids.size(); ++index) {
      std::int64_t& id = sample.ids[index];
      const auto id_index = static_cast<std::size_t>(id);
      if (random.next_double() >= options_.rate || id_index >= is_ordinary_.size() ||
          !is_ordinary_[id_index]) {
        sample.labels[index] = kIgnoredLabel;
      } else if (const double choice = random.next_double(); choice < options_.mask_rate) {
        id = mask_id_;
      } else if (choice < options_.mask_rate + options_.random_rate) {
        id = replacement_ids_[random.next_below(replacement_ids_.size())];
      }
    }
  }

 private:
  MlmOptions options_;
  TokenId mask_id_;
  // Indexed by id. False for a special token.
  std::vector<bool> is_ordinary_;
  std::vector<TokenId> replacement_ids_;
};

}  // namespace

constexpr TransformType kMaskedLanguageModel{
    .name = "mlm",
    .description = "Masked language modeling: only the selected tokens have labels.",
    .needs_padding = true,
    .list_options = [] { return list_options(MlmOptions()); },
    .create = [](Json json, const TransformContext& context) -> std::unique_ptr<SampleTransform> {
      return std::make_unique<MaskedLanguageModel>(read_transform_options<MlmOptions>(json),
                                                   context);
    }};

}  // namespace tokenmill
