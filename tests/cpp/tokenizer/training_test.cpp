#include "tokenizer/training/tokenizer_trainer.h"

#include <gtest/gtest.h>

#include "tokenizer/training/tokenizer_template.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {
namespace {

TEST(TokenizerTrainer, MergesTheMostFrequentPairsFirst) {
  TokenizerTemplate tokenizer_template(ModelType::kBpe);
  tokenizer_template.trainer_options.vocab_size = 260;
  TokenizerTrainer trainer = tokenizer_template.create_trainer();
  trainer.add(std::array<TextView, 2>{"mill mile", "mill"});
  const Tokenizer tokenizer(tokenizer_template.build_definition(trainer.finish()));
  EXPECT_EQ(tokenizer.id_to_token(257), "il");
  EXPECT_EQ(tokenizer.id_to_token(258), "mil");
  EXPECT_EQ(tokenizer.id_to_token(259), "mill");
  EXPECT_EQ(tokenizer.decode(tokenizer.encode_ids("millé")), "millé");
}

TEST(TokenizerTrainer, StopsWhenCancelled) {
  for (const ModelType type : {ModelType::kBpe, ModelType::kUnigram}) {
    TokenizerTrainer trainer = TokenizerTemplate(type).create_trainer();
    trainer.add(std::array<TextView, 1>{"mill mile"});
    std::stop_source stop_source;
    const CancellationScope scope(stop_source.get_token());
    stop_source.request_stop();
    EXPECT_THROW(static_cast<void>(trainer.finish(/*thread_count=*/2)), Cancelled);
  }
}

}  // namespace
}  // namespace tokenmill
