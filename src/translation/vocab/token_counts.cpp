#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "text/byte_order_mark.h"
#include "text/lines.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"
#include "tokenmill/translation/vocab.h"
#include "tokenmill/translation/words.h"

namespace tokenmill::translation {
namespace {

std::optional<std::uint64_t> parse_count_column(const Words& words) {
  std::uint64_t count = 0;
  if (words.size() != 2) return std::nullopt;
  const auto [end, error] = std::from_chars(words[1].begin(), words[1].end(), count);
  return error == std::errc() && end == words[1].end() ? std::optional(count) : std::nullopt;
}

// Parses `token<TAB>count` as eole, the successor of OpenNMT-py, does. The token may contain
// whitespace other than U+0020, as subwords can.
std::optional<TokenCounts::Entry> parse_tab_separated(std::string_view line) {
  const std::size_t tab_index = line.rfind('\t');
  if (tab_index == std::string_view::npos) return std::nullopt;
  const std::string_view token = line.substr(0, tab_index);
  const auto count = parse_count_column({token, line.substr(tab_index + 1)});
  if (!count || token.empty() || token.contains(' ')) return std::nullopt;
  // A tab and a digit inside the token indicate a second count: the file has a third column, or its
  // lines end with CR alone.
  const std::size_t inner_tab_index = token.find('\t', 1);
  if (inner_tab_index < token.size() - 1 && token[inner_tab_index + 1] >= '0' &&
      token[inner_tab_index + 1] <= '9')
    return std::nullopt;
  return TokenCounts::Entry{token, *count};
}

// Finds the first entry that repeats a token, and returns the address of that token's earlier
// occurrence and the repeated token. A bitmap of hashes rules out nearly all entries, and fits in
// the CPU cache, unlike a hash set of a million tokens.
std::optional<std::pair<const char*, std::string_view>> find_first_duplicate(
    const std::vector<TokenCounts::Entry>& entries) {
  const std::size_t bit_count = std::bit_ceil((entries.size() * 16) + 64);
  const auto get_bit_index = [&](std::string_view token) {
    return ankerl::unordered_dense::hash<std::string_view>()(token) & (bit_count - 1);
  };
  std::vector<bool> is_occupied(bit_count);
  std::vector<bool> has_collision(bit_count);
  for (const auto& entry : entries) {
    const std::size_t bit = get_bit_index(entry.token);
    (is_occupied[bit] ? has_collision : is_occupied)[bit] = true;
  }
  ankerl::unordered_dense::set<std::string_view> seen;
  for (const auto& entry : entries) {
    if (!has_collision[get_bit_index(entry.token)]) continue;
    if (const auto [first, is_new] = seen.insert(entry.token); !is_new)
      return std::pair(first->data(), entry.token);
  }
  return std::nullopt;
}

}  // namespace

TokenCounts TokenCounts::from_file(const std::string& path, Profile profile,
                                   std::uint64_t min_frequency) {
  const SharedBytes file = get_default_storage().map(path);
  TokenCounts counts = from_text(file.bytes, path, profile, min_frequency);
  counts.owners = {file.owner};
  return counts;
}

TokenCounts TokenCounts::from_text(std::string_view text, const std::string& name, Profile profile,
                                   std::uint64_t min_frequency) {
  text.remove_prefix(get_byte_order_mark_size(text, name));
  const auto get_line_number = [&](const char* byte) {
    return count_newlines({text.data(), byte}) + 1;
  };
  if (const auto invalid_offset = utf8::find_invalid(text))
    throw DataError(fmt::format("{}:{}: invalid UTF-8; convert the file to UTF-8", name,
                                get_line_number(text.data() + *invalid_offset)));
  TokenCounts counts;
  counts.entries.reserve(count_newlines(text) + 1);
  bool has_counts = false;
  Words words;
  for_each_line(text, [&](std::string_view line, std::uint64_t line_index) {
    const auto fail = [&](std::string_view message) {
      throw DataError(fmt::format("{}:{}: {}", name, line_index + 1, message));
    };
    line = strip_trailing_cr(line);
    const bool may_have_count = has_counts || counts.entries.empty();
    if (const auto entry =
            profile == Profile::kV3 && may_have_count ? parse_tab_separated(line) : std::nullopt) {
      has_counts = true;
      counts.entries.push_back(*entry);
      return;
    }
    words.clear();
    split_words(line, words);
    if (words.empty() && (profile == Profile::kV2 || has_counts || is_blank(line))) return;
    if (words.size() > 1 && line.contains('\r'))
      fail("lines end with CR alone; save the file with LF or CRLF");
    const auto count = parse_count_column(words);
    if (counts.entries.empty()) has_counts = count.has_value();
    if (has_counts && !count)
      fail("expected a token and its count, as on the first line; found " + quote(line));
    const std::string_view token = profile == Profile::kV3 && !has_counts ? line : words[0];
    if (token.size() > 1 && token.contains('\t'))
      fail("expected an integer after the tab; found " + quote(line));
    counts.entries.push_back({token, count.value_or(0)});
  });
  if (counts.entries.empty()) throw DataError(name + ": the vocabulary file is empty");
  if (const auto duplicate = find_first_duplicate(counts.entries))
    throw DataError(fmt::format("{}:{}: the token {} is on line {} too; keep one", name,
                                get_line_number(duplicate->second.data()), quote(duplicate->second),
                                get_line_number(duplicate->first)));
  for (std::size_t index = 0; !has_counts && index < counts.entries.size(); ++index)
    counts.entries[index].count = counts.entries.size() - index + min_frequency;
  return counts;
}

std::string TokenCounts::to_text() const {
  // Reading strips one leading U+FEFF as a byte order mark. If the first token starts with U+FEFF,
  // write an extra one, so that the token is read back intact.
  std::string text = !entries.empty() && entries[0].token.starts_with("\uFEFF") ? "\uFEFF" : "";
  constexpr std::size_t kPrefetchDistance = 16;
  for (const Entry& entry : entries) {
    if (&entry + kPrefetchDistance < entries.data() + entries.size())
      __builtin_prefetch((&entry)[kPrefetchDistance].token.data());
    const fmt::format_int count(entry.count);
    (text.append(entry.token) += '\t').append(count.data(), count.size()) += '\n';
  }
  return text;
}

TokenCounts& TokenCounts::operator+=(const TokenCounts& other) {
  ankerl::unordered_dense::map<std::string_view, std::size_t> indices;
  owners.append_range(other.owners);
  for (const Entry& entry : entries) indices.emplace(entry.token, indices.size());
  for (const auto& [token, count] : other.entries) {
    const auto [match, is_new] = indices.emplace(token, entries.size());
    if (is_new) entries.push_back({token, 0});
    std::uint64_t& sum = entries[match->second].count;
    sum += std::min(count, UINT64_MAX - sum);
  }
  return *this;
}

}  // namespace tokenmill::translation
