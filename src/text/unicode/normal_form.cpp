#include "text/unicode/normal_form.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "text/unicode/unicode_tables.h"
#include "text/utf8.h"

namespace tokenmill {
namespace {

using Change = Rewrite::Change;
using Kind = NormalForm::Kind;
using unicode::is_in;

CharSet get_changed_chars(Kind kind) {
  const std::array tables{unicode::kChangedByNfc, unicode::kChangedByNfd, unicode::kChangedByNfkc,
                          unicode::kChangedByNfkd};
  return CharSet(tables[static_cast<std::size_t>(kind)]);
}

CharSet get_unstable_chars(Kind kind, bool is_composed) {
  return get_changed_chars(kind) | CharSet(unicode::kCombining) |
         (is_composed ? CharSet(unicode::kComposing) : CharSet());
}

int get_combining_class(char32_t code_point) {
  if (!is_in<unicode::kCombining>(code_point)) return 0;
  return utf8proc_get_property(static_cast<utf8proc_int32_t>(code_point))->combining_class;
}

// Returns the canonical composition of two characters, or 0 if there is none.
char32_t compose_pair(char32_t first, char32_t second) {
  if (!is_in<unicode::kComposing>(second)) return 0;
  std::array pair{static_cast<utf8proc_int32_t>(first), static_cast<utf8proc_int32_t>(second)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  const bool composed = utf8proc_normalize_utf32(pair.data(), 2, options) == 1;
  return composed && is_in<unicode::kChangedByNfd>(pair[0]) ? pair[0] : 0;
}

void sort_combining_marks(std::vector<Change>& chars) {
  const auto get_class = [](const Change& mark) { return get_combining_class(mark.code_point); };
  for (auto run = chars.begin(); run != chars.end();) {
    const auto end = std::ranges::find(run, chars.end(), 0, get_class);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, get_class);
    run = end == chars.end() ? end : end + 1;
  }
}

// Applies canonical composition in place. A starter is a character of combining class 0.
void compose(std::vector<Change>& chars) {
  Change* starter = nullptr;
  Change* out = chars.data();
  // The combining class of the last character kept, or -1 if that character is the starter.
  int last_class = -1;
  for (const Change current : chars) {
    const int current_class = get_combining_class(current.code_point);
    const bool reaches_starter = starter != nullptr && last_class < current_class;
    if (const char32_t composite =
            reaches_starter ? compose_pair(starter->code_point, current.code_point) : 0) {
      *starter = {composite, starter->char_count_delta + current.char_count_delta - 1};
      continue;
    }
    if (current_class == 0) starter = out;
    last_class = current_class == 0 ? -1 : current_class;
    *out++ = current;
  }
  chars.resize(out - chars.data());
}

}  // namespace

const NormalForm& NormalForm::get(Kind kind) {
  static const std::array forms{NormalForm(Kind::kNfc), NormalForm(Kind::kNfd),
                                NormalForm(Kind::kNfkc), NormalForm(Kind::kNfkd)};
  return forms[static_cast<std::size_t>(kind)];
}

NormalForm::NormalForm(Kind kind)
    : is_composed_(kind == Kind::kNfc || kind == Kind::kNfkc),
      is_compatibility_(kind == Kind::kNfkc || kind == Kind::kNfkd),
      changed_(get_changed_chars(kind)),
      unstable_(get_unstable_chars(kind, is_composed_)) {}

bool NormalForm::can_change(char32_t code_point) const {
  return changed_.contains(code_point) || (is_composed_ && is_in<unicode::kComposing>(code_point));
}

// Applies the quick check of UAX #15 from `offset`. Returns the next range that may not be
// normalized, which starts and ends at stable characters, or an empty range.
IndexRange NormalForm::find_unnormalized_candidate(std::string_view text,
                                                   std::size_t offset) const {
  const std::size_t start_offset = offset;
  int last_class = 0;
  for (std::size_t last_end = offset; (offset = unstable_.find(text, offset)) < text.size();
       last_end = offset) {
    IndexRange range{offset, offset};
    const int previous_class = offset == last_end ? last_class : 0;
    const char32_t code_point = utf8::decode_next(text, offset);
    last_class = get_combining_class(code_point);
    if (!can_change(code_point) && previous_class <= last_class) continue;
    while (range.begin > start_offset && !is_stable(utf8::decode_at(text, range.begin))) {
      range.begin = utf8::floor_char_boundary(text, range.begin - 1);
    }
    do {
      range.end = offset;
    } while (offset < text.size() && !is_stable(utf8::decode_next(text, offset)));
    return range;
  }
  return {};
}

void NormalForm::decompose(std::string_view text, std::vector<Change>& chars) const {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE |
                                                      (is_compatibility_ ? UTF8PROC_COMPAT : 0));
  for (std::size_t offset = 0; offset < text.size();) {
    const char32_t code_point = utf8::decode_next(text, offset);
    constexpr std::size_t kMaxDecompositionLength = 18;
    std::array<utf8proc_int32_t, kMaxDecompositionLength> parts{
        static_cast<utf8proc_int32_t>(code_point)};
    const bool has_decomposition = is_in<unicode::kChangedByNfkd>(code_point);
    const auto part_count =
        has_decomposition
            ? utf8proc_decompose_char(parts[0], parts.data(), parts.size(), options, nullptr)
            : 1;
    // The first part replaces the character (`char_count_delta` 0). The others are inserted (1).
    for (int index = 0; index < part_count; ++index) {
      chars.push_back({static_cast<char32_t>(parts[index]), index == 0 ? 0 : 1});
    }
  }
  sort_combining_marks(chars);
}

void NormalForm::apply(NormalizedString& target) const {
  const std::string_view text = target.get_text();
  Rewrite rewrite(target);
  std::vector<Change> chars;
  for (IndexRange range = find_unnormalized_candidate(text, 0); !range.empty();
       range = find_unnormalized_candidate(text, range.end)) {
    chars.clear();
    decompose(range.slice(text), chars);
    if (is_composed_) compose(chars);
    rewrite.replace(range, chars);
  }
  rewrite.commit();
}

}  // namespace tokenmill
