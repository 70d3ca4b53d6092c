#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/vocab/transform.h"

namespace tokenmill::translation {

/// The chain of loaded transforms of each corpus (a source of the recipe). A step is one transform
/// of a chain. Thread-safe.
class TransformChains {
 public:
  /// The arguments of `apply`, which runs the first `max_step_count` transforms of one corpus.
  struct RunContext {
    std::size_t corpus_index;
    std::size_t max_step_count = SIZE_MAX;
    /// Null outside training.
    Random* random = nullptr;
    /// If null, transforms that need a vocabulary are skipped.
    const Fields* fields = nullptr;
  };
  using TransformCounters = std::vector<std::uint64_t>;

  /// `transforms` must be set in each of `corpora`. Throws OptionError and DataError.
  TransformChains(std::vector<CorpusOptions> corpora, const TransformSetup& setup);

  /// Transforms `example`. Returns the name of the transform that dropped it or emptied one of its
  /// sides, or nullopt if the example is kept.
  std::optional<std::string_view> apply(Example& example, const RunContext& run_context,
                                        TransformCounters& counters) const;
  void undo(Example& example, std::size_t corpus_index) const;

  [[nodiscard]] std::size_t get_step_count(std::size_t corpus_index) const {
    return steps_[corpus_index].size();
  }
  /// Returns the number of transforms before the first random one.
  [[nodiscard]] std::size_t count_deterministic_steps(std::size_t corpus_index) const;
  /// Returns the special tokens of the source (0) or the target (1), in corpus and transform order.
  [[nodiscard]] std::vector<std::string> get_specials(std::size_t side) const;
  /// Returns the version of each transform that a corpus uses, by name.
  [[nodiscard]] std::map<std::string, std::string> get_versions() const;
  [[nodiscard]] const std::vector<CorpusOptions>& get_corpora() const { return corpora_; }
  /// Returns the name of each entry of TransformCounters, as `transform.counter`.
  [[nodiscard]] const std::vector<std::string>& get_counter_names() const { return counter_names_; }

 private:
  struct Step {
    std::shared_ptr<const Transform> transform;
    Transform::Traits traits;
    std::size_t first_counter_index;
  };
  using NamedStep = std::pair<const std::string, Step>;

  std::vector<CorpusOptions> corpora_;
  std::map<std::string, Step> steps_by_name_;
  // For each corpus, its steps in order, as pointers into `steps_by_name_`.
  std::vector<std::vector<const NamedStep*>> steps_;
  std::vector<std::string> counter_names_;
};

}  // namespace tokenmill::translation
