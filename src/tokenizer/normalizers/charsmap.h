#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bits.h"
#include "text/unicode/char_set.h"
#include "text/utf8.h"

namespace tokenmill::normalizers {

/// SentencePiece's replacement table: a 4-byte size, a trie of that many bytes in the double-array
/// format of the Darts library, and the NUL-terminated replacements. Every read is bounds-checked,
/// so a corrupt table only causes missed matches.
class Charsmap {
 public:
  struct Rule {
    /// The number of input bytes that `replacement` replaces.
    std::size_t size;
    std::string_view replacement;
  };

  /// Returns nullopt if `bytes` is not a valid table.
  static std::optional<Charsmap> parse(std::string bytes) {
    const std::size_t size = bytes.size() < 4 ? SIZE_MAX : load<std::uint32_t>(bytes.data());
    if (size > bytes.size() - 4 || bytes.size() < 4) return std::nullopt;
    if (utf8::find_invalid(std::string_view(bytes).substr(4 + size))) return std::nullopt;
    return Charsmap(std::move(bytes), size / 4);
  }

  [[nodiscard]] const std::string& get_bytes() const { return bytes_; }

  /// Returns the rule for the shortest key that is a prefix of `text`, or for the longest one if
  /// `prefers_longest`.
  [[nodiscard]] std::optional<Rule> find_rule(std::string_view text, bool prefers_longest) const {
    std::optional<Rule> rule;
    Node node = get_root();
    for (std::size_t size = 1; size <= text.size() && text[size - 1] != 0; ++size) {
      const auto next = find_child(node, utf8::get_byte(text, size - 1));
      if (!next) break;
      node = *next;
      if (!node.ends_key || utf8::ceil_char_boundary(text, size) != size) continue;
      const std::size_t start =
          4 + load<std::uint32_t>(bytes_.data()) + std::size_t{get_unit(node.base) & INT32_MAX};
      if (start >= bytes_.size() || utf8::is_continuation_byte(bytes_[start])) break;
      rule = {size, &bytes_[start]};
      if (!prefers_longest) break;
    }
    return rule;
  }

  /// Appends each character that follows `prefix` in some key.
  void append_next_chars(std::string_view prefix, std::vector<CharRange>& out) const {
    std::optional node = get_root();
    for (const char byte : prefix) node = node ? find_child(*node, byte) : std::nullopt;
    if (node) append_completed_chars(*node, "", out);
  }

 private:
  // The trie is an array of 32-bit units. In a unit, bits 0 to 7 are the byte that leads to the
  // node, bit 8 is set if a key ends at the node, and bits 10 to 31 are the offset of its children,
  // which is shifted left by 8 if bit 9 is set. The child for a byte is at index `base ^ byte`. If
  // a key ends at the node, the unit at `base` has bit 31 set, and its other bits are the offset of
  // the replacement.
  struct Node {
    std::size_t base;
    bool ends_key;
  };
  [[nodiscard]] Node get_root() const { return {get_child_offset(get_unit(0)), false}; }
  [[nodiscard]] std::optional<Node> find_child(Node node, std::uint8_t byte) const {
    const std::uint32_t child_unit = get_unit(node.base ^ byte);
    if ((child_unit & 0x800000FF) != byte) return std::nullopt;
    return Node{node.base ^ byte ^ get_child_offset(child_unit), (child_unit & 0x100) != 0};
  }
  // Appends each character that starts with the bytes `char_prefix` and continues at `node`. UTF-8
  // lead bytes are at most 0xF4, and continuation bytes are from 0x80 to 0xBF.
  void append_completed_chars(Node node, const std::string& char_prefix,
                              std::vector<CharRange>& out) const {
    if (!char_prefix.empty() && char_prefix.size() == utf8::get_char_size(char_prefix[0])) {
      if (!utf8::find_invalid(char_prefix))
        out.push_back({utf8::decode_at(char_prefix, 0), utf8::decode_at(char_prefix, 0)});
      return;
    }
    for (int byte = char_prefix.empty() ? 1 : 0x80; byte <= (char_prefix.empty() ? 0xF4 : 0xBF);
         ++byte) {
      if (const auto next = find_child(node, byte))
        append_completed_chars(*next, char_prefix + static_cast<char>(byte), out);
    }
  }

  Charsmap(std::string bytes, std::size_t unit_count)
      : bytes_(std::move(bytes)), unit_count_(unit_count) {}
  [[nodiscard]] std::uint32_t get_unit(std::size_t index) const {
    return index < unit_count_ ? load<std::uint32_t>(&bytes_[4 + (4 * index)]) : 0;
  }
  static std::size_t get_child_offset(std::uint32_t unit) {
    return std::size_t{unit >> 10} << ((unit & 0x200) >> 6);
  }

  std::string bytes_;
  std::size_t unit_count_;
};

}  // namespace tokenmill::normalizers
