#include "tokenizer/sequence.h"

#include "tokenizer/processors/processors.h"

namespace tokenmill {
namespace {

constexpr std::string_view kComponentListKey = "processors";

class Sequence final : public ComponentSequence<PostProcessor> {
 public:
  using ComponentSequence::ComponentSequence;

  void process(std::vector<Encoding>& encodings, bool add_special_tokens) const override {
    for (const auto& processor : get_components())
      processor->process(encodings, add_special_tokens);
  }
  [[nodiscard]] std::size_t count_added_tokens(bool is_pair) const override {
    std::size_t token_count = 0;
    for (const auto& processor : get_components())
      token_count += processor->count_added_tokens(is_pair);
    return token_count;
  }
};

}  // namespace

processors::Pointer PostProcessor::from_components(Components<PostProcessor> components) {
  return std::make_shared<Sequence>(kComponentListKey, std::move(components));
}

processors::Pointer processors::make_sequence(Json json) {
  return PostProcessor::from_components(make_components<PostProcessor>(json[kComponentListKey]));
}

}  // namespace tokenmill
