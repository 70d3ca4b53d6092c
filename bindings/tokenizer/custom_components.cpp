#include <nanobind/stl/vector.h>

#include "tokenizer/components.h"

namespace tokenmill::bindings {
namespace {

template <class Kind>
class CustomComponent : public Kind {
 public:
  explicit CustomComponent(nb::callable function) : function_(std::move(function)) {}
  ~CustomComponent() override {
    const nb::gil_scoped_acquire gil;
    function_.reset();
  }
  [[nodiscard]] bool is_deterministic() const final { return false; }

 protected:
  // The Python function receives a copy of `value`, which it may retain, and returns the new value.
  template <class Value>
  Value call_function(Value value) const {
    const nb::gil_scoped_acquire gil;
    return nb::cast<Value>(function_(std::move(value)));
  }

 private:
  nb::object function_;
};

struct CustomNormalizer final : CustomComponent<Normalizer> {
  using CustomComponent::CustomComponent;
  void normalize(NormalizedString& text) const override { text = call_function(text.to_owned()); }
};

struct CustomPreTokenizer final : CustomComponent<PreTokenizer> {
  using CustomComponent::CustomComponent;
  void pre_tokenize(std::vector<Piece>& pieces) const override {
    for (Piece& piece : pieces) piece.text = piece.text.to_owned();
    pieces = call_function(std::move(pieces));
  }
};

struct CustomDecoder final : CustomComponent<Decoder> {
  using CustomComponent::CustomComponent;
  void decode_chain(std::vector<std::string>& tokens) const override {
    tokens = call_function(std::move(tokens));
  }
};

}  // namespace

ComponentHandle<Normalizer> make_custom_normalizer(nb::callable normalize) {
  return {std::make_shared<CustomNormalizer>(std::move(normalize))};
}
ComponentHandle<PreTokenizer> make_custom_pre_tokenizer(nb::callable pre_tokenize) {
  return {std::make_shared<CustomPreTokenizer>(std::move(pre_tokenize))};
}
ComponentHandle<Decoder> make_custom_decoder(nb::callable decode_chain) {
  return {std::make_shared<CustomDecoder>(std::move(decode_chain))};
}

}  // namespace tokenmill::bindings
