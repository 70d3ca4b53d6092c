#include "tokenizer/models/lattice.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory_resource>

#include "base/random.h"
#include "text/utf8.h"

namespace tokenmill::models {
namespace {

// Calls `visit(begin, end, id, score)` for each edge of the lattice, in order of `begin`. An edge
// is a token that matches the bytes of `text` from `begin` to `end`.
template <class Visit>
void for_each_edge(const Lattice& lattice, std::string_view text, const Visit& visit) {
  for (std::size_t offset = 0; offset < text.size();) {
    const std::size_t char_size = utf8::get_char_size(text[offset]);
    bool is_known = false;
    lattice.trie.for_each_prefix(text.substr(offset), [&](std::size_t size, TokenId id) {
      is_known |= size == char_size;
      visit(offset, offset + size, id, lattice.scores[id]);
    });
    if (!is_known) visit(offset, offset + char_size, Lattice::kUnknown, lattice.unknown_score);
    offset += char_size;
  }
}

// The score of a path, and the byte size and id of its last token. `size` is 0 until a path is
// found.
template <class Score>
struct PathEnd {
  Score score = 0;
  std::uint32_t size = 0;
  TokenId id = 0;
};

template <class Score>
void backtrack_path(std::span<const PathEnd<Score>> path_ends, std::vector<Token>& tokens) {
  const auto first_token_index = static_cast<std::ptrdiff_t>(tokens.size());
  for (std::size_t end = path_ends.size() - 1; end > 0; end -= path_ends[end].size) {
    tokens.push_back({path_ends[end].id, {end - path_ends[end].size, end}});
  }
  std::reverse(tokens.begin() + first_token_index, tokens.end());
}

}  // namespace

template <class Score>
void Lattice::find_best_path(std::string_view text, std::vector<Token>& tokens) const {
  // Large enough for a typical word, which avoids a heap allocation.
  std::array<std::byte, 2048> stack_buffer;
  std::pmr::monotonic_buffer_resource memory(stack_buffer.data(), stack_buffer.size());
  std::pmr::vector<PathEnd<Score>> best(text.size() + 1, &memory);
  std::size_t max_end = 0;
  for_each_edge(*this, text, [&](std::size_t begin, std::size_t end, TokenId id, double score) {
    // As in SentencePiece, a large float sum is subtracted from the scores of all pending paths,
    // before the sums lose all precision.
    constexpr float kMaxScoreSum = 100'000;
    if (const Score sum = best[begin].score;
        std::is_same_v<Score, float> && std::abs(sum) > kMaxScoreSum) {
      for (std::size_t offset = begin; offset <= max_end; ++offset) best[offset].score -= sum;
    }
    max_end = std::max(max_end, end);
    const Score total = best[begin].score + static_cast<Score>(score);
    if (best[end].size == 0 || total > best[end].score)
      best[end] = {total, static_cast<std::uint32_t>(end - begin), id};
  });
  backtrack_path<Score>(best, tokens);
}

template void Lattice::find_best_path<float>(std::string_view, std::vector<Token>&) const;
template void Lattice::find_best_path<double>(std::string_view, std::vector<Token>&) const;

void Lattice::sample_path(std::string_view text, double alpha, std::vector<Token>& tokens) const {
  // Each offset stores the log of the total weight of the paths that end there, and one last token,
  // sampled in proportion to its share of that weight.
  auto& rng = get_thread_rng();
  std::vector<PathEnd<double>> sampled(text.size() + 1);
  for_each_edge(*this, text, [&](std::size_t begin, std::size_t end, TokenId id, double score) {
    const double weight = sampled[begin].score + (alpha * score);
    PathEnd<double>& path_end = sampled[end];
    const double total = path_end.size == 0
                             ? weight
                             : std::max(weight, path_end.score) +
                                   std::log1p(std::exp(-std::abs(weight - path_end.score)));
    if (path_end.size == 0 || rng.next_double() < std::exp(weight - total)) {
      path_end = {0, static_cast<std::uint32_t>(end - begin), id};
    }
    path_end.score = total;
  });
  backtrack_path<double>(sampled, tokens);
}

void Lattice::sample_nbest_path(std::string_view text, double alpha, std::size_t nbest_size,
                                std::vector<Token>& tokens) const {
  struct Path {
    double score;
    Token last_token;
    // An index into the paths that end where `last_token` begins.
    std::size_t previous_path_index;
  };
  std::vector<std::vector<Path>> best(text.size() + 1);
  best[0].emplace_back();
  for_each_edge(*this, text, [&](std::size_t begin, std::size_t end, TokenId id, double score) {
    std::vector<Path>& paths = best[end];
    const auto previous_count = static_cast<std::ptrdiff_t>(paths.size());
    for (std::size_t previous_path_index = 0; previous_path_index < best[begin].size();
         ++previous_path_index) {
      paths.push_back({best[begin][previous_path_index].score + score,
                       {id, {begin, end}},
                       previous_path_index});
    }
    std::ranges::inplace_merge(paths, paths.begin() + previous_count, std::greater(), &Path::score);
    paths.resize(std::min(paths.size(), nbest_size));
  });
  std::vector<double> weights;
  for (const Path& path : best.back())
    weights.push_back(std::exp(alpha * (path.score - best.back()[0].score)));
  std::size_t path_index =
      std::discrete_distribution<std::size_t>(weights.begin(), weights.end())(get_thread_rng());
  const auto first_token_index = static_cast<std::ptrdiff_t>(tokens.size());
  for (std::size_t end = text.size(); end > 0; end = tokens.back().offsets.begin) {
    tokens.push_back(best[end][path_index].last_token);
    path_index = best[end][path_index].previous_path_index;
  }
  std::reverse(tokens.begin() + first_token_index, tokens.end());
}

}  // namespace tokenmill::models
