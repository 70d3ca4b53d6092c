#include "tokenizer/sequence.h"

#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

namespace tokenmill {
namespace {

constexpr std::string_view kComponentListKey = "pretokenizers";

class Sequence final : public ComponentSequence<PreTokenizer> {
 public:
  using ComponentSequence::ComponentSequence;

  void pre_tokenize(std::vector<Piece>& pieces) const override {
    for (const auto& pre_tokenizer : get_components()) pre_tokenizer->pre_tokenize(pieces);
  }

  [[nodiscard]] std::optional<Steps> get_steps() const override {
    Steps all_steps;
    for (const auto& pre_tokenizer : get_components()) {
      const auto component_steps = pre_tokenizer->get_steps();
      if (!component_steps) return std::nullopt;
      all_steps.append_range(*component_steps);
    }
    return all_steps;
  }
};

}  // namespace

pre_tokenizers::Pointer PreTokenizer::from_components(Components<PreTokenizer> components) {
  return std::make_shared<Sequence>(kComponentListKey, std::move(components));
}

pre_tokenizers::Pointer pre_tokenizers::make_sequence(Json json) {
  return PreTokenizer::from_components(make_components<PreTokenizer>(json[kComponentListKey]));
}

}  // namespace tokenmill
