#include "tokenizer/training/tokenizer_trainer.h"

#include <fmt/format.h>

#include <atomic>
#include <mutex>

#include "base/checksum.h"
#include "base/names.h"
#include "base/parallel.h"
#include "tokenizer/training/model_json.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

using training::SortedWords;
using training::TextCounter;

namespace {

// One thread's counts.
struct ThreadCounters {
  ThreadCounters(const training::WordStages& stages, const TrainerOptions& options)
      : trained(stages, options.counts_added_tokens),
        held_out(stages, /*counts_added_tokens=*/false) {}

  void swap_counts(PartialCounts& counts) {
    // Each `TextCounter` uses two of `counts.counters`.
    trained.swap_counts(counts, 0);
    held_out.swap_counts(counts, 2);
  }

  TextCounter trained;
  TextCounter held_out;
  Buffer<char> utf8_buffer;
};

training::LearnedModel learn_model(SortedWords words, const TrainerOptions& options,
                                   std::size_t thread_count, Progress& progress) {
  if (options.type == ModelType::kUnigram)
    return learn_unigram(std::move(words), options, thread_count, progress);
  if (options.type == ModelType::kWordLevel) return learn_word_level(std::move(words), options);
  return learn_merges(std::move(words), options, progress);
}

void evaluate_held_out(const Model& model, TextCounter& held_out, std::size_t thread_count,
                       TrainingReport& report) {
  const SortedWords words = held_out.take_words();
  const auto unknown_id = model.find_unknown_token_id();
  std::atomic<std::uint64_t> token_count = held_out.added_token_count;
  std::atomic<std::uint64_t> unknown_count = 0;
  parallel_for(
      words.entries.size(), thread_count,
      [&](std::size_t index) { return words.entries[index].token.size(); },
      [&](std::size_t index) {
        const auto [word, count] = words.entries[index];
        std::vector<Token> tokens;
        try {
          model.tokenize(word, tokens);
        } catch (const DataError&) {  // The model has no unknown token.
          token_count += count;
          unknown_count += count;
          return;
        }
        token_count += count * tokens.size();
        if (unknown_id)
          unknown_count += count * std::ranges::count(tokens, *unknown_id, &Token::id);
      });
  report.held_out_byte_count = held_out.byte_count;
  report.held_out_token_count = token_count;
  report.held_out_unknown_count = unknown_count;
}

}  // namespace

struct TokenizerTrainer::State {
  State(Definition base, TrainerOptions options)
      : stages(std::move(base)), options(std::move(options)) {}

  std::unique_ptr<ThreadCounters> acquire_counters() {
    const std::lock_guard lock(mutex);
    if (idle_counters.empty()) return std::make_unique<ThreadCounters>(stages, options);
    auto counters = std::move(idle_counters.back());
    idle_counters.pop_back();
    return counters;
  }
  void release_counters(std::unique_ptr<ThreadCounters> counters) {
    const std::lock_guard lock(mutex);
    idle_counters.push_back(std::move(counters));
  }
  std::unique_ptr<ThreadCounters> merge_all_counters(std::size_t thread_count) {
    auto all_counters = std::exchange(idle_counters, {});
    if (all_counters.empty()) all_counters.push_back(acquire_counters());
    // A parallel tree reduction: each round merges the counters in pairs. The size estimate
    // SIZE_MAX makes each pair a separate task.
    while (all_counters.size() > 1) {
      const std::size_t half = all_counters.size() / 2;
      parallel_for(
          half, thread_count, [](std::size_t) { return SIZE_MAX; },
          [&](std::size_t index) {
            ThreadCounters& other = *all_counters[all_counters.size() - 1 - index];
            all_counters[index]->trained.merge_from(other.trained);
            all_counters[index]->held_out.merge_from(other.held_out);
          });
      all_counters.resize(all_counters.size() - half);
      check_cancelled();
    }
    return std::move(all_counters[0]);
  }

  const training::WordStages stages;
  const TrainerOptions options;
  std::mutex mutex;
  std::vector<std::unique_ptr<ThreadCounters>> idle_counters;
};

TokenizerTrainer::TokenizerTrainer(Definition base, TrainerOptions options) {
  options.validate();
  const std::string_view type = get_enum_name(options.type, kModelTypes);
  if (!base.model || base.model->get_type() != type)
    throw UsageError(
        fmt::format("this trainer makes a {} model; use a tokenizer of that type", type));
  state_ = std::make_unique<State>(std::move(base), std::move(options));
}

TokenizerTrainer::TokenizerTrainer(Json counting_spec)
    : state_(std::make_unique<State>(
          Definition::from_json(counting_spec["stages"]),
          TrainerOptions{.holdout = counting_spec["holdout"].number(),
                         .counts_added_tokens = counting_spec["counts_added_tokens"].boolean()})) {}

TokenizerTrainer::~TokenizerTrainer() = default;

void TokenizerTrainer::write_counting_spec(JsonWriter& out) const {
  out.object([&] {
    out.member("stages", state_->stages.definition);
    out.member("holdout", state_->options.holdout);
    out.member("counts_added_tokens", state_->options.counts_added_tokens);
  });
}

void TokenizerTrainer::take_counts(PartialCounts& out) {
  state_->merge_all_counters(1)->swap_counts(out);
}

void TokenizerTrainer::add_counts(PartialCounts& counts) {
  auto counters = std::make_unique<ThreadCounters>(state_->stages, state_->options);
  counters->swap_counts(counts);
  state_->release_counters(std::move(counters));
}

std::optional<std::size_t> TokenizerTrainer::find_split_offset(std::string_view text,
                                                               std::size_t from) const {
  const auto& steps = state_->stages.steps;
  return steps ? steps->find_split_offset(text, from) : std::nullopt;
}

// Text is held out by a hash of its content, so the copies of a document are either all trained on
// or all held out. A long document is divided into chunks, because a corpus may be a single
// document.
void TokenizerTrainer::add(std::span<const TextView> texts, bool continues_text) {
  constexpr std::size_t kHoldoutChunkSize = std::size_t{16} << 10;
  const double holdout = state_->options.holdout;
  auto counters = state_->acquire_counters();
  for (const TextView view : texts) {
    for (std::string_view rest = view.to_utf8(counters->utf8_buffer); !rest.empty();
         continues_text = true) {
      const bool is_divided = holdout > 0 && rest.size() > 2 * kHoldoutChunkSize;
      const std::string_view chunk = rest.substr(
          0, is_divided ? find_split_offset(rest, kHoldoutChunkSize).value_or(rest.size())
                        : rest.size());
      const bool is_held_out = holdout > 0 && Checksum::hash_to_unit_interval(chunk, 0) < holdout;
      (is_held_out ? counters->held_out : counters->trained).add(chunk, continues_text);
      rest.remove_prefix(chunk.size());
    }
    continues_text = false;
  }
  counters->trained.flush();
  counters->held_out.flush();
  state_->release_counters(std::move(counters));
}

void TokenizerTrainer::add_in_parallel(std::span<const TextView> texts, std::size_t thread_count) {
  constexpr std::size_t kTaskSize = std::size_t{256} << 10;
  std::vector<std::span<const TextView>> tasks;
  for (std::size_t text_count = 0, size = 0; !texts.empty();) {
    size += texts[text_count++].unit_count;
    if (size < kTaskSize && text_count < texts.size()) continue;
    tasks.push_back(texts.first(text_count));
    texts = texts.subspan(std::exchange(text_count, 0));
    size = 0;
  }
  parallel_for(
      tasks.size(), thread_count, [](std::size_t) { return kTaskSize; },
      [&](std::size_t index) { add(tasks[index]); });
}

TrainingResult TokenizerTrainer::finish(std::size_t thread_count, Progress* progress) {
  thread_count = resolve_thread_count(thread_count);
  Progress local_progress;
  if (progress == nullptr) progress = &local_progress;
  const std::unique_ptr<ThreadCounters> merged_counters = state_->merge_all_counters(thread_count);
  ThreadCounters& counters = *merged_counters;
  // If most of a tiny corpus was held out by chance, train on all of it and skip the evaluation.
  // From this `holdout` up, holding out most of the text is not treated as chance.
  constexpr double kLargeHoldout = 0.25;
  if (counters.trained.byte_count < counters.held_out.byte_count &&
      state_->options.holdout < kLargeHoldout)
    counters.trained.merge_from(counters.held_out);

  SortedWords words = counters.trained.take_words();
  TrainingResult result{
      state_->stages.definition,
      {.byte_count = counters.trained.byte_count, .distinct_word_count = words.entries.size()}};
  for (const CountedWord& word : words.entries) result.report.word_count += word.count;
  const TrainerOptions& options = state_->options;
  release_free_memory();
  const training::LearnedModel learned =
      learn_model(std::move(words), options, thread_count, *progress);
  result.report.base_size = learned.base_size;

  Definition& definition = result.definition;
  definition.model = make_model(learned, options, *definition.model);
  // The previous ids of the added tokens may now belong to other tokens.
  definition.add_tokens(std::exchange(definition.added_tokens, {}));
  definition.add_tokens(options.special_tokens);
  evaluate_held_out(*definition.model, counters.held_out, thread_count, result.report);
  return result;
}

void TrainingReport::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("bytes", byte_count);
    out.member("words", word_count);
    out.member("distinct_words", distinct_word_count);
    out.member("base_size", base_size);
    out.member("held_out_bytes", held_out_byte_count);
    out.member("held_out_tokens", held_out_token_count);
    out.member("held_out_unknown", held_out_unknown_count);
  });
}

}  // namespace tokenmill
