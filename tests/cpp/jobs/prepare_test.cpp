#include "tokenmill/pipeline/prepare.h"

#include "support.h"
#include "tokenmill/fields/text/text_field.h"

namespace tokenmill::testing {
namespace {

TEST(Prepare, RunsWithoutPython) {
  const std::string directory = create_temp_directory();
  get_local_storage().write(directory + "/rows.jsonl",
                            "{\"text\": \"The mill\"}\n{\"text\": \"\"}\n");
  const Dataset data = prepare({.sources = {{.paths = {directory + "/rows.jsonl"}}},
                                .fields = {TextFieldOptions{.tokenizer = get_demo_directory()}},
                                .output = {.path = directory + "/out"}});

  ASSERT_EQ(data.size(), 1);
  EXPECT_EQ(data.get_manifest().read_row_count, 2);
  EXPECT_EQ(to_json(data.get_manifest().dropped_row_counts), R"({"empty":1})");
  const ArrayRow row = data.get_row(0, 0);
  const std::span stored_ids(static_cast<const std::uint16_t*>(row.data), row.size);
  const std::vector<TokenId> ids(stored_ids.begin(), stored_ids.end());
  EXPECT_EQ(data.load_tokenizer("text").decode(ids, /*skip_special_tokens=*/false),
            "The mill<|endoftext|>");
}

}  // namespace
}  // namespace tokenmill::testing
