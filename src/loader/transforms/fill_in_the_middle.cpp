// Fill-in-the-middle, from "Efficient Training of Language Models to Fill in the Middle" (Bavarian
// et al., 2022), applied to each document of a sample at token boundaries.

#include <algorithm>
#include <cmath>

#include "json/option_list.h"
#include "loader/option_checks.h"
#include "loader/sampling/source_packer.h"
#include "loader/transforms/sample_transform.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {
namespace {

struct FimOptions {
  double rate = 0.5;
  double spm_rate = 0;
  std::optional<std::vector<std::string>> sources;
  std::optional<std::string> prefix_token;
  std::optional<std::string> suffix_token;
  std::optional<std::string> middle_token;
};

void declare(FimOptions& options, auto&& option) {
  option("rate", options.rate, "The probability that a document is transformed.");
  option("spm_rate", options.spm_rate,
         "The probability that a transformed document has its suffix before its prefix.");
  option("sources", options.sources,
         "The names of the sources to transform. By default, all text.");
  option("prefix_token", options.prefix_token,
         "The first sentinel. By default, the usual name that the tokenizer has.");
  option("suffix_token", options.suffix_token, "The sentinel before the suffix.");
  option("middle_token", options.middle_token, "The sentinel before the middle.");
}

constexpr std::uint32_t kSentinelCount = 3;
// The sentinels of StarCoder, Qwen and CodeGemma, DeepSeek, and Code Llama.
constexpr EnumNames<4> kPrefixTokens{"<fim_prefix>", "<|fim_prefix|>", "<｜fim▁begin｜>", "▁<PRE>"};
constexpr EnumNames<4> kSuffixTokens{"<fim_suffix>", "<|fim_suffix|>", "<｜fim▁hole｜>", "▁<SUF>"};
constexpr EnumNames<4> kMiddleTokens{"<fim_middle>", "<|fim_middle|>", "<｜fim▁end｜>", "▁<MID>"};

class FillInTheMiddle final : public SampleTransform {
 public:
  FillInTheMiddle(const FimOptions& options, const TransformContext& context)
      : options_(options),
        prefix_id_(context.find_token_id("prefix_token", options.prefix_token, kPrefixTokens)),
        suffix_id_(context.find_token_id("suffix_token", options.suffix_token, kSuffixTokens)),
        middle_id_(context.find_token_id("middle_token", options.middle_token, kMiddleTokens)) {
    require_probability("fim: rate", options.rate);
    require_probability("fim: spm_rate", options.spm_rate);
    require_option(context.options.packing != Packing::kBucket,
                   R"(fim lengthens documents, and so does not apply to packing="bucket")");
    for (const std::string& name : options.sources.value_or(std::vector<std::string>()))
      require_option(std::ranges::contains(context.sources, name, &Source::name),
                     "fim: no source is named {}", quote(name));
    for (std::size_t index = 0; index < context.sources.size(); ++index)
      sources_.push_back(describe_source(context.sources[index], *context.fields[index]));
    require_option(
        std::ranges::any_of(sources_, [](const auto& source) { return source.has_value(); }),
        "fim applies to text, and no selected source has any");
  }

  // For concatenated documents, reserves the sentinels of two standard deviations more documents
  // than a sample is expected to transform.
  [[nodiscard]] std::uint32_t get_reserve(std::size_t source_index,
                                          std::uint32_t length) const override {
    const auto& source = sources_[source_index];
    if (!source || options_.rate == 0) return 0;
    require_option(length > kSentinelCount, "fim needs a length above 3, got {}", length);
    if (!source->is_concatenated) return kSentinelCount;
    const double expected_count =
        options_.rate * (1 + (length / (source->mean_length + (kSentinelCount * options_.rate))));
    const double document_count = std::ceil(expected_count + (2 * std::sqrt(expected_count)));
    const double max_document_count = std::max(length / 4 / kSentinelCount, 1U);
    return kSentinelCount *
           static_cast<std::uint32_t>(std::min(document_count, max_document_count));
  }

  void apply(SampleTokens& sample, std::size_t source_index, std::uint32_t max_length,
             Random& random) const override {
    const auto& source = sources_[source_index];
    if (!source) return;
    std::size_t start = 0;
    for (std::uint32_t& size : sample.document_sizes) {
      const IndexRange text =
          find_text(std::span(sample.ids).subspan(start, size), source->affixes);
      if (random.next_double() < options_.rate && !text.empty() &&
          sample.ids.size() + kSentinelCount <= max_length) {
        const std::size_t first_cut = random.next_below(text.size() + 1);
        const std::size_t second_cut = random.next_below(text.size() + 1);
        const IndexRange middle{std::min(first_cut, second_cut), std::max(first_cut, second_cut)};
        const bool is_suffix_first = random.next_double() < options_.spm_rate;
        for (auto* values : {&sample.ids, &sample.labels})
          rearrange(*values, {start + text.begin, start + text.end}, middle, is_suffix_first);
        size += kSentinelCount;
      }
      start += size;
    }
  }

 private:
  struct TextSource {
    AffixIds affixes;
    double mean_length;
    bool is_concatenated;
  };

  [[nodiscard]] std::optional<TextSource> describe_source(const Source& source,
                                                          const StoredField& field) const {
    if (options_.sources && !std::ranges::contains(*options_.sources, source.name))
      return std::nullopt;
    const auto reader = source.dataset.open_reader(field);
    const TokenLayout layout = *reader->get_token_layout();
    if (layout.loss_mask_index) {
      require_option(!options_.sources, "fim does not apply to the conversations of {}",
                     quote(source.name));
      return std::nullopt;
    }
    return TextSource{
        .affixes = reader->read_token_affixes(layout.id_limit).ids,
        .mean_length = static_cast<double>(find_token_range(source).size()) /
                       static_cast<double>(std::max<std::size_t>(source.rows.size(), 1)),
        .is_concatenated = source.packing == Packing::kConcat};
  }

  // Returns the range of `document` without its BOS and EOS, which a fragment may lack.
  static IndexRange find_text(std::span<const std::int64_t> document, const AffixIds& affixes) {
    IndexRange text{0, document.size()};
    if (std::ranges::starts_with(document, affixes.prefix)) text.begin = affixes.prefix.size();
    if (std::ranges::ends_with(document.subspan(text.begin), affixes.suffix))
      text.end -= affixes.suffix.size();
    return text;
  }

  // `middle` is relative to `text`.
  void rearrange(std::vector<std::int64_t>& values, IndexRange text, IndexRange middle,
                 bool is_suffix_first) const {
    const std::span original = std::span(values).subspan(text.begin, text.size());
    std::vector<std::int64_t> arranged{prefix_id_};
    if (!is_suffix_first) arranged.append_range(original.first(middle.begin));
    arranged.push_back(suffix_id_);
    arranged.append_range(original.subspan(middle.end));
    arranged.push_back(middle_id_);
    if (is_suffix_first) arranged.append_range(original.first(middle.begin));
    arranged.append_range(original.subspan(middle.begin, middle.size()));
    const auto text_start = values.insert(
        std::next(values.begin(), static_cast<std::ptrdiff_t>(text.begin)), kSentinelCount, 0);
    std::ranges::copy(arranged, text_start);
  }

  FimOptions options_;
  TokenId prefix_id_;
  TokenId suffix_id_;
  TokenId middle_id_;
  // Unset for a source that is not transformed.
  std::vector<std::optional<TextSource>> sources_;
};

}  // namespace

constexpr TransformType kFillInTheMiddle{
    .name = "fim",
    .description = "Fill-in-the-middle: moves a random span of a document to its end.",
    .needs_padding = false,
    .list_options = [] { return list_options(FimOptions()); },
    .create = [](Json json, const TransformContext& context) -> std::unique_ptr<SampleTransform> {
      return std::make_unique<FillInTheMiddle>(read_transform_options<FimOptions>(json), context);
    }};

}  // namespace tokenmill
