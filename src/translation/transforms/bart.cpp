#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tokenmill/base/error.h"
#include "translation/transforms/transforms.h"

namespace tokenmill::translation::transforms {
namespace {

using MaskLength = TransformOptions::MaskLength;
using Positions = std::vector<std::size_t>;

// Returns ceil(count * ratio), with a tolerance so that 100 * 0.07 does not round up to 8.
std::size_t scale_count(std::size_t count, double ratio) {
  return static_cast<std::size_t>(std::ceil((static_cast<double>(count) * ratio) - 1e-9));
}

Positions make_index_sequence(std::size_t count) {
  Positions indices(count);
  std::ranges::iota(indices, 0);
  return indices;
}

// Applies BART noise to the source words of one example. A unit is what `mask_length` selects: a
// subword or a word. Input words are never empty, so an empty word marks a deletion.
class BartNoise {
 public:
  BartNoise(const TransformOptions& options, Example& example, const Transform::Context& context)
      : options_(options), example_(example), context_(context), random_(*context.random) {}

  void permute_sentences() {
    const Positions starts = find_start_indices([&](std::size_t index) {
      std::string_view previous_token = example_.get_src()[index - 1];
      if (previous_token.starts_with(kSpacer)) previous_token.remove_prefix(kSpacer.size());
      // "￭" is OpenNMT's joiner, which marks a token that attaches to its neighbor.
      if (previous_token.starts_with("￭"))
        previous_token.remove_prefix(std::string_view("￭").size());
      return previous_token == "." || previous_token == "?" || previous_token == "!";
    });
    Positions order = make_index_sequence(starts.size() - 1);
    Positions moved = order;
    const std::size_t moved_count = scale_count(order.size(), options_.permute_sent_ratio);
    random_.partial_shuffle(moved, moved_count);
    moved.resize(moved_count);
    Positions sorted_indices = moved;
    std::ranges::sort(sorted_indices);
    for (std::size_t index = 0; index < moved_count; ++index)
      order[sorted_indices[index]] = moved[index];
    TrackedWords tracked_words;
    for (const std::size_t sentence : order) {
      for (std::size_t index = starts[sentence]; index < starts[sentence + 1]; ++index)
        tracked_words.push_back({example_.get_src()[index], index});
    }
    example_.replace_words(0, tracked_words);
  }

  void mask_spans() {
    const Words& tokens = example_.get_src();
    const bool has_spacers =
        std::ranges::any_of(tokens, [](auto token) { return token.starts_with(kSpacer); });
    const auto marker = has_spacers ? TransformOptions::SubwordMarker::kSpacer
                                    : TransformOptions::SubwordMarker::kJoiner;
    const Positions starts = find_start_indices([&](std::size_t index) {
      return options_.mask_length == MaskLength::kSubword || starts_word(tokens, index, marker);
    });
    const std::size_t unit_count = starts.size() - 1;
    Positions span_lengths = draw_span_lengths(scale_count(unit_count, options_.mask_ratio));
    const std::size_t empty_span_count = std::erase(span_lengths, 0);
    // Append a 0 for each unmasked unit, and shuffle these with the span lengths, so that spans
    // never overlap.
    span_lengths.resize(span_lengths.size() + unit_count -
                        std::reduce(span_lengths.begin(), span_lengths.end()));
    random_.shuffle(span_lengths);
    TrackedWords tracked_words = track_words(tokens);
    std::size_t unit_index = 0;
    for (const std::size_t span_length : span_lengths) {
      for (std::size_t index = starts[unit_index]; index < starts[unit_index + span_length];
           ++index, ++context_.counts[kMaskedCounterIndex]) {
        const bool becomes_mask = options_.replace_length == -1 ||
                                  (options_.replace_length == 1 && index == starts[unit_index]);
        tracked_words[index].word = becomes_mask ? draw_mask() : "";
      }
      unit_index += std::max<std::size_t>(span_length, 1);
    }
    std::erase_if(tracked_words, [](const Example::TrackedWord& tracked_word) {
      return tracked_word.word.empty();
    });
    example_.replace_words(0, tracked_words);
    insert_masks(options_.replace_length == 0 ? 0 : empty_span_count);
  }

  void insert_masks(std::size_t mask_count) {
    if (mask_count == 0) return;
    Positions is_new(example_.get_src().size() + mask_count);
    std::fill_n(is_new.begin(), mask_count, 1);
    random_.shuffle(is_new);
    TrackedWords tracked_words;
    for (std::size_t old_index = 0; const std::size_t is_inserted : is_new) {
      tracked_words.push_back(is_inserted == 1
                                  ? Example::TrackedWord{draw_mask(), Example::kNoOrigin}
                                  : Example::TrackedWord{example_.get_src()[old_index], old_index});
      old_index += 1 - is_inserted;
    }
    context_.counts[kInsertedCounterIndex] += mask_count;
    example_.replace_words(0, tracked_words);
  }

  void rotate() {
    TrackedWords tracked_words = track_words(example_.get_src());
    std::ranges::rotate(tracked_words,
                        tracked_words.begin() +
                            static_cast<std::ptrdiff_t>(random_.next_below(tracked_words.size())));
    example_.replace_words(0, tracked_words);
  }

 private:
  // Indices into the `counter_names` of Bart.
  static constexpr std::size_t kMaskedCounterIndex = 0;
  static constexpr std::size_t kInsertedCounterIndex = 1;

  // Returns 0, each token index for which `is_start` is true, and the token count.
  [[nodiscard]] Positions find_start_indices(const auto& is_start) const {
    Positions starts = make_index_sequence(example_.get_src().size() + 1);
    std::erase_if(starts, [&](std::size_t index) {
      return index > 0 && index < example_.get_src().size() && !is_start(index);
    });
    return starts;
  }

  // Returns span lengths, in units, that sum to `total_length`.
  Positions draw_span_lengths(std::size_t total_length) {
    Positions span_lengths;
    for (; total_length > 0; total_length -= span_lengths.back())
      span_lengths.push_back(
          options_.mask_length == MaskLength::kSpanPoisson ? draw_poisson(total_length) : 1);
    return span_lengths;
  }

  // Draws from a Poisson distribution by counting exponential arrivals, up to `max_count`.
  std::size_t draw_poisson(std::size_t max_count) {
    std::size_t count = 0;
    for (double remaining_time = options_.poisson_lambda;
         count < max_count && (remaining_time += std::log1p(-random_.next_double())) > 0;)
      ++count;
    return count;
  }

  std::string_view draw_mask() {
    return random_.next_double() < options_.random_ratio
               ? draw_token(*context_.fields, /*side=*/0, kMask, random_)
               : kMask;
  }

  const TransformOptions& options_;
  Example& example_;
  const Transform::Context& context_;
  Random& random_;
};

class Bart final : public Transform {
 public:
  explicit Bart(TransformOptions options) : options_(std::move(options)) {
    for (const auto& [name, ratio] : {std::pair("permute_sent_ratio", options_.permute_sent_ratio),
                                      {"mask_ratio", options_.mask_ratio},
                                      {"insert_ratio", options_.insert_ratio},
                                      {"random_ratio", options_.random_ratio},
                                      {"rotate_ratio", options_.rotate_ratio}}) {
      if (!(ratio >= 0 && ratio <= 1))
        throw OptionError(name, fmt::format("{} must be from 0 to 1, got {}", name, ratio));
    }
    if (!(options_.poisson_lambda >= 0.01))
      throw OptionError(
          "poisson_lambda",
          fmt::format("poisson_lambda must be at least 0.01, got {}", options_.poisson_lambda));
    if (options_.replace_length < -1 || options_.replace_length > 1)
      throw OptionError("replace_length", fmt::format("replace_length must be -1, 0 or 1, got {}",
                                                      options_.replace_length));
    if (options_.mask_ratio > 0 && options_.mask_length == MaskLength::kSubword &&
        options_.replace_length == -1)
      throw OptionError("replace_length",
                        "with mask_length subword, replace_length must be 0 or 1, got -1");
  }

  [[nodiscard]] Traits get_traits() const override {
    return {.is_random = true,
            .needs_vocab = true,
            .moves_tokens = true,
            .counter_names = {"masked", "inserted"}};
  }
  [[nodiscard]] Words get_specials(const CorpusOptions& /*corpus*/,
                                   std::size_t side) const override {
    return side == 0 ? Words{kMask} : Words();
  }

  bool apply(Example& example, const Context& context) const override {
    if (context.random == nullptr) return true;
    BartNoise noise(options_, example, context);
    if (options_.permute_sent_ratio > 0) noise.permute_sentences();
    if (options_.mask_ratio > 0) noise.mask_spans();
    noise.insert_masks(scale_count(example.get_src().size(), options_.insert_ratio));
    if (context.random->next_double() < options_.rotate_ratio) noise.rotate();
    return true;
  }

 private:
  TransformOptions options_;
};

}  // namespace

TransformPointer make_bart(const TransformSetup& setup) {
  return std::make_shared<Bart>(setup.options);
}

}  // namespace tokenmill::translation::transforms
