#pragma once

#include <memory>
#include <span>

#include "tokenizer/training/trainer_options.h"
#include "tokenmill/base/progress.h"
#include "tokenmill/text/text_view.h"

namespace tokenmill {

struct PartialCounts;

struct TrainingReport {
  /// Counts for the text that was trained on.
  std::uint64_t byte_count = 0;
  std::uint64_t word_count = 0;
  std::uint64_t distinct_word_count = 0;
  /// The minimum vocabulary size: the special and reserved tokens, and the alphabet.
  std::size_t base_size = 0;
  /// Counts for the held-out text, as the trained tokenizer encodes it.
  std::uint64_t held_out_byte_count = 0;
  std::uint64_t held_out_token_count = 0;
  std::uint64_t held_out_unknown_count = 0;

  void write_json(JsonWriter& out) const;
};

struct TrainingResult {
  Definition definition;
  TrainingReport report;
};

/// Counts the words of texts, and then learns a model from them. Memory is proportional to the
/// distinct words. The result depends on neither the order of the texts nor the thread count.
class TokenizerTrainer {
 public:
  /// A word is what the stages of `base` pass to its model. The new model inherits the options of
  /// `base.model`, whose type must be `options.type`.
  TokenizerTrainer(Definition base, TrainerOptions options);
  ~TokenizerTrainer();

  /// Counts the words of `texts`. `continues_text` means that the first text follows a split point
  /// from `find_split_offset`. Thread-safe. Throws DataError for invalid Unicode.
  void add(std::span<const TextView> texts, bool continues_text = false);
  /// Like `add`, on up to `thread_count` threads, or on every core for 0.
  void add_in_parallel(std::span<const TextView> texts, std::size_t thread_count = 0);
  /// See `Tokenizer::find_split_offset`.
  [[nodiscard]] std::optional<std::size_t> find_split_offset(std::string_view text,
                                                             std::size_t from) const;

  /// For counting in other processes: the driver calls `write_counting_spec`, and a worker
  /// constructs a trainer from that JSON. `take_counts` moves the worker's counts into `out`, and
  /// the driver passes the merged counts to `add_counts`.
  void write_counting_spec(JsonWriter& out) const;
  explicit TokenizerTrainer(Json counting_spec);
  void take_counts(PartialCounts& out);
  void add_counts(PartialCounts& counts);

  /// Learns the model, and consumes the counts. A `thread_count` of 0 means every core.
  [[nodiscard]] TrainingResult finish(std::size_t thread_count = 0, Progress* progress = nullptr);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tokenmill
