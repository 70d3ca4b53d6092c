#include "tokenizer/byte_alphabet.h"
#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

namespace tokenmill::pre_tokenizers {
namespace {

const Pattern& get_gpt2_pattern() {
  static const Pattern pattern = Pattern::from_regex(
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
  return pattern;
}

class ByteLevel final : public SteppedPreTokenizer {
 public:
  explicit ByteLevel(Json json) : options_(json) {
    if (options_.add_prefix_space) add_step<PrefixStep>(' ', /*is_first_only=*/false);
    if (options_.use_regex) add_step<SplitStep>(SplitRule{get_gpt2_pattern()});
    add_step<EncodeBytesStep>();
  }
  void write_json(JsonWriter& out) const override { out.value(options_); }

 private:
  byte_alphabet::Options options_;
};

}  // namespace

Pointer make_byte_level(Json json) { return std::make_shared<ByteLevel>(json); }

}  // namespace tokenmill::pre_tokenizers
