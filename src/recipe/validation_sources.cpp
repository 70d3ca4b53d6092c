#include "recipe/validation_sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/names.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// OpenNMT's name for the validation corpus. A recipe may list it without having such a source.
constexpr std::string_view kOpenNmtValidationName = "valid";
constexpr EnumNames<4> kValidationWords{"valid", "validation", "val", "dev"};
constexpr EnumNames<7> kEvaluationWords{"test",    "testing", "eval",   "evaluation",
                                        "holdout", "heldout", "devtest"};
constexpr EnumNames<3> kFillerWords{"set", "data", "split"};

using NameWords = std::vector<std::string>;

bool is_split_word(std::string_view word) {
  return word == "train" || std::ranges::contains(kValidationWords, word) ||
         std::ranges::contains(kEvaluationWords, word);
}

// Returns the runs of ASCII letters in `name`, in lowercase and without kFillerWords: "Dev-Set_2"
// and "devset" give {"dev"}, and "held_out" gives {"heldout"}.
NameWords split_name(std::string_view name) {
  NameWords words(1);
  for (const unsigned char character : name) {
    if (std::isalpha(character) != 0) {
      words.back() += static_cast<char>(std::tolower(character));
    } else if (words.back() != "held" && words.back() != "hold") {
      words.emplace_back();
    }
  }
  for (std::string& word : words) {
    for (const std::string_view filler : kFillerWords) {
      const std::size_t stem_size = word.size() - filler.size();
      if (word.ends_with(filler) && (stem_size == 0 || is_split_word(word.substr(0, stem_size))))
        word.resize(stem_size);
    }
  }
  std::erase(words, "");
  return words;
}

bool is_validation_name(const NameWords& words) {
  return words.size() == 1 && std::ranges::contains(kValidationWords, words[0]);
}

// Returns true if the name with `words` suggests evaluation data. "dev", "test" and "eval" also
// occur in names of training data, as in "dev_docs". In a name of several words, such a word
// therefore counts only if replacing it with "train" or removing it gives one of `all_names`, or if
// it is the last word and another source is named "train".
bool is_ambiguous_name(const NameWords& words, const std::vector<NameWords>& all_names) {
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const bool is_validation_word = std::ranges::contains(kValidationWords, word);
    if (!is_validation_word && !std::ranges::contains(kEvaluationWords, word)) continue;
    if (words.size() == 1 || (is_validation_word && word != "dev")) return true;
    NameWords training_name = words;
    training_name[index] = "train";
    if (std::ranges::contains(all_names, training_name)) return true;
    if (index + 1 == words.size() && std::ranges::contains(all_names, NameWords{"train"}))
      return true;
    training_name.erase(training_name.begin() + static_cast<std::ptrdiff_t>(index));
    if (std::ranges::contains(all_names, training_name)) return true;
  }
  return false;
}

void check_listed_names(const Recipe& recipe, const std::string& option,
                        const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (name == kOpenNmtValidationName ||
        std::ranges::contains(recipe.sources, name, &SourceOptions::name))
      continue;
    recipe.fail(option, fmt::format("{} must name a source, and there is no source {}", option,
                                    quote(name)));
  }
}

}  // namespace

std::vector<std::string> find_validation_sources(const Recipe& recipe) {
  const ValidationOptions& options = recipe.validation;
  check_listed_names(recipe, "validation.source", options.source);
  check_listed_names(recipe, "validation.train_on", options.train_on);
  std::vector<NameWords> all_names;
  all_names.reserve(recipe.sources.size());
  for (const SourceOptions& source : recipe.sources) all_names.push_back(split_name(source.name));

  std::vector<std::string> held_out;
  for (const SourceOptions& source : recipe.sources) {
    const std::string& name = source.name;
    const bool is_listed = std::ranges::contains(options.source, name);
    if (std::ranges::contains(options.train_on, name)) {
      if (!is_listed) continue;
      recipe.fail("validation.train_on",
                  fmt::format("the source {} is in both validation.source and validation.train_on; "
                              "remove it from one",
                              quote(name)));
    }
    // A recipe with one source prepares a single split, so evaluation rows cannot leak into
    // training data.
    if (!is_listed && recipe.sources.size() == 1 && name != kOpenNmtValidationName) continue;
    const NameWords words = split_name(name);
    if (is_listed || is_validation_name(words)) {
      held_out.push_back(name);
    } else if (is_ambiguous_name(words, all_names)) {
      recipe.fail("sources." + name + ".",
                  fmt::format("the source {} is named like evaluation data; list it in "
                              "validation.source to hold it out, or in validation.train_on to "
                              "train on it",
                              quote(name)));
    }
  }
  if (!held_out.empty() && held_out.size() == recipe.sources.size())
    recipe.fail("sources",
                fmt::format("the source {} is for validation; add one to train on, or rename it",
                            quote(held_out.front())));
  return held_out;
}

}  // namespace tokenmill
