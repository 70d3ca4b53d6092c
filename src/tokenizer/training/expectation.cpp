#include "tokenizer/training/expectation.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "tokenmill/base/cancellation.h"

namespace tokenmill::training {
namespace {

// The forward-backward algorithm without logarithms. The backward pass computes each edge's
// probability given its start position. The forward pass propagates the word's count along the
// edges.
class ForwardBackward {
 public:
  ForwardBackward(const PieceIndex& index, std::size_t max_piece_length)
      : sums(index.pieces.size()),
        index_(index),
        max_piece_length_(max_piece_length),
        backward_(kMaxWordLength + 1),
        forward_(kMaxWordLength + 1) {}

  // `word` holds the index of the longest piece that starts at each of the word's characters.
  void add_word(std::span<const std::uint32_t> word, double weight) {
    edges_.clear();
    Edge* const first = edges_.prepare_append(word.size() * max_piece_length_);
    Edge* edge = run_backward_pass(word, first);
    forward_[0] = weight;
    std::fill_n(&forward_[1], word.size(), 0.0);
    while (edge-- != first) {
      const double edge_count = forward_[edge->begin] * edge->probability;
      forward_[edge->end] += edge_count;
      sums[edge->piece] += static_cast<std::int64_t>(edge_count);
    }
  }

  // The expected count of each piece, in fixed point.
  std::vector<std::int64_t> sums;

 private:
  struct Edge {
    double probability;
    std::uint32_t piece;
    std::uint16_t begin;
    std::uint16_t end;
  };

  Edge* run_backward_pass(std::span<const std::uint32_t> word, Edge* edge) {
    constexpr double kRescaleThreshold = 0x1p-400;
    const PieceIndex::Piece* pieces = index_.pieces.data();
    double* backward = backward_.data();
    backward[word.size()] = 1;
    for (std::size_t position = word.size(); position-- > 0;) {
      Edge* const first = edge;
      double total = 0;
      for (std::uint32_t piece = word[position]; piece != 0; piece = pieces[piece].prefix) {
        const std::size_t end = position + pieces[piece].length;
        const double path_probability = pieces[piece].probability * backward[end];
        *edge++ = {path_probability, piece, static_cast<std::uint16_t>(position),
                   static_cast<std::uint16_t>(end)};
        total += path_probability;
      }
      const double scale = 1 / total;
      for (Edge& outgoing : std::span(first, edge)) outgoing.probability *= scale;
      backward[position] = total;
      // Only ratios matter, so the values within one piece's length are rescaled before they
      // underflow.
      for (std::size_t rescaled_position = position;
           total < kRescaleThreshold &&
           rescaled_position <= std::min(position + max_piece_length_, word.size());
           ++rescaled_position)
        backward[rescaled_position] =
            std::min(backward[rescaled_position] * scale, 1 / kRescaleThreshold);
    }
    return edge;
  }

  const PieceIndex& index_;
  std::size_t max_piece_length_;
  std::vector<double> backward_;
  std::vector<double> forward_;
  Buffer<Edge> edges_;
};

}  // namespace

std::vector<double> compute_expected_counts(const CharText& text, const PieceIndex& index,
                                            std::size_t thread_count) {
  constexpr std::size_t kTaskSize = std::size_t{1} << 16;
  // At this scale, a 64-bit sum holds 35 trillion uses of a piece.
  constexpr double kFixedPointScale = 0x1p18;
  constexpr std::size_t kPrefetchDistance = 32;
  const std::span longest_pieces(index.longest_pieces);
  const std::size_t max_piece_length =
      std::ranges::max(index.pieces, {}, &PieceIndex::Piece::length).length;
  // Each thread allocates a sum for every piece, so it needs enough text to justify that memory.
  thread_count = std::clamp<std::size_t>(
      longest_pieces.size() / std::max(kTaskSize, index.pieces.size()), 1, thread_count);
  std::vector<std::vector<std::int64_t>> sums(thread_count);
  std::atomic<std::size_t> next_position = 0;
  run_threads(thread_count, [&](std::size_t thread_index) {
    ForwardBackward forward_backward(index, max_piece_length);
    for (std::size_t position = 0;
         (position = next_position.fetch_add(kTaskSize)) < longest_pieces.size();) {
      check_cancelled();
      // A 0 in `longest_pieces` is a word boundary. A task processes the word after each boundary
      // in its range.
      const std::size_t task_end = std::min(position + kTaskSize, longest_pieces.size() - 1);
      while (longest_pieces[position] != 0) ++position;
      for (std::size_t end = 0; position < task_end; position = end) {
        for (end = position + 1; longest_pieces[end] != 0; ++end)
          __builtin_prefetch(&index.pieces[longest_pieces[std::min(end + kPrefetchDistance,
                                                                   longest_pieces.size() - 1)]]);
        forward_backward.add_word(
            longest_pieces.subspan(position + 1, end - position - 1),
            static_cast<double>(text.get_word_frequency(position + 1)) * kFixedPointScale);
      }
    }
    sums[thread_index] = std::move(forward_backward.sums);
  });
  std::vector<double> counts(index.pieces.size());
  for (std::size_t piece = 0; piece < counts.size(); ++piece) {
    std::int64_t sum = 0;
    for (const auto& thread_sums : sums) sum += thread_sums[piece];
    counts[piece] = static_cast<double>(sum) / kFixedPointScale;
  }
  return counts;
}

}  // namespace tokenmill::training
