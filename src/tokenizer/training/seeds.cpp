#include "tokenizer/training/seeds.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/parallel.h"
#include "tokenmill/base/cancellation.h"

namespace tokenmill::training {
namespace {

// A substring, as the range of sorted suffixes that start with it.
struct SeedCandidate {
  std::uint32_t begin;
  std::uint32_t end;
  std::uint32_t length;
  // The number of characters that the substring's occurrences cover.
  float score;
};

// Sorts `suffixes`, which are text positions that all hold the same character, by their first
// `max_length` characters. Lists in `out` each of their prefixes of 2 to `max_length` characters
// that meets one of these conditions:
// - Several suffixes share it, and it has `max_length` characters, ends a word, or is followed by
//   different characters.
// - Only one suffix has it, it extends to the word's end or to `max_length`, and that word occurs
//   at least `kMinWordCountForUniqueSuffix` times.
// A candidate precedes the candidates that start with it, in an order that depends only on the
// words.
class SuffixSorter {
 public:
  SuffixSorter(const CharText& text, std::size_t alphabet_size, std::size_t max_length,
               std::span<std::uint32_t> suffixes, std::vector<SeedCandidate>& out)
      : text_(text),
        bits_per_char_(std::bit_width(alphabet_size)),
        max_length_(max_length),
        suffixes_(suffixes),
        out_(out) {}

  // Returns the number of occurrences of the suffixes, weighted by word count.
  std::uint64_t sort_and_list_candidates() {
    entries_.resize(suffixes_.size());
    for (std::size_t entry_index = 0; entry_index < suffixes_.size(); ++entry_index)
      entries_[entry_index].position = suffixes_[entry_index];
    const std::uint64_t occurrence_count = visit_group(entries_, 1);
    std::ranges::transform(entries_, suffixes_.begin(), &Entry::position);
    std::ranges::reverse(out_);
    return occurrence_count;
  }

 private:
  struct Entry {
    // The next few characters, from the highest bits down, and zeros after the word's end.
    std::uint64_t key;
    std::uint32_t position;
  };

  void sort_by_chars_from(std::span<Entry> entries, std::size_t depth) const {
    constexpr std::size_t kPrefetchDistance = 8;
    const std::uint32_t* cells = text_.cells.data() + depth;
    const std::size_t key_char_count = std::min(64 / bits_per_char_, max_length_ - depth);
    for (std::size_t entry_index = 0; entry_index < entries.size(); ++entry_index) {
      __builtin_prefetch(
          cells + entries[std::min(entry_index + kPrefetchDistance, entries.size() - 1)].position);
      const std::uint32_t* next = cells + entries[entry_index].position;
      std::uint64_t key = 0;
      for (std::size_t char_index = 0;
           char_index < key_char_count && next[char_index] != CharText::kBoundary; ++char_index)
        key |= std::uint64_t{next[char_index]} << (64 - ((char_index + 1) * bits_per_char_));
      entries[entry_index].key = key;
    }
    std::ranges::sort(entries, {}, &Entry::key);
  }

  // `entries` share their first `depth` characters. Adds their candidates in reverse order, because
  // a substring's occurrence count is the sum of those of its extensions. Returns the number of
  // occurrences of `entries`, weighted by word count.
  std::uint64_t visit_group(std::span<Entry> entries, std::size_t depth) {
    if (entries.size() == 1) return visit_single_suffix(entries, depth);
    std::uint64_t occurrence_count = 0;
    bool is_candidate = depth == max_length_;
    const std::size_t char_index_in_key = (depth - 1) % (64 / bits_per_char_);
    if (char_index_in_key == 0 && depth < max_length_) sort_by_chars_from(entries, depth);
    const auto get_next_char = [&](const Entry& entry) -> std::uint64_t {
      return depth == max_length_
                 ? 0
                 : (entry.key << (char_index_in_key * bits_per_char_)) >> (64 - bits_per_char_);
    };
    for (std::size_t end = entries.size(), begin = end; end > 0; end = begin) {
      const std::uint64_t next = get_next_char(entries[--begin]);
      while (begin > 0 && get_next_char(entries[begin - 1]) == next) --begin;
      const std::span group = entries.subspan(begin, end - begin);
      is_candidate |= next == CharText::kBoundary || group.size() < entries.size();
      if (next != CharText::kBoundary) {
        occurrence_count += visit_group(group, depth + 1);
      } else {
        for (const Entry& entry : group)
          occurrence_count += text_.get_word_frequency(entry.position);
      }
    }
    if (is_candidate) add_candidate(entries, depth, occurrence_count);
    return occurrence_count;
  }

  std::uint64_t visit_single_suffix(std::span<Entry> entries, std::size_t depth) {
    const std::uint64_t occurrence_count = text_.get_word_frequency(entries[0].position);
    // A token for a suffix that occurs in only one word would overfit if that word is rare.
    constexpr std::uint64_t kMinWordCountForUniqueSuffix = 8;
    if (occurrence_count < kMinWordCountForUniqueSuffix) return occurrence_count;
    while (depth < max_length_ && text_.cells[entries[0].position + depth] != CharText::kBoundary)
      ++depth;
    add_candidate(entries, depth, occurrence_count);
    return occurrence_count;
  }

  void add_candidate(std::span<Entry> entries, std::size_t length, std::uint64_t occurrence_count) {
    if (length < 2) return;
    const auto begin = static_cast<std::uint32_t>(entries.data() - entries_.data());
    out_.push_back({begin, static_cast<std::uint32_t>(begin + entries.size()),
                    static_cast<std::uint32_t>(length),
                    static_cast<float>(occurrence_count * length)});
  }

  const CharText& text_;
  std::size_t bits_per_char_;
  std::size_t max_length_;
  std::span<std::uint32_t> suffixes_;
  std::vector<SeedCandidate>& out_;
  Buffer<Entry> entries_;
};

// Keeps the `max_count` best candidates. Ties at the cutoff are sampled at even intervals.
void select_best_seeds(std::vector<std::vector<SeedCandidate>>& candidates_by_symbol,
                       std::size_t max_count) {
  std::vector<float> scores;
  for (const auto& candidates : candidates_by_symbol)
    std::ranges::transform(candidates, std::back_inserter(scores), &SeedCandidate::score);
  if (scores.size() <= max_count) return;
  const auto last = scores.begin() + static_cast<std::ptrdiff_t>(max_count);
  std::ranges::nth_element(scores, last, std::greater());
  const float cutoff_score = *last;
  const std::size_t tie_capacity = std::count(scores.begin(), last, cutoff_score);
  const std::size_t tie_count = tie_capacity + std::count(last, scores.end(), cutoff_score);
  std::size_t accumulator = 0;
  for (auto& candidates : candidates_by_symbol) {
    std::erase_if(candidates, [&](const SeedCandidate& candidate) {
      if (candidate.score != cutoff_score) return candidate.score < cutoff_score;
      accumulator = (accumulator % tie_count) + tie_capacity;
      return accumulator < tie_count;
    });
    candidates.shrink_to_fit();
  }
}

}  // namespace

void PieceIndex::retain_pieces(const std::vector<bool>& is_kept) {
  // The new index of each piece or, for a removed piece, that of its longest retained prefix.
  std::vector<std::uint32_t> new_indices(pieces.size());
  std::size_t size = 1;
  for (std::size_t old_index = 1; old_index < pieces.size(); ++old_index) {
    new_indices[old_index] = pieces[old_index].prefix = new_indices[pieces[old_index].prefix];
    if (!is_kept[old_index]) continue;
    pieces[size] = pieces[old_index];
    example_positions[size] = example_positions[old_index];
    new_indices[old_index] = size++;
  }
  if (size == pieces.size()) return;
  pieces.resize(size);
  example_positions.resize(size);
  for (std::uint32_t& piece : longest_pieces) piece = new_indices[piece];
}

PieceIndex find_seeds(const CharText& text, std::size_t alphabet_size,
                      const TrainerOptions& options, std::size_t thread_count) {
  // A counting sort of the positions by symbol. Each size is stored two indices up, so that after
  // the fill `bucket_offsets[symbol]` is the start of that symbol's bucket.
  std::vector<std::size_t> bucket_offsets(alphabet_size + 3);
  for (const std::uint32_t symbol : text.cells)
    bucket_offsets[symbol + 2] += symbol != CharText::kBoundary ? 1 : 0;
  std::partial_sum(bucket_offsets.begin(), bucket_offsets.end(), bucket_offsets.begin());
  Buffer<std::uint32_t> suffixes;
  suffixes.resize(bucket_offsets.back());
  for (std::size_t position = 0; position < text.cells.size(); ++position) {
    if (text.cells[position] != CharText::kBoundary)
      suffixes[bucket_offsets[text.cells[position] + 1]++] = position;
  }
  const auto get_suffixes = [&](std::size_t symbol) {
    return std::span(suffixes).subspan(bucket_offsets[symbol],
                                       bucket_offsets[symbol + 1] - bucket_offsets[symbol]);
  };
  const auto estimate_bytes = [&](std::size_t symbol) { return get_suffixes(symbol).size_bytes(); };
  const auto for_each_symbol = [&](const auto& body) {
    parallel_for(alphabet_size + 1, thread_count, estimate_bytes, [&](std::size_t symbol) {
      check_cancelled();
      if (!get_suffixes(symbol).empty()) body(symbol, get_suffixes(symbol));
    });
  };

  PieceIndex index{.pieces = std::vector<PieceIndex::Piece>(alphabet_size + 1, {.length = 1})};
  index.seed_scores.resize(index.pieces.size());
  std::vector<std::vector<SeedCandidate>> candidates_by_symbol(alphabet_size + 1);
  for_each_symbol([&](std::size_t symbol, std::span<std::uint32_t> bucket) {
    index.seed_scores[symbol] =
        static_cast<double>(SuffixSorter(text, alphabet_size, options.max_piece_length, bucket,
                                         candidates_by_symbol[symbol])
                                .sort_and_list_candidates());
  });
  constexpr std::size_t kMaxVocabSizeForSeeds = 1 << 28;  // Keeps piece indices within 32 bits.
  select_best_seeds(
      candidates_by_symbol,
      std::max(options.seed_size, std::min(options.vocab_size, kMaxVocabSizeForSeeds) * 2));

  std::vector<std::size_t> first_piece_indices{index.pieces.size()};
  for (const auto& candidates : candidates_by_symbol)
    first_piece_indices.push_back(first_piece_indices.back() + candidates.size());
  index.pieces.resize(first_piece_indices.back());
  index.seed_scores.resize(first_piece_indices.back());
  index.example_positions.resize(first_piece_indices.back());
  index.longest_pieces.append(text.cells);
  for_each_symbol([&](std::size_t symbol, std::span<std::uint32_t> bucket) {
    std::vector<std::uint32_t> longest_pieces(bucket.size(), symbol);
    auto piece_index = static_cast<std::uint32_t>(first_piece_indices[symbol]);
    for (const SeedCandidate& candidate : std::exchange(candidates_by_symbol[symbol], {})) {
      index.pieces[piece_index] = {.prefix = longest_pieces[candidate.begin],
                                   .length = candidate.length};
      index.seed_scores[piece_index] = candidate.score;
      index.example_positions[piece_index] = bucket[candidate.begin];
      std::fill(longest_pieces.begin() + candidate.begin, longest_pieces.begin() + candidate.end,
                piece_index++);
    }
    for (std::size_t suffix_index = 0; suffix_index < bucket.size(); ++suffix_index)
      index.longest_pieces[bucket[suffix_index]] = longest_pieces[suffix_index];
  });
  return index;
}

}  // namespace tokenmill::training
