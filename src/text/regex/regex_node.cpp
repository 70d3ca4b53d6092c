#include "text/regex/regex_node.h"

#include <algorithm>
#include <charconv>
#include <exception>
#include <string>

#include "text/regex/regex.h"
#include "text/utf8.h"

namespace tokenmill {
namespace {

using Kind = RegexNode::Kind;

struct UnsupportedRegex : std::exception {};

// Throws UnsupportedRegex unless `is_supported` is true.
void require_supported(bool is_supported) {
  if (!is_supported) throw UnsupportedRegex();
}

CharSet require_char_set(std::optional<CharSet> set) {
  if (!set) throw UnsupportedRegex();
  return *std::move(set);
}

RegexNode create_negative_lookahead(CharSet chars) {
  return {.kind = Kind::kNegativeLookahead,
          .children = {RegexNode::from_char_set(std::move(chars))}};
}

class RegexParser {
 public:
  explicit RegexParser(std::string_view source) : remaining_(source) {}

  RegexNode parse() {
    RegexNode node = parse_alternation();
    // Oniguruma tries a pattern such as `(?=a).+` only at the start of a line, so it misses matches
    // that the syntax tree would find. Such patterns are left to Oniguruma.
    require_supported(remaining_.empty() && !(has_lookahead_ && has_repeated_dot_));
    return node;
  }

 private:
  static constexpr int kMaxDepth = 32;

  bool try_consume(std::string_view expected) {
    if (!remaining_.starts_with(expected)) return false;
    remaining_.remove_prefix(expected.size());
    return true;
  }

  [[nodiscard]] bool is_at_any_of(std::string_view bytes) const {
    return !remaining_.empty() && bytes.contains(remaining_[0]);
  }

  std::string_view consume_until(char end) {
    const std::size_t size = remaining_.find(end);
    require_supported(size != std::string_view::npos);
    const std::string_view consumed = remaining_.substr(0, size);
    remaining_.remove_prefix(size + 1);
    return consumed;
  }

  char32_t consume_char() {
    require_supported(!remaining_.empty());
    const char32_t consumed = utf8::decode_at(remaining_, 0);
    remaining_.remove_prefix(utf8::get_char_size(remaining_[0]));
    return consumed;
  }

  static std::uint32_t parse_integer(std::string_view digits, int base) {
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    require_supported(error == std::errc() && end == digits.end());
    return value;
  }

  char32_t consume_hex(std::size_t digit_count) {
    require_supported(remaining_.size() >= digit_count);
    const char32_t value = parse_integer(remaining_.substr(0, digit_count), 16);
    remaining_.remove_prefix(digit_count);
    return value;
  }

  RegexNode parse_alternation() {
    require_supported(++depth_ <= kMaxDepth);
    RegexNode node{.kind = Kind::kAlternation, .children = {parse_sequence()}};
    while (try_consume("|")) {
      literal_suffixes_.clear();
      node.children.push_back(parse_sequence());
    }
    --depth_;
    return node;
  }

  RegexNode parse_sequence() {
    RegexNode node;
    while (!remaining_.empty() && !is_at_any_of("|)"))
      node.children.push_back(parse_quantifier(parse_atom()));
    return node;
  }

  RegexNode parse_quantifier(RegexNode body) {
    if (!is_at_any_of("?*+{")) return body;
    require_supported(!body.can_match_empty());
    RegexNode node = try_consume("{") ? parse_counted_repeat(std::move(body))
                                      : parse_repeat_operator(std::move(body));
    require_supported(!is_at_any_of("?*+{"));
    return node;
  }

  RegexNode parse_counted_repeat(RegexNode body) {
    const std::string_view bounds = consume_until('}');
    const std::size_t comma = bounds.find(',');
    const std::uint32_t min_count = parse_integer(bounds.substr(0, comma), 10);
    std::uint32_t max_count = min_count;
    if (comma != std::string_view::npos) {
      const std::string_view upper = bounds.substr(comma + 1);
      max_count = upper.empty() ? RegexNode::kUnbounded : parse_integer(upper, 10);
    }
    require_supported(min_count <= max_count && max_count > 0);
    RegexNode node = RegexNode::create_repeat(std::move(body), min_count, max_count);
    if (!try_consume("+")) return node;
    // In Oniguruma's syntax, `{1,3}+` is a repeat of a repeat, not a possessive repeat.
    require_supported(min_count > 0);
    return RegexNode::create_repeat(std::move(node), 1);
  }

  RegexNode parse_repeat_operator(RegexNode body) {
    const char32_t quantifier = consume_char();
    RegexNode node = RegexNode::create_repeat(body, quantifier == '+' ? 1 : 0,
                                              quantifier == '?' ? 1 : RegexNode::kUnbounded);
    if (!try_consume("+")) return node;
    // A possessive repeat of one character stops only where it cannot match another.
    require_supported(body.kind == Kind::kChar);
    if (quantifier == '?')
      return {.kind = Kind::kAlternation,
              .children = {body, create_negative_lookahead(body.chars)}};
    return {.children = {std::move(node), create_negative_lookahead(body.chars)}};
  }

  RegexNode parse_atom() {
    if (try_consume("(")) return parse_group();
    if (try_consume(".")) {
      // A dot before `)` counts too, because the group may be repeated.
      has_repeated_dot_ |= is_at_any_of("*+{)");
      return RegexNode::from_char_set(~CharSet::from_code_point('\n'));
    }
    if (try_consume("$")) return create_negative_lookahead(~CharSet::from_code_point('\n'));
    if (try_consume("\\z")) return create_negative_lookahead(~CharSet());
    if (try_consume("[")) return RegexNode::from_char_set(parse_bracket());
    require_supported(!is_at_any_of("^?*+{"));
    // Outside brackets, Oniguruma uses a separate Latin-1 table for word characters.
    if (remaining_.starts_with("\\w") || remaining_.starts_with("\\W")) {
      const CharSet word = require_char_set(Regex::find_property("Word")) |
                           CharSet{{U'²', U'³'}, {U'¹', U'¹'}, {U'¼', U'¾'}};
      try_consume("\\");
      return RegexNode::from_char_set(consume_char() == 'w' ? word : ~word);
    }
    if (auto set = parse_named_set()) return RegexNode::from_char_set(*std::move(set));
    const char32_t code_point = parse_literal();
    return RegexNode::from_char_set(ignore_case_ ? get_case_variants(code_point)
                                                 : CharSet::from_code_point(code_point));
  }

  // Oniguruma case-folds up to three adjacent literals together, as in "ss" for "ß".
  CharSet get_case_variants(char32_t code_point) {
    if (literal_suffixes_.size() == 3) literal_suffixes_.erase(literal_suffixes_.begin());
    literal_suffixes_.emplace_back();
    for (std::string& suffix : literal_suffixes_) {
      suffix += utf8::encode(code_point);
      require_char_set(Regex::find_case_variants(suffix));
    }
    return require_char_set(Regex::find_case_variants(literal_suffixes_.back()));
  }

  RegexNode parse_group() {
    const bool outer_ignore_case = ignore_case_;
    Kind kind = Kind::kSequence;
    if (try_consume("?=")) {
      kind = Kind::kLookahead;
    } else if (try_consume("?!")) {
      kind = Kind::kNegativeLookahead;
    } else if (try_consume("?i:")) {
      ignore_case_ = true;
    } else {
      require_supported(try_consume("?:") || !is_at_any_of("?*"));
    }
    has_lookahead_ |= kind != Kind::kSequence;
    RegexNode node{.kind = kind, .children = {parse_alternation()}};
    require_supported(try_consume(")"));
    ignore_case_ = outer_ignore_case;
    return node;
  }

  CharSet parse_bracket() {
    require_supported(++depth_ <= kMaxDepth);
    const bool negated = try_consume("^");
    require_supported(!is_at_any_of("]:") && !(negated && ignore_case_));
    CharSet set;
    while (!try_consume("]")) {
      if (try_consume("&&")) {
        require_supported(!ignore_case_ && try_consume("["));
        set = set & parse_bracket();
        require_supported(is_at_any_of("]"));
      } else {
        set = set | parse_bracket_item();
      }
    }
    --depth_;
    return negated ? ~set : set;
  }

  CharSet parse_bracket_item() {
    const auto is_at_range_dash = [&] {
      return is_at_any_of("-") && !remaining_.starts_with("-]");
    };
    if (auto set = try_consume("[") ? parse_bracket() : parse_named_set()) {
      require_supported(!is_at_range_dash());
      return *std::move(set);
    }
    const char32_t first = parse_literal();
    char32_t last = first;
    if (is_at_range_dash()) {
      try_consume("-");
      require_supported(!is_at_any_of("[&"));
      last = parse_literal();
      require_supported(first <= last && !is_at_range_dash());
    }
    CharSet set{{first, last}};
    require_supported(!ignore_case_ || last < 0x80);
    for (char32_t member = first; ignore_case_ && member <= last; ++member) {
      set = set | require_char_set(Regex::find_case_variants(utf8::encode(member)));
    }
    return set;
  }

  std::optional<CharSet> parse_named_set() {
    if (remaining_.size() < 2 || remaining_[0] != '\\') return std::nullopt;
    const char letter = remaining_[1];
    if (!std::string_view("sSdDwWpP").contains(letter)) return std::nullopt;
    require_supported(!ignore_case_);
    remaining_.remove_prefix(2);
    // An uppercase letter negates the set.
    bool negated = letter < 'a';
    std::string_view name;
    switch (letter | 0x20) {  // Converts the letter to lowercase.
      case 's':
        name = "Space";
        break;
      case 'd':
        name = "Digit";
        break;
      case 'w':
        name = "Word";
        break;
      default:
        require_supported(try_consume("{"));
        negated = negated != try_consume("^");
        name = consume_until('}');
        require_supported(Regex::find_property(name) != Regex::find_property("Word"));
    }
    const CharSet set = require_char_set(Regex::find_property(name));
    return negated ? ~set : set;
  }

  char32_t parse_literal() {
    if (!try_consume("\\")) return consume_char();
    if (try_consume("u")) return consume_hex(4);
    if (try_consume("x{")) {
      const char32_t value = parse_integer(consume_until('}'), 16);
      require_supported(value <= utf8::kMaxCodePoint);
      return value;
    }
    if (try_consume("x")) {
      const char32_t value = consume_hex(2);
      require_supported(value < 0x80);  // A larger value denotes a byte, not a character.
      return value;
    }
    const char32_t escaped = consume_char();
    // These five escapes denote consecutive code points, starting at tab.
    if (const std::size_t index = std::u32string_view(U"tnvfr").find(escaped); index < 5) {
      return U'\t' + index;
    }
    require_supported(escaped >= 0x80 || std::isalnum(static_cast<int>(escaped)) == 0);
    return escaped;
  }

  std::string_view remaining_;
  int depth_ = 0;
  bool ignore_case_ = false;
  bool has_lookahead_ = false;
  bool has_repeated_dot_ = false;
  // The suffixes, of up to three characters, of the case-insensitive literals parsed so far,
  // longest first.
  std::vector<std::string> literal_suffixes_;
};

}  // namespace

RegexNode RegexNode::from_literal(std::string_view text) {
  RegexNode node;
  for (const char32_t member : utf8::decode(text))
    node.children.push_back(from_char_set(CharSet::from_code_point(member)));
  return node;
}

bool RegexNode::can_match_empty() const {
  switch (kind) {
    case Kind::kChar:
      return false;
    case Kind::kSequence:
      return std::ranges::all_of(children, &RegexNode::can_match_empty);
    case Kind::kAlternation:
      return std::ranges::any_of(children, &RegexNode::can_match_empty);
    case Kind::kRepeat:
      return min_count == 0 || children[0].can_match_empty();
    default:
      return true;
  }
}

std::optional<RegexNode> parse_regex(std::string_view source) {
  constexpr std::size_t kMaxPatternLength = 16384;
  if (source.size() > kMaxPatternLength) return std::nullopt;
  try {
    return RegexParser(source).parse();
  } catch (const UnsupportedRegex&) {
    return std::nullopt;
  }
}

}  // namespace tokenmill
