#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tokenmill/base/error.h"

/// A fuzz target passes arbitrary bytes to a parser and uses the result. It may reject the input
/// by throwing an Error. Any other exception is a bug.
namespace tokenmill::fuzz {

using Seeds = std::vector<std::string>;

void fuzz_tokenizer_json(std::string_view input);
void fuzz_sentencepiece(std::string_view input);
void fuzz_rank_file(std::string_view input);
void fuzz_model_directory(std::string_view input);
void fuzz_split_pattern(std::string_view input);
void fuzz_plan(std::string_view input);
void fuzz_plan_file(std::string_view input);
void fuzz_rows(std::string_view input);
void fuzz_vocabulary(std::string_view input);
void fuzz_recipe(std::string_view input);
void fuzz_conversation(std::string_view input);
void fuzz_dataset_file(std::string_view input);
void fuzz_loader_state(std::string_view input);

Seeds make_manifest_seeds();
Seeds make_index_seeds();
Seeds make_loader_state_seeds();

struct Target {
  /// Also the name of the target's directory under `inputs/`.
  std::string_view name;
  void (*run)(std::string_view input);
  /// Generates the seed inputs that only the library can produce, such as manifests.
  Seeds (*make_seeds)() = [] { return Seeds(); };
};

inline constexpr Target kTargets[] = {{"tokenizer_json", fuzz_tokenizer_json},
                                      {"sentencepiece", fuzz_sentencepiece},
                                      {"rank_file", fuzz_rank_file},
                                      {"model_directory", fuzz_model_directory},
                                      {"split_pattern", fuzz_split_pattern},
                                      {"plan", fuzz_plan},
                                      {"plan_file", fuzz_plan_file},
                                      {"csv", fuzz_rows},
                                      {"svmlight_and_tags", fuzz_rows},  // `format=tag`.
                                      {"json_and_text", fuzz_rows},
                                      {"vocabulary", fuzz_vocabulary},
                                      {"recipe", fuzz_recipe},
                                      {"conversation", fuzz_conversation},
                                      {"manifest", fuzz_dataset_file, make_manifest_seeds},
                                      {"index", fuzz_dataset_file, make_index_seeds},
                                      {"loader_state", fuzz_loader_state, make_loader_state_seeds}};

/// Reports a bug if `condition` is false. The exception is not an Error, so `try_run` does not
/// catch it.
inline void check_invariant(bool condition, const std::string& message) {
  if (!condition) throw std::logic_error(message);
}

/// Calls `body`. Returns false if it throws an Error, and true if it completes.
bool try_run(const auto& body) try {
  body();
  return true;
} catch (const Error&) {
  return false;
}

/// Returns the first line of `input`, and the text after it.
inline std::pair<std::string_view, std::string_view> split_first_line(std::string_view input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  return {line, input.substr(std::min(line.size() + 1, input.size()))};
}

}  // namespace tokenmill::fuzz
