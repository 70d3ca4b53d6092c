#include "text/regex/scanner/scanner.h"

#include <algorithm>

#include "text/utf8.h"

namespace tokenmill {
namespace {

void collect_char_sets(const RegexNode& node, std::vector<CharSet>& sets) {
  if (node.kind == RegexNode::Kind::kChar && !std::ranges::contains(sets, node.chars)) {
    sets.push_back(node.chars);
  }
  for (const RegexNode& child : node.children) collect_char_sets(child, sets);
}

}  // namespace

std::optional<Scanner> Scanner::compile(std::span<const Rule> rules, char32_t space) {
  // A class must fit in a byte, and PairMachine adds two classes.
  constexpr std::size_t kMaxClassCount = 254;
  std::vector<CharSet> sets;
  for (const Rule& rule : rules) {
    if (rule.pattern.can_match_empty()) return std::nullopt;
    collect_char_sets(rule.pattern, sets);
  }
  Alphabet alphabet(sets);
  alphabet.treat_space_as(space);
  if (alphabet.size() > kMaxClassCount) return std::nullopt;
  try {
    Bimachine machine = Bimachine::create_identity(alphabet.size());
    for (const auto& [pattern, delimiter_policy] : rules)
      machine = machine.compose(Bimachine::compile(pattern, delimiter_policy, alphabet));
    return Scanner(std::move(alphabet), machine);
  } catch (const TooManyStates&) {
    return std::nullopt;
  }
}

Scanner::Scanner(Alphabet alphabet, const Bimachine& machine)
    : alphabet_(std::move(alphabet)), machine_(machine) {
  for (char32_t ascii = 0; ascii < ascii_classes_.size(); ++ascii) {
    ascii_classes_[ascii] = alphabet_.get_class(ascii);
  }
  for (std::size_t before = 0; before < machine.get_class_count(); ++before) {
    for (std::size_t after = 0; after < machine.get_class_count(); ++after) {
      can_split_table_.push_back(machine.can_split(before, after));
    }
  }
}

// Writes the class of each byte of `texts` to the flags array of `pieces`, and records the
// non-ASCII characters and separators, whose first bytes have both bits of 0xC0 set.
void Scanner::classify(std::string_view texts, Pieces& pieces) const {
  std::uint8_t* classes = pieces.get_flags();
  simd::translate_ascii(utf8::as_bytes(texts), ascii_classes_, machine_.get_continuation_class(),
                        classes);
  pieces.lead_offsets_.clear();
  std::uint32_t* lead_offsets = pieces.lead_offsets_.prepare_append(texts.size() + simd::kPadding);
  pieces.lead_offsets_.resize(
      simd::find_bytes_with_bits(utf8::as_bytes(texts), 0xC0, lead_offsets));
  char32_t* chars = pieces.chars_.prepare_append(pieces.lead_offsets_.size());
  for (const std::uint32_t lead_offset : pieces.lead_offsets_) {
    const bool is_separator = texts[lead_offset] == kSeparator;
    const char32_t code_point = *chars++ = is_separator ? 0 : utf8::decode_at(texts, lead_offset);
    classes[lead_offset] =
        is_separator ? machine_.get_separator_class() : alphabet_.get_class(code_point);
  }
}

void Scanner::apply_safe_splits(std::string_view texts, const SafeSplitTable& safe_splits,
                                Pieces& pieces) {
  const std::span lead_offsets(pieces.lead_offsets_);
  const char32_t* chars = pieces.chars_.data();
  std::uint8_t* flags = pieces.get_flags();
  for (std::size_t index = 1; index < lead_offsets.size(); ++index) {
    const std::uint32_t lead_offset = lead_offsets[index];
    const unsigned is_safe_split = safe_splits.is_safe_between(
        chars[index - 1], chars[index], load<std::uint16_t>(&texts[lead_offset - 1]));
    // Without a branch, sets both flags if the split is safe and no piece begins here yet.
    flags[lead_offset] |= (is_safe_split & ~flags[lead_offset] & Pieces::kBeginsPiece) *
                          (Pieces::kBeginsPiece | Pieces::kAtSafeSplit);
  }
}

void Scanner::scan(std::string_view texts, const SafeSplitTable* safe_splits,
                   Pieces& pieces) const {
  const std::size_t size = texts.size();
  const std::size_t pair_count = (size + 1) / 2;
  pieces.pairs_.prepare_append(pair_count + simd::kPadding);
  std::uint8_t* flags = pieces.get_flags();
  classify(texts, pieces);
  // Fills the second byte of the last pair if `size` is odd.
  flags[size] = machine_.get_continuation_class();
  machine_.compute_flags({pieces.pairs_.data(), pair_count},
                         pieces.scratch_.prepare_append(pair_count));
  if (safe_splits != nullptr && !machine_.can_drop_text())
    apply_safe_splits(texts, *safe_splits, pieces);

  const auto collect_offsets = [&](std::uint8_t flag, Buffer<std::uint32_t>& offsets) {
    std::uint32_t* out = offsets.prepare_append(size + simd::kPadding + 1);
    out += simd::find_bytes_with_bits({flags, size}, flag, out);
    std::fill_n(out, simd::kPadding, size);
    offsets.commit_append(out + 1);
  };
  pieces.begins_.clear();
  pieces.ends_.clear();
  collect_offsets(Pieces::kBeginsPiece, pieces.begins_);
  if (machine_.can_drop_text()) collect_offsets(PairMachine::kEndsPiece, pieces.ends_);
  pieces.size_ = pieces.begins_.size() - 1;
}

}  // namespace tokenmill
