#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "support/convert.h"
#include "support/keywords.h"
#include "tokenmill/base/error.h"
#include "tokenmill/vocab/transform.h"

namespace tokenmill::bindings {
namespace {

using translation::CorpusOptions;
using translation::Example;
using translation::register_transform;
using translation::split_words;
using translation::TransformSetup;
using translation::Words;

// Calls the Python function `apply(sides, features, seed, vocabs)`, where `sides` holds the source
// words and any target words. The function returns the new sides, the new features and its counter
// increments, or None to drop the example.
class PythonTransform final : public Transform {
 public:
  PythonTransform(nb::object apply, Traits traits, std::array<std::vector<std::string>, 2> specials)
      : apply_(std::move(apply)), traits_(std::move(traits)), specials_(std::move(specials)) {}
  PythonTransform(const PythonTransform&) = delete;
  PythonTransform& operator=(const PythonTransform&) = delete;
  ~PythonTransform() override {
    const nb::gil_scoped_acquire gil;
    apply_.reset();
  }

  [[nodiscard]] Traits get_traits() const override { return traits_; }
  [[nodiscard]] Words get_specials(const CorpusOptions& /*corpus*/,
                                   std::size_t side) const override {
    return {specials_.at(side).begin(), specials_.at(side).end()};
  }

  bool apply(Example& example, const Context& context) const override {
    const nb::gil_scoped_acquire gil;
    const auto to_word_list = [](const Words& words) { return to_list(words, to_str); };
    const bool is_seeded = context.random != nullptr && traits_.is_random;
    const nb::object result =
        apply_(to_list(example.get_sides(), to_word_list), to_list(example.features, to_word_list),
               is_seeded ? nb::cast((*context.random)()) : nb::none(),
               traits_.needs_vocab ? nb::cast(std::array{context.fields->src, context.fields->tgt})
                                   : nb::none());
    if (result.is_none()) return false;
    const auto read_word_lists = [&](std::span<Words> lists, nb::handle returned) {
      if (nb::len(returned) != lists.size())
        throw UsageError("a transform cannot add or remove a side or a feature");
      for (std::size_t index = 0; index < lists.size(); ++index) {
        const std::size_t original_size = lists[index].size();
        read_words(returned[index], example, lists[index]);
        if (!traits_.moves_tokens && lists[index].size() != original_size)
          throw UsageError("a transform changed the number of tokens; set its moves_tokens = True");
      }
    };
    read_word_lists(example.get_sides(), result[0]);
    read_word_lists(example.features, result[1]);
    for (std::size_t index = 0; index < context.counts.size(); ++index)
      context.counts[index] += nb::cast<std::uint64_t>(result[2][index]);
    return true;
  }

 private:
  static void read_words(nb::handle returned, Example& example, Words& out) {
    if (nb::isinstance<nb::str>(returned)) throw_type_error("a list of words", returned);
    out.clear();
    Buffer<char> converted;
    for (const nb::handle item : returned) {
      if (!nb::isinstance<nb::str>(item)) throw_type_error("a word", item);
      const std::string_view word =
          out.emplace_back(example.store_word(to_text_view(item).to_utf8(converted)));
      Words parts;
      split_words(word, parts);
      if (parts.size() != 1 || parts[0] != word)
        throw UsageError("a transform returned the word " + quote(word) +
                         "; a word must be non-empty and have no whitespace");
    }
  }

  nb::object apply_;
  Traits traits_;
  // The special tokens of the source (index 0) and of the target (index 1).
  std::array<std::vector<std::string>, 2> specials_;
};

void register_python_transform(const std::string& name, nb::object apply,
                               std::string_view keywords) {
  Transform::Traits traits;
  std::array<std::vector<std::string>, 2> specials;
  parse_keywords(keywords, "register", [&](OptionReader& read) {
    read("is_random", traits.is_random);
    read("needs_vocab", traits.needs_vocab);
    read("moves_tokens", traits.moves_tokens);
    read("counters", traits.counter_names);
    read("version", traits.version);
    read("src_specials", specials[0]);
    read("tgt_specials", specials[1]);
  });
  const auto transform = std::make_shared<const PythonTransform>(
      std::move(apply), std::move(traits), std::move(specials));
  register_transform(name, [transform](const TransformSetup&) {
    return std::shared_ptr<const Transform>(transform);
  });
}

}  // namespace

void init_transforms(nb::module_& module) {
  module.def("register_transform", register_python_transform);
}

}  // namespace tokenmill::bindings
