#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tokenmill/base/error.h"
#include "translation/transforms/transforms.h"

namespace tokenmill::translation::transforms {
namespace {

// The base of the transforms that alter k random tokens among the n tokens of the source or target.
// k is less than n, and has probability proportional to exp(-k * temperature).
class TokenNoise : public Transform {
 public:
  TokenNoise(const char* option, double temperature) : temperature_(temperature) {
    if (!(temperature >= 0))
      throw OptionError(option, fmt::format("{} must be 0 or more, got {}", option, temperature));
  }

 protected:
  [[nodiscard]] std::vector<std::size_t> draw_positions(std::size_t token_count,
                                                        const Context& context) const {
    if (context.random == nullptr) return {};
    const double uniform = context.random->next_double();
    const auto token_count_as_double = static_cast<double>(token_count);
    // The inverse CDF of a geometric distribution that is truncated at n.
    const double sampled_count =
        temperature_ == 0
            ? uniform * token_count_as_double
            : -std::log1p(uniform * std::expm1(-temperature_ * token_count_as_double)) /
                  temperature_;
    const std::size_t selected_count =
        std::min(static_cast<std::size_t>(sampled_count), token_count - 1);
    std::vector<std::size_t> positions(selected_count > 0 ? token_count : 0);
    std::ranges::iota(positions, 0);
    context.random->partial_shuffle(positions, selected_count);
    positions.resize(selected_count);
    context.counts[0] += selected_count;
    return positions;
  }

 private:
  double temperature_;
};

class TokenDrop final : public TokenNoise {
 public:
  using TokenNoise::TokenNoise;
  [[nodiscard]] Traits get_traits() const override {
    return {.is_random = true, .moves_tokens = true, .counter_names = {"deleted"}};
  }
  bool apply(Example& example, const Context& context) const override {
    for (std::size_t side = 0; side < example.get_sides().size(); ++side) {
      TrackedWords tracked_words = track_words(example.words[side]);
      for (const std::size_t index : draw_positions(tracked_words.size(), context))
        tracked_words[index].word = {};
      std::erase_if(tracked_words, [](const Example::TrackedWord& tracked_word) {
        return tracked_word.word.empty();
      });
      example.replace_words(side, tracked_words);
    }
    return true;
  }
};

class TokenMask final : public TokenNoise {
 public:
  using TokenNoise::TokenNoise;
  [[nodiscard]] Traits get_traits() const override {
    return {.is_random = true, .counter_names = {"masked"}};
  }
  [[nodiscard]] Words get_specials(const CorpusOptions& /*corpus*/,
                                   std::size_t side) const override {
    return side == 0 ? Words{kMask} : Words();
  }
  bool apply(Example& example, const Context& context) const override {
    for (const std::size_t index : draw_positions(example.get_src().size(), context))
      example.get_src()[index] = kMask;
    return true;
  }
};

class SwitchOut final : public TokenNoise {
 public:
  using TokenNoise::TokenNoise;
  [[nodiscard]] Traits get_traits() const override {
    return {.is_random = true, .needs_vocab = true, .counter_names = {"switched"}};
  }
  bool apply(Example& example, const Context& context) const override {
    for (std::size_t side = 0; side < example.get_sides().size(); ++side) {
      Words& words = example.words[side];
      for (const std::size_t index : draw_positions(words.size(), context))
        words[index] = draw_token(*context.fields, side, words[index], *context.random);
    }
    return true;
  }
};

}  // namespace

TransformPointer make_tokendrop(const TransformSetup& setup) {
  return std::make_shared<TokenDrop>("tokendrop_temperature", setup.options.tokendrop_temperature);
}
TransformPointer make_tokenmask(const TransformSetup& setup) {
  return std::make_shared<TokenMask>("tokenmask_temperature", setup.options.tokenmask_temperature);
}
TransformPointer make_switchout(const TransformSetup& setup) {
  return std::make_shared<SwitchOut>("switchout_temperature", setup.options.switchout_temperature);
}

}  // namespace tokenmill::translation::transforms
