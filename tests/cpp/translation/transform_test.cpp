#include "tokenmill/vocab/transform.h"

#include <algorithm>

#include "support.h"
#include "tokenmill/loader/loader.h"
#include "tokenmill/pipeline/prepare.h"
#include "tokenmill/translation/words_field.h"
#include "translation/count_vocab.h"

namespace tokenmill::testing {
namespace {

using translation::count_vocab;
using translation::Example;
using translation::register_transform;
using translation::TransformSetup;

class ReverseTarget final : public Transform {
 public:
  bool apply(Example& example, const Context& /*context*/) const override {
    std::ranges::reverse(example.get_tgt());
    return true;
  }
};

TEST(Transform, CustomTransformAppliesToVocabAndBatches) {
  register_transform("reverse",
                     [](const TransformSetup&) { return std::make_shared<ReverseTarget>(); });
  const std::string directory = create_temp_directory();
  get_local_storage().write(directory + "/en", "the mill\n");
  get_local_storage().write(directory + "/fr", "le moulin\n");
  const Recipe recipe{
      .sources = {{.files = {{"src", directory + "/en"}, {"tgt", directory + "/fr"}}}},
      .fields = {WordsFieldOptions{
          .vocabs = {.src = {directory + "/v.en"}, .tgt = {directory + "/v.fr"}},
          .transforms = {"reverse"}}},
      .output = {.path = directory + "/out"}};
  count_vocab(recipe);
  EXPECT_EQ(get_local_storage().map(directory + "/v.fr").bytes, "moulin\t1\nle\t1\n");

  const Loader loader({prepare(recipe)}, {});
  const auto batch = loader.steps().batch(0);
  const auto target = (*batch)["tgt"].elements<std::int64_t>();
  EXPECT_EQ(std::vector(target.begin(), target.end()), (std::vector<std::int64_t>{2, 5, 4, 3}));
  EXPECT_TRUE(batch->mismatches(loader.get_spec(), /*exact_match=*/true).empty());
}

}  // namespace
}  // namespace tokenmill::testing
