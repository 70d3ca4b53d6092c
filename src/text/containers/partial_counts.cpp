#include "text/containers/partial_counts.h"

#include "base/varint.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

[[noreturn]] void throw_truncated_counts() { throw DataError("a worker's counts are truncated"); }

void append_counted_word(CountedWord word, std::string& out) {
  append_varint(word.count, out);
  append_varint(word.token.size(), out);
  out += word.token;
}

std::uint64_t consume_count(std::string_view& serialized) {
  const auto number = consume_varint(serialized);
  if (!number) throw_truncated_counts();
  return *number;
}

CountedWord consume_counted_word(std::string_view& serialized) {
  const std::uint64_t count = consume_count(serialized);
  const std::uint64_t size = consume_count(serialized);
  if (size > serialized.size()) throw_truncated_counts();
  return {std::exchange(serialized, serialized.substr(size)).substr(0, size), count};
}

}  // namespace

std::string PartialCounts::serialize() const {
  std::string out;
  append_varint(totals.size(), out);
  for (const auto& [name, total] : totals) append_counted_word({name, total}, out);
  for (const WordCounter& counter : counters) {
    append_varint(counter.size(), out);
    for (std::size_t id = 0; id < counter.size(); ++id)
      append_counted_word({counter.get_word(id), counter.get_count(id)}, out);
  }
  return out;
}

void PartialCounts::merge_serialized(std::string_view serialized) {
  constexpr std::uint64_t kBatchSize = 1024;
  for (std::uint64_t remaining = consume_count(serialized); remaining > 0; --remaining) {
    const auto [name, total] = consume_counted_word(serialized);
    totals[std::string(name)] += total;
  }
  std::vector<CountedWord> words;
  for (std::size_t counter_index = 0; !serialized.empty(); ++counter_index) {
    if (counter_index == counters.size()) counters.emplace_back();
    for (std::uint64_t remaining = consume_count(serialized); remaining > 0;
         remaining -= words.size()) {
      words.resize(std::min(remaining, kBatchSize));
      for (CountedWord& word : words) word = consume_counted_word(serialized);
      counters[counter_index].add(words);
    }
  }
}

}  // namespace tokenmill
