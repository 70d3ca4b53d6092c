#include "text/containers/word_counter.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace tokenmill {
namespace {

constexpr std::size_t kCounterBatchSize = 1024;

}  // namespace

void WordCounter::start_block(std::uint64_t block_index) {
  if (!blocks_.empty() && blocks_.back().first_word_id == size()) blocks_.pop_back();
  blocks_.push_back({block_index, size()});
}

void WordCounter::assign_ids(std::span<const std::string_view> words, std::uint32_t* out) {
  table_.add(words, out);
  while (counts_.size() < size()) counts_.push_back(0);
  for (const std::uint32_t id : std::span(out, words.size())) __builtin_prefetch(&counts_[id]);
}

void WordCounter::add(std::span<const std::string_view> words) {
  ids_.resize(words.size());
  assign_ids(words, ids_.data());
  for (const std::uint32_t id : ids_) ++counts_[id];
}

std::span<const std::uint32_t> WordCounter::add(std::span<const CountedWord> words) {
  ids_.resize(words.size());
  std::array<std::string_view, kCounterBatchSize> texts;
  for (std::size_t first = 0; first < words.size(); first += kCounterBatchSize) {
    const std::span batch = words.subspan(first, std::min(kCounterBatchSize, words.size() - first));
    std::ranges::transform(batch, texts.begin(), &CountedWord::token);
    assign_ids({texts.data(), batch.size()}, &ids_[first]);
    for (std::size_t index = 0; index < batch.size(); ++index)
      counts_[ids_[first + index]] += batch[index].count;
  }
  return ids_;
}

std::vector<std::uint32_t> WordCounter::add_counts(const WordCounter& other) {
  std::vector<std::uint32_t> ids(other.size());
  std::vector<CountedWord> words;
  for (std::size_t first = 0; first < other.size(); first += kCounterBatchSize) {
    words.resize(std::min(kCounterBatchSize, other.size() - first));
    for (std::size_t index = 0; index < words.size(); ++index)
      words[index] = {other.get_word(first + index), other.get_count(first + index)};
    std::ranges::copy(add(words), &ids[first]);
  }
  return ids;
}

// Nearly all words are rare, and a counting sort orders them. The frequent words all go to bucket
// 0, and only that bucket needs a comparison sort.
std::vector<CountedWord> WordCounter::get_words_by_frequency(
    std::span<const std::uint32_t> order) const {
  constexpr std::uint64_t kMaxRareCount = 1024;
  const auto get_bucket = [&](std::size_t id) {
    return kMaxRareCount - std::min(get_count(id), kMaxRareCount);
  };
  std::vector<std::size_t> starts(kMaxRareCount + 2);
  for (std::size_t id = 0; id < size(); ++id) ++starts[get_bucket(id) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<CountedWord> words(size());
  for (const std::size_t id : order)
    words[starts[get_bucket(id)]++] = {get_word(id), get_count(id)};
  std::ranges::stable_sort(std::span(words).first(starts[0]), std::greater(), &CountedWord::count);
  return words;
}

std::vector<CountedWord> WordCounter::get_words_by_frequency() const {
  std::vector<std::uint32_t> order(size());
  std::ranges::iota(order, 0);
  return get_words_by_frequency(order);
}

// The block in which a word first occurs in the stream was processed by one counter, and the word
// was new to that counter in that block. Visiting each block's new words in block order therefore
// yields the order of first occurrence.
std::vector<std::uint32_t> WordCounter::merge(std::span<WordCounter* const> others) {
  // A run is a block's index and the merged ids of the words that were new in that block.
  std::vector<std::pair<std::uint64_t, std::span<const std::uint32_t>>> runs;
  // For each of `others`, and last for this counter, maps its word ids to the merged ids.
  std::vector<std::vector<std::uint32_t>> ids(others.size() + 1);
  const auto add_runs = [&](const std::vector<Block>& blocks,
                            std::span<const std::uint32_t> block_word_ids) {
    for (auto block = blocks.rbegin(); block != blocks.rend();
         block_word_ids = block_word_ids.first((block++)->first_word_id))
      runs.emplace_back(block->index, block_word_ids.subspan(block->first_word_id));
  };
  ids.back().resize(size());
  std::ranges::iota(ids.back(), 0);
  add_runs(blocks_, ids.back());
  for (std::size_t index = 0; index < others.size(); ++index) {
    const WordCounter other = std::exchange(*others[index], {});
    ids[index] = add_counts(other);
    add_runs(other.blocks_, ids[index]);
  }
  std::ranges::sort(runs, {}, [](const auto& run) { return run.first; });
  std::vector<std::uint32_t> order;
  order.reserve(size());
  std::vector<bool> is_listed(size());
  for (const auto& run : runs) {
    for (const std::uint32_t id : run.second) {
      if (!is_listed[id]) order.push_back(id);
      is_listed[id] = true;
    }
  }
  return order;
}

}  // namespace tokenmill
