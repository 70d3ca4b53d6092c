#include <utf8proc.h>

#include "text/base64.h"
#include "text/containers/trie.h"
#include "text/unicode/char_finder.h"
#include "tokenizer/normalizers/charsmap.h"
#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill::normalizers {
namespace {

Charsmap read_charsmap(Json json) {
  auto bytes = base64::decode(json.string());
  auto map = bytes ? Charsmap::parse(*std::move(bytes)) : std::nullopt;
  if (!map) json.fail("this is not a SentencePiece character map in base64");
  return *std::move(map);
}

// Returns the characters to search for: a rule starts at one of them, or at the ASCII character
// just before one. Most letters start a key only when an accent follows, so the search is for the
// accent.
CharSet collect_trigger_chars(const Charsmap& map) {
  std::vector<CharRange> trigger_chars;
  map.append_next_chars("", trigger_chars);
  std::erase_if(trigger_chars, [&](CharRange range) {
    return range.first < 0x80 &&
           !map.find_rule(utf8::encode(range.first), /*prefers_longest=*/false);
  });
  for (char32_t ascii = 1; ascii < 0x80; ++ascii)
    map.append_next_chars(utf8::encode(ascii), trigger_chars);
  return CharSet(trigger_chars);
}

bool is_grapheme_break(char32_t before, char32_t after, utf8proc_int32_t* state = nullptr) {
  return utf8proc_grapheme_break_stateful(static_cast<utf8proc_int32_t>(before),
                                          static_cast<utf8proc_int32_t>(after), state);
}

// Returns the grapheme that starts at `offset`, or an empty view if `offset` is inside a grapheme.
std::string_view find_grapheme(std::string_view text, std::size_t offset) {
  constexpr std::size_t kContextBytes = 64;
  utf8proc_int32_t state = 0;
  std::size_t next_offset =
      utf8::floor_char_boundary(text, offset - std::min(offset, kContextBytes));
  for (char32_t before = utf8::decode_next(text, next_offset);
       next_offset < text.size() && next_offset < offset + kContextBytes;) {
    const std::size_t char_offset = next_offset;
    const char32_t after = utf8::decode_next(text, next_offset);
    const bool is_break = is_grapheme_break(std::exchange(before, after), after, &state);
    if (char_offset == offset && !is_break) return {};
    if (char_offset > offset && is_break) return text.substr(offset, char_offset - offset);
  }
  return text.substr(offset, next_offset - offset);
}

// Applies replacements with the same offsets as `tokenizers`: a removed character is merged into
// the last character written. At the start of the text no character has been written, so a removal
// shifts all subsequent offsets.
class ReplacementWriter {
 public:
  explicit ReplacementWriter(NormalizedString& target)
      : text_(target.get_text()), tracks_offsets_(target.is_tracking_offsets()), rewrite_(target) {}

  void replace(IndexRange old_range, std::string_view replacement) {
    if (!tracks_offsets_) return rewrite_.replace(old_range, replacement);
    if (old_range.begin != pending_range_.end) keep_until(old_range.begin);
    pending_range_.end = old_range.end;
    is_shifted_ |= old_range.begin == 0 && replacement.empty();
    const int replaced_count = static_cast<int>(utf8::count_chars(old_range.slice(text_)));
    int written_count = 0;
    for (const char32_t code_point : utf8::decode(replacement)) {
      changes_.push_back({code_point, written_count++ < replaced_count ? 0 : 1});
    }
    if (written_count < replaced_count && !changes_.empty())
      changes_.back().char_count_delta += written_count - replaced_count;
    if (changes_.empty() && !is_shifted_) keep_until(old_range.end);
  }

  void commit() {
    keep_until(text_.size());
    if (is_shifted_) rewrite_.replace(pending_range_, changes_);
    rewrite_.commit();
  }

 private:
  void keep_until(std::size_t offset) {
    if (is_shifted_) {
      while (pending_range_.end < offset)
        changes_.push_back({utf8::decode_next(text_, pending_range_.end), 0});
      return;
    }
    if (!pending_range_.empty()) rewrite_.replace(pending_range_, changes_);
    changes_.clear();
    pending_range_ = {offset, offset};
  }

  std::string_view text_;
  bool tracks_offsets_;
  Rewrite rewrite_;
  // The range of `text_` that `changes_` replaces. It has not been passed to `rewrite_` yet.
  IndexRange pending_range_;
  std::vector<Rewrite::Change> changes_;
  // True after a removal at the start of the text. The whole text is then one pending range.
  bool is_shifted_ = false;
};

// `tokenizers` applies the map to each grapheme of at most 5 bytes, or else to each character, and
// uses the shortest matching key. SentencePiece matches the longest key at any offset, and leaves
// user-defined symbols unchanged; the JSON key "sentencepiece" selects that mode and lists those
// symbols.
class Precompiled final : public CharwiseNormalizer {
 public:
  explicit Precompiled(Json json) : map_(read_charsmap(json["precompiled_charsmap"])) {
    const auto sentencepiece_options = json.find("sentencepiece");
    if (!sentencepiece_options) {
      trigger_finder_.emplace(collect_trigger_chars(map_));
      return;
    }
    user_symbols_.emplace();
    for (const Json symbol : (*sentencepiece_options)["symbols"].items())
      user_symbols_->emplace_back(symbol.string());
    std::vector<Trie::Entry> entries;
    for (const std::string& symbol : *user_symbols_) entries.push_back({symbol, 0});
    user_symbol_trie_ = Trie(entries);
  }

  void normalize(NormalizedString& target) const override {
    const std::string_view text = target.get_text();
    ReplacementWriter writer(target);
    for (std::size_t offset = 0; (offset = find_next_candidate(text, offset)) < text.size();) {
      const auto rule =
          user_symbols_ ? find_longest_rule(text.substr(offset)) : find_grapheme_rule(text, offset);
      const std::size_t end = offset + (rule ? rule->size : utf8::get_char_size(text[offset]));
      if (rule) writer.replace({offset, end}, rule->replacement);
      offset = end;
    }
    writer.commit();
  }

  [[nodiscard]] bool can_split(SplitContext& context) const override {
    const std::string_view left = context.left.get_text();
    const std::u32string right = utf8::decode(context.right.get_text());
    const char32_t before = utf8::decode_before(left, left.size());
    // The characters on both sides of the split must be single-character graphemes.
    return !user_symbols_ && right.size() > 1 && is_grapheme_break('a', before) &&
           is_grapheme_break(before, right[0]) && is_grapheme_break(right[0], right[1]) &&
           is_grapheme_break(before, before) && is_grapheme_break(right[0], right[0]) &&
           CharwiseNormalizer::can_split(context);
  }

  void write_json(JsonWriter& out) const override {
    out.object([&] {
      out.member("type", "Precompiled");
      out.member("precompiled_charsmap", base64::encode(map_.get_bytes()));
      if (user_symbols_)
        out.key("sentencepiece").object([&] { out.member("symbols", *user_symbols_); });
    });
  }

 private:
  [[nodiscard]] std::size_t find_next_candidate(std::string_view text, std::size_t offset) const {
    if (!trigger_finder_) return offset;
    const std::size_t trigger_offset = trigger_finder_->find(text, offset);
    return trigger_offset > offset && trigger_offset < text.size() &&
                   utf8::get_byte(text, trigger_offset - 1) < 0x80
               ? trigger_offset - 1
               : trigger_offset;
  }

  [[nodiscard]] std::optional<Charsmap::Rule> find_longest_rule(std::string_view text) const {
    const std::string_view symbol = user_symbol_trie_.find_longest_prefix(text).key;
    return symbol.empty() ? map_.find_rule(text, /*prefers_longest=*/true)
                          : Charsmap::Rule{symbol.size(), symbol};
  }

  [[nodiscard]] std::optional<Charsmap::Rule> find_grapheme_rule(std::string_view text,
                                                                 std::size_t offset) const {
    constexpr std::size_t kMaxGraphemeBytes = 5;
    const auto shortest = map_.find_rule(text.substr(offset), /*prefers_longest=*/false);
    if (!shortest) return std::nullopt;
    std::size_t next_offset = offset;
    const char32_t first = utf8::decode_next(text, next_offset);
    if (next_offset < text.size() &&
        !is_grapheme_break(first, utf8::decode_at(text, next_offset))) {
      const std::size_t size = find_grapheme(text, offset).size();
      if (size <= kMaxGraphemeBytes && shortest->size <= size)
        return Charsmap::Rule{size, shortest->replacement};
    }
    return offset + shortest->size == next_offset ? shortest : std::nullopt;
  }

  Charsmap map_;
  // Unset in SentencePiece mode, where a user-defined symbol may start at any offset.
  std::optional<CharFinder> trigger_finder_;
  std::optional<std::vector<std::string>> user_symbols_;
  Trie user_symbol_trie_;
};

}  // namespace

Pointer make_precompiled(Json json) { return std::make_shared<Precompiled>(json); }

}  // namespace tokenmill::normalizers
