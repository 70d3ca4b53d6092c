#include "tokenizer/sequence.h"

#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill {
namespace {

constexpr std::string_view kComponentListKey = "normalizers";

class Sequence final : public ComponentSequence<Normalizer> {
 public:
  using ComponentSequence::ComponentSequence;

  void normalize(NormalizedString& text) const override {
    for (const auto& normalizer : get_components()) normalizer->normalize(text);
  }
  bool can_split(SplitContext& context) const override {
    return std::ranges::all_of(
        get_components(), [&](const auto& normalizer) { return normalizer->can_split(context); });
  }
};

}  // namespace

normalizers::Pointer Normalizer::from_components(Components<Normalizer> components) {
  return std::make_shared<Sequence>(kComponentListKey, std::move(components));
}

normalizers::Pointer normalizers::make_sequence(Json json) {
  return Normalizer::from_components(make_components<Normalizer>(json[kComponentListKey]));
}

}  // namespace tokenmill
