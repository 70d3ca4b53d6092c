#include "translation/transforms/transforms.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/names.h"
#include "tokenmill/base/error.h"

namespace tokenmill::translation {
namespace transforms {
namespace {

constexpr auto kBuiltInTransforms =
    std::to_array<std::pair<std::string_view, TransformPointer (*)(const TransformSetup&)>>(
        {{"filtertoolong", make_filtertoolong},
         {"filtertooshort", make_filtertooshort},
         {"prefix", make_prefix},
         {"suffix", make_suffix},
         {"sentencepiece", make_sentencepiece},
         {"bpe", make_bpe},
         {"tokendrop", make_tokendrop},
         {"tokenmask", make_tokenmask},
         {"switchout", make_switchout},
         {"bart", make_bart},
         {"filterfeats", make_filterfeats},
         {"inferfeats", make_inferfeats}});

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const TransformFactory>> factories;
};

// The registry is never destroyed, because a factory may hold objects of a host language, such as
// Python, whose runtime shuts down before static destructors run.
Registry& get_registry() {
  static auto* const registry = new Registry;
  return *registry;
}

}  // namespace

bool is_built_in(std::string_view name) {
  return std::ranges::any_of(kBuiltInTransforms,
                             [&](const auto& entry) { return entry.first == name; });
}

TransformPointer make_transform(const std::string& name, const TransformSetup& setup) {
  std::vector<std::string_view> names;
  for (const auto& [built_in_name, factory] : kBuiltInTransforms) {
    if (names.emplace_back(built_in_name) == name) return factory(setup);
  }
  std::unique_lock lock(get_registry().mutex);
  if (const auto entry = get_registry().factories.find(name);
      entry != get_registry().factories.end()) {
    const auto factory = entry->second;
    lock.unlock();
    return (*factory)(setup);
  }
  throw OptionError(
      "transforms",
      fmt::format("no transform {}{}; use one of {}, or register your own first", quote(name),
                  format_suggestion(name, names), fmt::join(names, ", ")));
}

std::string get_profile_version(Profile profile) {
  return std::string(profile == Profile::kV3 ? kV3Version : "");
}

TrackedWords track_words(const Words& words) {
  TrackedWords tracked_words;
  tracked_words.reserve(words.size());
  for (const std::string_view word : words) tracked_words.push_back({word, tracked_words.size()});
  return tracked_words;
}

bool starts_word(const Words& tokens, std::size_t index, TransformOptions::SubwordMarker marker) {
  constexpr std::string_view kJoiner = "￭";
  if (index == 0) return true;
  if (marker == TransformOptions::SubwordMarker::kSpacer) return tokens[index].starts_with(kSpacer);
  return !tokens[index].starts_with(kJoiner) && !tokens[index - 1].ends_with(kJoiner) &&
         !tokens[index - 1].ends_with(kContinuationMarker);
}

std::string_view draw_token(const Fields& fields, std::size_t side, std::string_view excluded_token,
                            Random& random) {
  constexpr int kMaxDraws = 64;
  const Vocab& vocab = side == 0 ? fields.src : fields.tgt;
  const auto is_eligible = [&](std::string_view token) {
    return token != excluded_token && !token.starts_with(Vocab::kPaddingTokenPrefix) &&
           !fields.is_special(token);
  };
  // Use rejection sampling first, and list the eligible tokens only if that fails.
  for (int draw = 0; draw < kMaxDraws; ++draw) {
    if (const std::string_view token = vocab.get_token(random.next_below(vocab.size()));
        is_eligible(token))
      return token;
  }
  Words candidates = vocab.get_tokens();
  std::erase_if(candidates, std::not_fn(is_eligible));
  return candidates.empty() ? excluded_token : candidates[random.next_below(candidates.size())];
}

}  // namespace transforms

void register_transform(const std::string& name, TransformFactory factory) {
  if (transforms::is_built_in(name))
    throw UsageError(fmt::format("the transform {} is built in; choose another name", quote(name)));
  // The replaced factory is destroyed only after the lock is released.
  auto stored_factory = std::make_shared<const TransformFactory>(std::move(factory));
  const std::lock_guard lock(transforms::get_registry().mutex);
  stored_factory.swap(transforms::get_registry().factories[name]);
}

}  // namespace tokenmill::translation
