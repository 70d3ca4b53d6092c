#include "translation/vocab/transform_chains.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"
#include "translation/transforms/transforms.h"

namespace tokenmill::translation {

TransformChains::TransformChains(std::vector<CorpusOptions> corpora, const TransformSetup& setup)
    : corpora_(std::move(corpora)) {
  for (const CorpusOptions& corpus : corpora_) {
    auto& steps = steps_.emplace_back();
    for (const std::string& name : corpus.transforms.value()) {
      const auto [entry, is_new] = steps_by_name_.try_emplace(name);
      steps.push_back(&*entry);
      if (!is_new) continue;
      Step& step = entry->second;
      step.transform = transforms::make_transform(name, setup);
      step.traits = step.transform->get_traits();
      step.first_counter_index = counter_names_.size();
      for (const std::string& counter : step.traits.counter_names)
        counter_names_.push_back(fmt::format("{}.{}", name, counter));
      if (step.traits.moves_tokens && setup.settings.lambda_align > 0)
        throw OptionError(
            "lambda_align",
            fmt::format("the transform {} moves tokens, which would invalidate the word alignment; "
                        "align the transformed text instead, or remove `lambda_align`",
                        name));
    }
  }
}

std::optional<std::string_view> TransformChains::apply(Example& example,
                                                       const RunContext& run_context,
                                                       TransformCounters& counters) const {
  counters.resize(counter_names_.size());
  for (std::size_t step_index = 0;
       step_index < std::min(run_context.max_step_count, get_step_count(run_context.corpus_index));
       ++step_index) {
    const auto& [name, step] = *steps_[run_context.corpus_index][step_index];
    if (step.traits.needs_vocab && run_context.fields == nullptr) continue;
    const Transform::Context context{
        corpora_[run_context.corpus_index], run_context.random, run_context.fields,
        std::span(counters).subspan(step.first_counter_index, step.traits.counter_names.size())};
    if (!step.transform->apply(example, context) || example.has_empty_side()) return name;
  }
  return std::nullopt;
}

void TransformChains::undo(Example& example, std::size_t corpus_index) const {
  for (std::size_t step_index = get_step_count(corpus_index); step_index-- > 0;)
    steps_[corpus_index][step_index]->second.transform->undo(example, corpora_[corpus_index]);
}

std::size_t TransformChains::count_deterministic_steps(std::size_t corpus_index) const {
  const auto& steps = steps_[corpus_index];
  return std::ranges::find_if(steps,
                              [](const NamedStep* step) { return step->second.traits.is_random; }) -
         steps.begin();
}

std::vector<std::string> TransformChains::get_specials(std::size_t side) const {
  std::vector<std::string> specials;
  for (std::size_t corpus_index = 0; corpus_index < corpora_.size(); ++corpus_index) {
    for (const NamedStep* step : steps_[corpus_index]) {
      for (const std::string_view special :
           step->second.transform->get_specials(corpora_[corpus_index], side)) {
        if (!std::ranges::contains(specials, special)) specials.emplace_back(special);
      }
    }
  }
  return specials;
}

std::map<std::string, std::string> TransformChains::get_versions() const {
  std::map<std::string, std::string> versions;
  for (const auto& [name, step] : steps_by_name_) versions.emplace(name, step.traits.version);
  return versions;
}

}  // namespace tokenmill::translation
