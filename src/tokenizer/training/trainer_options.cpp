#include "tokenizer/training/trainer_options.h"

#include <fmt/format.h>

#include "json/options.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

void TrainerOptions::read_json(Json json) {
  read_keywords(json, [&](OptionReader& read) {
    read("type", type, kModelTypes);
    read("vocab_size", vocab_size);
    read("special_tokens", special_tokens);
    read("min_frequency", min_frequency);
    read("initial_alphabet", initial_alphabet);
    read("limit_alphabet", limit_alphabet);
    read("continuing_subword_prefix", continuing_subword_prefix);
    read("end_of_word_suffix", end_of_word_suffix);
    read("max_token_length", max_token_length);
    read("unk_token", unk_token);
    read("max_piece_length", max_piece_length);
    read("seed_size", seed_size);
    read("n_sub_iterations", n_sub_iterations);
    read("shrinking_factor", shrinking_factor);
    read("holdout", holdout);
  });
  validate();
}

void TrainerOptions::validate() const {
  const auto throw_unless = [](bool is_valid, const std::string& message) {
    if (!is_valid) throw UsageError(message);
  };
  throw_unless(holdout >= 0 && holdout < 1,
               fmt::format("holdout must be at least 0 and less than 1, got {}", holdout));
  throw_unless(shrinking_factor > 0 && shrinking_factor < 1,
               fmt::format("shrinking_factor must be greater than 0 and less than 1, got {}",
                           shrinking_factor));
  throw_unless(max_piece_length >= 1 && max_piece_length <= 512,
               fmt::format("max_piece_length must be from 1 to 512, got {}", max_piece_length));
  throw_unless(n_sub_iterations >= 1, "n_sub_iterations must be at least 1, got 0");
  throw_unless(unk_token != "", "unk_token cannot be empty");
  for (const AddedToken& token : special_tokens)
    throw_unless(!token.content.empty(), "a special token cannot be empty");
}

}  // namespace tokenmill
