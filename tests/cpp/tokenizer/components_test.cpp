#include <string>
#include <vector>

#include "support.h"
#include "tokenmill/base/error.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill::testing {
namespace {

constexpr std::string_view kWordLevelJson = R"({
  "pre_tokenizer": {"type": "Whitespace"},
  "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "the": 1, "mill": 2}}})";

class HyphenRemover final : public Normalizer {
  void normalize(NormalizedString& text) const override {
    Rewrite rewrite(text);
    for (std::size_t offset = 0; offset < text.get_text().size(); ++offset) {
      if (text.get_text()[offset] == '-') rewrite.remove({offset, offset + 1});
    }
    rewrite.commit();
  }
};

class BracketDecoder final : public Decoder {
  void decode_chain(std::vector<std::string>& tokens) const override {
    for (std::string& token : tokens) token.insert(0, "[").append("]");
  }
};

TEST(Components, CustomComponentsPreserveOffsetsAndCannotBeSerialized) {
  Definition definition = Tokenizer::from_json(kWordLevelJson).get_definition();
  definition.normalizer = std::make_shared<HyphenRemover>();
  definition.decoder = std::make_shared<BracketDecoder>();
  const Tokenizer tokenizer(definition);

  const Encoding encoding = tokenizer.encode("t-he mi--ll é");
  EXPECT_EQ(encoding.ids(), (std::vector<TokenId>{1, 2, 0}));
  std::vector<std::uint32_t> bounds;
  for (const auto location : encoding.get_locations())
    bounds.insert(bounds.end(), {location.begin, location.end});
  EXPECT_EQ(bounds, (std::vector<std::uint32_t>{0, 4, 5, 11, 12, 14}));
  EXPECT_EQ(tokenizer.decode(tokenizer.encode_ids("mi-ll the")), "[mill][the]");
  EXPECT_THROW(to_json(definition), UsageError);
}

}  // namespace
}  // namespace tokenmill::testing
