#include "tokenmill/loader/loader.h"

#include "support.h"
#include "tokenmill/fields/value/value_field.h"
#include "tokenmill/pipeline/prepare.h"

namespace tokenmill::testing {
namespace {

TEST(Loader, BatchesMatchSpecWithoutPython) {
  const std::string directory = create_temp_directory();
  get_local_storage().write(directory + "/rows.jsonl", "{\"ids\": [1, 2, 3]}\n{\"ids\": [4, 5]}\n");
  const Dataset data = prepare(
      {.sources = {{.paths = {directory + "/rows.jsonl"}}},
       .fields = {ValueFieldOptions{.name = "ids", .dtype = ValueType::kInt32, .list = true}},
       .output = {.path = directory + "/out"}});
  const Loader loader({data}, {.length = 3, .batch_size = 2, .shuffle = false});
  Prefetcher batches(loader.steps());
  const auto batch = batches.next();
  EXPECT_EQ(batches.next(), nullptr);
  const auto labels = (*batch)["labels"].elements<std::int64_t>();
  EXPECT_EQ(std::vector(labels.begin(), labels.end()),
            (std::vector<std::int64_t>{-100, 2, 3, -100, 5, -100}));
  EXPECT_TRUE(batch->mismatches(loader.get_spec(), /*exact_match=*/true).empty());

  SpecDict expected_spec;
  expected_spec.add("input_ids", {TensorSpec("b, t", "int64").within({0, 5})});
  expected_spec.add("labels", {TensorSpec("b, 4")});
  const auto mismatches = batch->mismatches({expected_spec});
  ASSERT_EQ(mismatches.size(), 2);
  EXPECT_EQ(mismatches[0].format_message(), "input_ids: expected values in [0, 5), found 5");
  EXPECT_EQ(mismatches[1].format_message(), "labels: expected shape (b, 4), found (2, 3)");
}

}  // namespace
}  // namespace tokenmill::testing
