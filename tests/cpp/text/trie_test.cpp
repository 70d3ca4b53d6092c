#include "text/containers/trie.h"

#include <map>

#include "support.h"

namespace tokenmill::testing {
namespace {

TEST(Trie, PrefixSearchMatchesStdMap) {
  Random random(1);
  std::map<std::string, std::uint32_t> keys;
  while (keys.size() < 3000)
    keys.emplace(random.generate_text(1 + random.next_below(3)), keys.size());
  keys.emplace(std::string(2, 0), keys.size());
  std::vector<Trie::Entry> entries;
  entries.reserve(keys.size());
  for (const auto& [key, value] : keys) entries.push_back({key, value});
  const Trie trie(entries);

  for (int iteration = 0; iteration < 2000; ++iteration) {
    const std::string text = iteration == 0 ? std::string(3, 0) : random.generate_text(4);
    std::map<std::size_t, std::uint32_t> expected;
    for (std::size_t size = 1; size <= text.size(); ++size) {
      if (const auto key = keys.find(text.substr(0, size)); key != keys.end())
        expected[size] = key->second;
    }
    std::map<std::size_t, std::uint32_t> actual;
    trie.for_each_prefix(text,
                         [&](std::size_t size, std::uint32_t value) { actual[size] = value; });
    ASSERT_EQ(actual, expected) << text;
  }
}

}  // namespace
}  // namespace tokenmill::testing
