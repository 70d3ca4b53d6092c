#include "tokenizer/training/pair_merger.h"

#include <algorithm>
#include <numeric>

namespace tokenmill::training {

template <class Symbol>
PairMerger<Symbol>::PairMerger(SymbolText<Symbol> text, Options options)
    : text_(std::move(text)),
      options_(options),
      tokens_(options.initial_token_count + 1),
      lengths_(options.initial_token_count + 1, 1) {
  std::iota(tokens_.begin() + 1, tokens_.end(), 0);
  options_.min_frequency = std::max<std::uint64_t>(options.min_frequency, 1);
  // By Zipf's law, the count of the last merge is a few times this initial threshold.
  constexpr std::uint64_t kThresholdDivisor = 256;
  const std::uint64_t char_count =
      std::reduce(text_.block_frequencies.begin(), text_.block_frequencies.end()) *
      text_.kBlockSize;
  threshold_ = std::max({char_count / kThresholdDivisor / (options.expected_merge_count + 1),
                         options_.min_frequency, std::uint64_t{2}});
  build_index();
}

template <class Symbol>
template <class Visit>
void PairMerger<Symbol>::for_each_pair(const Visit& visit) const {
  const Symbol* cells = text_.cells.data();
  for (std::size_t position = 1, end = text_.cells.size() - 1; position < end;) {
    const Symbol left = cells[position];
    const std::size_t next_position =
        position + (tokens_.size() > options_.initial_token_count + 1 ? lengths_[left] : 1);
    if (left != text_.kBoundary && cells[next_position] != text_.kBoundary)
      visit(left, cells[next_position], position);
    position = next_position;
  }
}

template <class Symbol>
void PairMerger<Symbol>::build_index() {
  pairs_.clear();
  queue_ = {};
  const auto build_with_table = [&](auto& table, const auto& get_slot, const auto& for_each_slot) {
    for_each_pair([&](Symbol left, Symbol right, std::size_t position) {
      Neighbor& neighbor = table[get_slot(left, right)];
      neighbor.count += text_.get_word_frequency(position);
      ++neighbor.position_count;
    });
    for_each_slot([&](Symbol left, Symbol right, Neighbor& neighbor) {
      neighbor.next_position = track_pair(left, right, neighbor);
    });
    for_each_pair([&](Symbol left, Symbol right, std::size_t position) {
      if (auto& out = table[get_slot(left, right)].next_position) *out++ = position;
    });
  };
  // The pairs of a small alphabet, such as bytes, need no hashing.
  if (const std::size_t symbol_count = tokens_.size(); symbol_count <= 1024) {
    std::vector<Neighbor> table(symbol_count * symbol_count);
    build_with_table(
        table, [&](Symbol left, Symbol right) { return (left * symbol_count) + right; },
        [&](const auto& visit) {
          for (std::size_t slot = 0; slot < table.size(); ++slot)
            visit(slot / symbol_count, slot % symbol_count, table[slot]);
        });
  } else {
    ankerl::unordered_dense::map<Key, Neighbor> table;
    build_with_table(table, make_key, [&](const auto& visit) {
      for (auto& [key, neighbor] : table) visit(key >> 32, key, neighbor);
    });
  }
}

// Returns the array to fill with the pair's positions, or null if the pair is not tracked.
template <class Symbol>
std::uint32_t* PairMerger<Symbol>::track_pair(Symbol left, Symbol right, const Neighbor& neighbor) {
  if (neighbor.count < threshold_ || left == text_.kBoundary || right == text_.kBoundary)
    return nullptr;
  const std::size_t length = std::size_t{lengths_[left]} + lengths_[right];
  if (length > 2 && length >= options_.max_length) return nullptr;
  const Key key = make_key(left, right);
  queue_.push({neighbor.count, {tokens_[left], tokens_[right]}, key});
  Pair& pair =
      pairs_[key] = {neighbor.count, neighbor.position_count,
                     std::make_unique_for_overwrite<std::uint32_t[]>(neighbor.position_count)};
  return pair.positions.get();
}

template <class Symbol>
void PairMerger<Symbol>::decrease_count(Symbol left, Symbol right, std::uint64_t count) {
  const auto it = pairs_.find(make_key(left, right));
  if (it == pairs_.end()) return;
  it->second.count -= count;
  if (it->second.count < threshold_) pairs_.erase(it);
}

template <class Symbol>
std::optional<std::array<TokenId, 2>> PairMerger<Symbol>::find_best_pair() {
  while (true) {
    while (!queue_.empty()) {
      Candidate best = queue_.top();
      const auto it = pairs_.find(best.key);
      if (it != pairs_.end() && it->second.count == best.count) return best.tokens;
      queue_.pop();
      if (it == pairs_.end()) continue;
      best.count = it->second.count;
      queue_.push(best);
    }
    if (threshold_ == options_.min_frequency) return std::nullopt;
    constexpr std::uint64_t kThresholdReductionFactor = 16;
    threshold_ = std::max(threshold_ / kThresholdReductionFactor, options_.min_frequency);
    build_index();
  }
}

template <class Symbol>
void PairMerger<Symbol>::Side::add(Symbol symbol, std::uint64_t weight) {
  Neighbor& neighbor = neighbors[symbol];
  seen_symbols[seen_count] = symbol;
  seen_count += neighbor.position_count++ == 0 ? 1 : 0;
  neighbor.count += weight;
}

// Positions are in ascending order, so a run such as "aaa" is merged from the left.
template <class Symbol>
void PairMerger<Symbol>::replace_occurrences(const Pair& pair, Symbol left, Symbol right,
                                             Symbol joined) {
  constexpr std::size_t kPrefetchDistance = 16;
  Symbol* const cells = text_.cells.data();
  const std::size_t left_length = lengths_[left];
  const std::size_t length = lengths_[joined];
  const std::span positions(pair.positions.get(), pair.position_count);
  sites_.clear();
  MergeSite* site = sites_.prepare_append(positions.size());
  for (std::size_t index = 0; index < std::min(kPrefetchDistance, positions.size()); ++index)
    __builtin_prefetch(cells + positions[index]);
  for (std::size_t index = 0; index < positions.size(); ++index) {
    __builtin_prefetch(cells +
                       positions[std::min(index + kPrefetchDistance, positions.size() - 1)]);
    Symbol* const cell = cells + positions[index];
    if (cell[0] != left || cell[left_length] != right) continue;
    cell[0] = cell[left_length] = cell[length - 1] = joined;
    const std::uint64_t weight = text_.get_word_frequency(positions[index]);
    before_.add(cell[-1], weight);
    after_.add(cell[length], weight);
    *site++ = {positions[index], cell[-1], cell[length]};
  }
  sites_.commit_append(site);
}

template <class Symbol>
void PairMerger<Symbol>::record_new_positions() {
  std::uint32_t unused = 0;
  const auto record_position = [&](Neighbor& neighbor, std::uint32_t position) {
    const bool is_tracked = neighbor.next_position != nullptr;
    *(is_tracked ? neighbor.next_position : &unused) = position;
    neighbor.next_position += is_tracked ? 1 : 0;
  };
  for (const MergeSite site : sites_) {
    record_position(before_.neighbors[site.before], site.position - lengths_[site.before]);
    record_position(after_.neighbors[site.after], site.position);
  }
}

template <class Symbol>
void PairMerger<Symbol>::skip_best_pair() {
  pairs_.erase(queue_.top().key);
}

template <class Symbol>
void PairMerger<Symbol>::merge_best_pair(TokenId token) {
  const Key key = queue_.top().key;
  queue_.pop();
  const auto left = static_cast<Symbol>(key >> 32);
  const auto right = static_cast<Symbol>(key);
  const auto joined = static_cast<Symbol>(tokens_.size());
  tokens_.push_back(token);
  lengths_.push_back(lengths_[left] + lengths_[right]);
  for (Side* side : {&before_, &after_}) {
    side->neighbors.resize(tokens_.size());
    side->seen_symbols.resize(tokens_.size() + 1);
  }
  const auto it = pairs_.find(key);
  replace_occurrences(it->second, left, right, joined);
  pairs_.erase(it);

  for (const Symbol symbol : std::span(after_.seen_symbols).first(after_.seen_count)) {
    Neighbor& neighbor = after_.neighbors[symbol];
    decrease_count(right, symbol, neighbor.count);
    neighbor.next_position = track_pair(joined, symbol, neighbor);
  }
  // In "abab", the first site creates a pair that the second destroys. That pair's position list is
  // filled before its count is decreased.
  const std::uint64_t destroyed_count = before_.neighbors[joined].count;
  for (const Symbol symbol : std::span(before_.seen_symbols).first(before_.seen_count)) {
    Neighbor& neighbor = before_.neighbors[symbol];
    if (symbol != joined) decrease_count(symbol, left, neighbor.count);
    neighbor.next_position = track_pair(symbol, joined, neighbor);
  }
  record_new_positions();
  if (destroyed_count > 0) decrease_count(joined, left, destroyed_count);
  for (Side* side : {&before_, &after_}) {
    for (const Symbol symbol :
         std::span(side->seen_symbols).first(std::exchange(side->seen_count, 0)))
      side->neighbors[symbol] = {};
  }
}

template class PairMerger<std::uint16_t>;
template class PairMerger<std::uint32_t>;

}  // namespace tokenmill::training
