#include <vector>

#include "support.h"
#include "tokenmill/base/error.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill::testing {
namespace {

std::vector<TokenId> to_vector(std::span<const TokenId> ids) { return {ids.begin(), ids.end()}; }

std::vector<TokenId> encode_with_reference_path(const Tokenizer& tokenizer, const std::string& text,
                                                IdOptions options = {}) {
  const EncodingOptions reference_options{.add_special_tokens = options.add_special_tokens,
                                          .parse_special_tokens = options.parse_special_tokens,
                                          .use_reference_path = true};
  return tokenizer.encode({{{text}}}, reference_options).ids();
}

TEST(Plan, MatchesReferencePath) {
  for_each_simd_target([] {
    const Tokenizer tokenizer = Tokenizer::from_file(get_demo_directory());
    Random random(1);
    for (std::size_t run_count = 0; run_count < 400; ++run_count) {
      const std::string text = random.generate_text(run_count == 399 ? 30000 : run_count);
      const IdOptions options{.parse_special_tokens = run_count % 2 == 0};
      ASSERT_EQ(to_vector(tokenizer.encode_ids(text, options)),
                encode_with_reference_path(tokenizer, text, options))
          << text;
    }
  });
}

TEST(Plan, SplitPointsPreserveIds) {
  const Tokenizer tokenizer = Tokenizer::from_file(get_demo_directory());
  const IdOptions no_special_tokens{.add_special_tokens = false};
  Random random(2);
  std::size_t split_count = 0;
  for (int iteration = 0; iteration < 2000; ++iteration) {
    const std::string text = random.generate_text(40);
    const auto split_offset = tokenizer.find_split_offset(text, random.next_below(text.size()));
    if (!split_offset) continue;
    ++split_count;
    Buffer<TokenId> concatenated =
        tokenizer.encode_ids(text.substr(0, *split_offset), no_special_tokens);
    concatenated.append(tokenizer.encode_ids(
        text.substr(*split_offset), {.add_special_tokens = false, .continues_text = true}));
    ASSERT_EQ(to_vector(concatenated),
              encode_with_reference_path(tokenizer, text, no_special_tokens))
        << text << " split at " << *split_offset;
  }
  EXPECT_GT(split_count, 500);
}

TEST(Plan, RemainsExactWhenCacheIsFull) {
  const Tokenizer tokenizer = Tokenizer::from_file(get_demo_directory());
  Random random(3);
  std::string text;
  // Unique words, whose entries exceed the cache's 16 MiB, alternate with short repeated words.
  for (int offset = 0; offset < 5'000'000; ++offset)
    text +=
        offset % 60 == 0 || offset % 60 == 4 ? ' ' : static_cast<char>('a' + random.next_below(26));
  EXPECT_EQ(tokenizer.decode(tokenizer.encode_ids(text)), text);
  const std::string prefix = text.substr(0, 100'000);
  EXPECT_EQ(to_vector(tokenizer.encode_ids(prefix)), encode_with_reference_path(tokenizer, prefix));
}

TEST(Plan, RejectsInvalidUtf8AndRemainsUsable) {
  const Tokenizer tokenizer = Tokenizer::from_file(get_demo_directory());
  IdBatch batch;
  EXPECT_THROW(tokenizer.encode_batch_ids(std::vector<TextView>{"fine", "a\xFFz"}, {}, batch),
               DataError);
  EXPECT_EQ(tokenizer.decode(tokenizer.encode_ids("fine")), "fine");
}

}  // namespace
}  // namespace tokenmill::testing
