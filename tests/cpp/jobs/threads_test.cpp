// Every multithreaded operation must match its single-threaded result. TSan also runs these tests.

#include <algorithm>

#include "base/parallel.h"
#include "support.h"
#include "tokenizer/training/tokenizer_template.h"
#include "tokenmill/dataset/checks.h"
#include "tokenmill/dataset/export.h"
#include "tokenmill/fields/text/text_field.h"
#include "tokenmill/loader/loader.h"
#include "tokenmill/pipeline/prepare.h"
#include "tokenmill/tabular/features_field.h"
#include "tokenmill/translation/words_field.h"

namespace tokenmill::testing {
namespace {

constexpr std::size_t kThreadCount = 4;

std::vector<std::string> generate_texts(std::size_t text_count) {
  Random random(1);
  std::vector<std::string> texts(text_count);
  std::ranges::generate(texts, [&] { return "a" + random.generate_text(40); });
  return texts;
}

TEST(Threads, ShareTokenizerAndEncodingWithoutWarmUp) {
  const std::vector<std::string> texts = generate_texts(3000);
  const std::vector<TextView> views(texts.begin(), texts.end());
  const Tokenizer reference = Tokenizer::from_file(get_demo_directory());
  IdBatch expected;
  reference.encode_batch_ids(views, {}, expected);
  const std::vector<std::string> decoded = reference.decode_batch(expected);

  const Tokenizer tokenizer = Tokenizer::from_file(get_demo_directory());
  const Encoding shared_encoding = Tokenizer::from_file(get_demo_directory()).encode(texts[0]);
  run_threads(kThreadCount, [&](std::size_t) {
    EXPECT_EQ(shared_encoding.get_locations().size(), shared_encoding.size());
    IdBatch batch;
    tokenizer.encode_batch_ids(views, {.thread_count = 2}, batch);
    EXPECT_TRUE(std::ranges::equal(batch.ids, expected.ids));
    EXPECT_TRUE(tokenizer.decode_batch(batch, /*skip_special_tokens=*/true, /*thread_count=*/2) ==
                decoded);
  });
}

TEST(Threads, TrainingIsIndependentOfThreadCount) {
  const std::vector<std::string> texts = generate_texts(2000);
  for (const ModelType type : {ModelType::kBpe, ModelType::kUnigram}) {
    const auto train_with_threads = [&](std::size_t thread_count) {
      TokenizerTemplate tokenizer_template(type);
      tokenizer_template.trainer_options.vocab_size = 400;
      TokenizerTrainer trainer = tokenizer_template.create_trainer();
      trainer.add_in_parallel(std::vector<TextView>(texts.begin(), texts.end()), thread_count);
      JsonWriter out;
      trainer.finish(thread_count).definition.write_json(out);
      return out.take();
    };
    EXPECT_EQ(train_with_threads(kThreadCount), train_with_threads(1));
  }
}

class ThreadsInAJob : public ::testing::TestWithParam<FieldOptions> {};

TEST_P(ThreadsInAJob, PrepareVerifyExportAndLoadAreIndependentOfThreadCount) {
  const std::string directory = create_temp_directory();
  std::string lines;
  for (const std::string& text : generate_texts(6000)) {
    JsonWriter out;
    out.object([&] {
      for (const char* column : {"text", "src", "tgt"}) out.member(column, text);
      out.member("x", std::array{text.size(), lines.size()});
    });
    lines += out.take() + "\n";
  }
  get_local_storage().write(directory + "/rows.jsonl", lines);

  const auto run_with_threads = [&](std::size_t thread_count) {
    const std::string output = directory + "/" + std::to_string(thread_count);
    const Dataset data = prepare({.sources = {{.paths = {directory + "/rows.jsonl"}}},
                                  .fields = {GetParam()},
                                  .output = {.path = output, .shard_size = 1 << 20}},
                                 {.threads = thread_count});
    EXPECT_GT(data.get_manifest().shards.size(), 1);
    EXPECT_TRUE(verify_dataset(data, thread_count).empty());
    export_dataset(data, {.path = output + ".jsonl", .thread_count = thread_count});
    std::string results = to_json(data.get_manifest().shards) + read_file(output + ".jsonl");
    const Loader loader({data}, {.packing = Packing::kPad, .batch_size = 64});
    Prefetcher batches(loader.steps());
    while (const auto batch = batches.next()) results += batch->items[0].bytes.view();
    return results;
  };
  EXPECT_TRUE(run_with_threads(kThreadCount) == run_with_threads(1));
}

INSTANTIATE_TEST_SUITE_P(Threads, ThreadsInAJob,
                         ::testing::Values(TextFieldOptions{.tokenizer = get_demo_directory()},
                                           WordsFieldOptions{},
                                           FeaturesFieldOptions{.column = "x"}));

}  // namespace
}  // namespace tokenmill::testing
