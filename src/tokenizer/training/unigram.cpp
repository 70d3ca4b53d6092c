#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "tokenizer/training/alphabet.h"
#include "tokenizer/training/expectation.h"
#include "tokenizer/training/learners.h"

namespace tokenmill::training {
namespace {

// A multi-character piece with a lower expected count is dropped, unless it is needed to reach the
// target piece count. The count of each piece that is kept is raised to at least this value.
constexpr double kMinExpectedCount = 0.5;
// Low enough that the literal text "<0x41>" encodes as its characters, not as the byte token.
constexpr double kReservedScore = -1000;

// Returns exp(digamma(count)), accurate to 1e-4 from `kMinExpectedCount` up. Used instead of
// `count`, the result gives the variational Bayes estimate, which penalizes rare pieces.
double compute_exp_digamma(double count) {
  double recurrence_sum = 0;
  while (count < 3) recurrence_sum += 1 / count++;
  const double value = count - 0.5 + (1 / (24 * count));
  return recurrence_sum == 0 ? value : value * std::exp(-recurrence_sum);
}

// A word is split at each character outside the alphabet, and every `kMaxWordLength` characters.
CharText make_char_text(const SortedWords& words, const Alphabet& alphabet) {
  std::vector<std::uint32_t> symbols(alphabet.counts.size());
  for (std::size_t index = 0; index < alphabet.kept_chars.size(); ++index)
    symbols[alphabet.kept_chars[index]] = index + 1;
  return {words.entries, [&](std::string_view word, std::uint32_t* out) {
            std::size_t length = 0;
            for_each_char(word, [&](char32_t code_point, unsigned) {
              *out++ = symbols[code_point];
              if (++length % kMaxWordLength == 0) *out++ = CharText::kBoundary;
            });
            return out;
          }};
}

// Kudo's method: start from many pieces, then alternately estimate their probabilities and drop the
// pieces whose removal costs the least. The cost is measured in tokens, which compresses better
// than likelihood.
class UnigramLearner {
 public:
  UnigramLearner(CharText text, std::u32string characters, const TrainerOptions& options,
                 std::size_t thread_count, Progress& progress)
      : text_(std::move(text)),
        characters_(std::move(characters)),
        options_(options),
        thread_count_(thread_count),
        progress_(progress),
        index_(find_seeds(text_, characters_.size(), options, thread_count)),
        first_multichar_index_(characters_.size() + 1) {}

  // Leaves at most `target_count` multi-character pieces, none of which is in `existing_tokens`.
  void select_pieces(std::size_t target_count, const WordTable& existing_tokens) {
    counts_ = std::exchange(index_.seed_scores, {});
    remove_existing_tokens(existing_tokens);
    const double factor = std::min(options_.shrinking_factor, 0.99);
    const auto count_remaining_rounds = [&] {
      const double size_ratio =
          static_cast<double>(count_multichar_pieces() + 1) / static_cast<double>(target_count + 1);
      return 1 + static_cast<std::uint64_t>(
                     std::max(0.0, std::ceil(std::log(size_ratio) / -std::log(factor))));
    };
    const std::uint64_t round_count = progress_.total_steps = count_remaining_rounds();
    while (true) {
      for (std::size_t iteration = 0; iteration < options_.n_sub_iterations; ++iteration) {
        counts_ = compute_expected_counts(text_, index_, thread_count_);
        const std::size_t used_count =
            std::count_if(counts_.begin() + first_multichar_index_, counts_.end(),
                          [](double count) { return count >= kMinExpectedCount; });
        retain_best_pieces(counts_, std::max(used_count, target_count));
      }
      progress_.completed_steps = round_count + 1 - std::min(round_count, count_remaining_rounds());
      if (count_multichar_pieces() <= target_count) return;
      const auto shrunk_count =
          static_cast<std::size_t>(static_cast<double>(count_multichar_pieces()) * factor);
      retain_best_pieces(compute_losses(), std::max(shrunk_count, target_count));
    }
  }

  void add_pieces_to(LearnedModel& learned) const {
    std::vector<std::uint32_t> order(index_.pieces.size() - 1);
    std::ranges::iota(order, 1);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::uint32_t piece) { return index_.pieces[piece].probability; });
    for (const std::uint32_t piece : order) {
      // Float precision is enough, and all JSON parsers read nearly the same value from it.
      const double score = static_cast<float>(std::log(index_.pieces[piece].probability));
      if (learned.tokens.add(get_piece_text(piece)) == learned.scores.size())
        learned.scores.push_back(score);
    }
  }

 private:
  [[nodiscard]] std::size_t count_multichar_pieces() const {
    return index_.pieces.size() - first_multichar_index_;
  }

  [[nodiscard]] std::string get_piece_text(std::size_t piece) const {
    if (piece < first_multichar_index_) return utf8::encode(characters_[piece - 1]);
    std::string text;
    for (const std::uint32_t symbol :
         std::span(text_.cells)
             .subspan(index_.example_positions[piece], index_.pieces[piece].length))
      text += utf8::encode(characters_[symbol - 1]);
    return text;
  }

  void remove_existing_tokens(const WordTable& existing_tokens) {
    std::vector<bool> starts_existing_token(utf8::kMaxCodePoint + 1);
    for (std::size_t id = 0; id < existing_tokens.size(); ++id)
      starts_existing_token[utf8::decode_at(existing_tokens[id], 0)] = true;
    std::vector<bool> is_kept(index_.pieces.size(), true);
    for (std::size_t piece = first_multichar_index_; piece < is_kept.size(); ++piece) {
      if (!starts_existing_token[characters_[text_.cells[index_.example_positions[piece]] - 1]])
        continue;
      std::uint32_t id = 0;
      const std::string text = get_piece_text(piece);
      existing_tokens.find(std::array<std::string_view, 1>{text}, UINT32_MAX, &id);
      is_kept[piece] = id == UINT32_MAX && !is_ambiguous_with_byte_token(text, options_);
    }
    retain_pieces(is_kept);
  }

  // Keeps the characters and the `count` multi-character pieces with the highest `scores`. Ties go
  // to the lower index.
  void retain_best_pieces(const std::vector<double>& scores, std::size_t count) {
    std::vector<bool> is_kept(scores.size(), true);
    if (count < count_multichar_pieces()) {
      std::vector<double> best(scores.begin() + first_multichar_index_, scores.end());
      const auto last = best.begin() + static_cast<std::ptrdiff_t>(count);
      std::ranges::nth_element(best, last, std::greater());
      std::ptrdiff_t tie_capacity = std::count(best.begin(), last, *last);
      for (std::size_t piece = first_multichar_index_; piece < is_kept.size(); ++piece)
        is_kept[piece] = scores[piece] > *last || (scores[piece] == *last && tie_capacity-- > 0);
    }
    retain_pieces(is_kept);
  }

  // Removes the pieces for which `is_kept` is false, and recomputes the probabilities from
  // `counts_`.
  void retain_pieces(const std::vector<bool>& is_kept) {
    index_.retain_pieces(is_kept);
    std::size_t size = 0;
    for (std::size_t piece = 0; piece < is_kept.size(); ++piece) {
      if (is_kept[piece]) counts_[size++] = std::max(counts_[piece], kMinExpectedCount);
    }
    counts_.resize(size);
    total_count_ = std::accumulate(counts_.begin(), counts_.end(), 0.0);
    for (std::size_t piece = 0; piece < size; ++piece)
      index_.pieces[piece].probability = compute_exp_digamma(counts_[piece]) / total_count_;
  }

  // Returns the number of tokens added to the text if each use of `piece` is replaced by its best
  // segmentation into other pieces.
  [[nodiscard]] double compute_loss(std::uint32_t piece,
                                    const std::vector<double>& log_probabilities) const {
    struct BestPath {
      double score;
      std::uint32_t piece;
    };
    // One entry for each position of a piece, as `max_piece_length` is at most 512.
    std::array<BestPath, 513> best;
    const auto& pieces = index_.pieces;
    const std::size_t length = pieces[piece].length;
    best[length].score = 0;
    for (std::size_t position = length; position-- > 0;) {
      best[position].score = -HUGE_VAL;
      for (std::uint32_t sub_piece =
               position == 0 ? pieces[piece].prefix
                             : index_.longest_pieces[index_.example_positions[piece] + position];
           sub_piece != 0; sub_piece = pieces[sub_piece].prefix) {
        const std::size_t end = position + pieces[sub_piece].length;
        if (end <= length && log_probabilities[sub_piece] + best[end].score > best[position].score)
          best[position] = {log_probabilities[sub_piece] + best[end].score, sub_piece};
      }
    }
    // A piece that is on no best path adds no tokens. Its relative count, at most 1, only orders it
    // among such pieces.
    if (best[0].score > log_probabilities[piece]) return counts_[piece] / total_count_;
    double sub_piece_count = 0;
    for (std::size_t position = 0; position < length;
         position += pieces[best[position].piece].length)
      ++sub_piece_count;
    return counts_[piece] * (sub_piece_count - 1);
  }

  [[nodiscard]] std::vector<double> compute_losses() const {
    std::vector<double> log_probabilities(index_.pieces.size());
    std::ranges::transform(index_.pieces, log_probabilities.begin(),
                           [](const auto& piece) { return std::log(piece.probability); });
    std::vector<double> piece_losses(log_probabilities.size());
    static constexpr std::size_t kEstimatedBytesPerPiece = 16;
    parallel_for(
        count_multichar_pieces(), thread_count_,
        [](std::size_t) { return kEstimatedBytesPerPiece; },
        [&](std::size_t index) {
          piece_losses[first_multichar_index_ + index] =
              compute_loss(first_multichar_index_ + index, log_probabilities);
        });
    return piece_losses;
  }

  CharText text_;
  std::u32string characters_;
  const TrainerOptions& options_;
  std::size_t thread_count_;
  Progress& progress_;
  PieceIndex index_;
  std::uint32_t first_multichar_index_;
  std::vector<double> counts_;
  double total_count_ = 0;
};

}  // namespace

LearnedModel learn_unigram(SortedWords words, const TrainerOptions& options,
                           std::size_t thread_count, Progress& progress) {
  TrainerOptions options_with_unknown = options;
  auto& special_tokens = options_with_unknown.special_tokens;
  if (options.unk_token &&
      std::ranges::count(special_tokens, *options.unk_token, &AddedToken::content) == 0)
    special_tokens.insert(special_tokens.begin(), {*options.unk_token});
  LearnedModel learned{.tokens = make_initial_vocabulary(options_with_unknown)};
  if (options.unk_token) learned.unk_id = learned.tokens.add(*options.unk_token);
  learned.scores.resize(learned.tokens.size());
  for (const std::string& token : options.byte_fallback_tokens)
    learned.scores[learned.tokens.add(token)] = kReservedScore;

  const Alphabet alphabet(words.entries, options);
  WordTable base = make_initial_vocabulary(options_with_unknown);
  for (const char32_t code_point : alphabet.kept_chars) base.add(utf8::encode(code_point));
  learned.base_size = base.size();
  if (base.size() > options.vocab_size)
    throw UsageError(fmt::format(
        "The vocabulary is not large enough to contain all chars: vocab_size is {}, but the "
        "alphabet and the special tokens need {} ids; raise `vocab_size`, or set `limit_alphabet`",
        options.vocab_size, base.size()));
  CharText text = make_char_text(words, alphabet);
  words = {};
  UnigramLearner learner(std::move(text), alphabet.kept_chars, options, thread_count, progress);
  learner.select_pieces(options.vocab_size - base.size(), learned.tokens);
  learner.add_pieces_to(learned);
  return learned;
}

}  // namespace tokenmill::training
