#include "tokenizer/sequence.h"

#include "tokenizer/decoders/decoders.h"

namespace tokenmill {
namespace {

constexpr std::string_view kComponentListKey = "decoders";

class Sequence final : public ComponentSequence<Decoder> {
 public:
  using ComponentSequence::ComponentSequence;

  void decode_chain(std::vector<std::string>& tokens) const override {
    for (const auto& decoder : get_components()) decoder->decode_chain(tokens);
  }
};

}  // namespace

decoders::Pointer Decoder::from_components(Components<Decoder> components) {
  return std::make_shared<Sequence>(kComponentListKey, std::move(components));
}

decoders::Pointer decoders::make_sequence(Json json) {
  return Decoder::from_components(make_components<Decoder>(json[kComponentListKey]));
}

}  // namespace tokenmill
