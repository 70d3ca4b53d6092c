#include "tokenmill/tokenizer/encoding.h"

#include <fmt/format.h>

#include <algorithm>

#include "text/unicode/whitespace.h"
#include "tokenizer/token_source.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// The alphabet of byte-level BPE represents a space as U+0120.
bool is_trimmable_space(char32_t code_point) {
  return code_point == U'Ġ' || is_whitespace(code_point);
}

// Excludes the leading and trailing spaces of `token` from `location`. With `keeps_one_space`, a
// leading space stays included if it is the only leading space.
void trim_token_location(Encoding::TokenLocation& location, std::string_view token,
                         bool keeps_one_space) {
  std::uint32_t leading_count = 0;
  for (std::size_t offset = 0;
       offset < token.size() && is_trimmable_space(utf8::decode_next(token, offset));)
    ++leading_count;
  std::uint32_t trailing_count = 0;
  for (std::size_t offset = token.size();
       offset > 0 && is_trimmable_space(utf8::decode_before(token, offset)); ++trailing_count) {
    offset = utf8::floor_char_boundary(token, offset - 1);
  }
  if (leading_count > (keeps_one_space ? 1 : 0))
    location.begin = std::min(location.begin + leading_count, location.end);
  if (trailing_count > 0 && location.end >= trailing_count)
    location.end = std::max(location.end - trailing_count, location.begin);
}

}  // namespace

Encoding::Encoding(std::shared_ptr<const TokenSource> source, std::uint32_t type_id)
    : size_(source->get_ids().size()) {
  if (size_ > 0) runs_.push_back({.source = std::move(source), .size = size_, .type_id = type_id});
}

Encoding Encoding::from_special_tokens(std::vector<TokenId> ids, std::span<const std::string> texts,
                                       std::uint32_t type_id) {
  Alignment alignment;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    alignment.locations.push_back({});
    if (index < texts.size()) alignment.token_text_overrides[index] = texts[index];
  }
  Encoding encoding(
      std::make_shared<TokenSource>(std::move(ids), std::nullopt, std::move(alignment)), type_id);
  for (TokenRun& run : encoding.runs_) run.is_special = true;
  return encoding;
}

Encoding::TokenRun Encoding::TokenRun::slice(IndexRange range) const {
  TokenRun sliced_run = *this;
  sliced_run.begin = get_source_index(range.begin);
  sliced_run.size = range.size();
  return sliced_run;
}

void Encoding::TokenRun::append_locations(std::vector<TokenLocation>& locations) const {
  const TokenLocation* source_locations = &source->get_alignment().locations[begin];
  is_repeated ? locations.insert(locations.end(), size, *source_locations)
              : locations.insert(locations.end(), source_locations, source_locations + size);
  for (const OffsetAdjustment& adjustment : adjustments) {
    std::size_t index = 0;
    for (TokenLocation& location : std::span(locations).last(size)) {
      const bool is_first =
          get_source_index(index) == adjustment.first_token_index || location.begin == 0;
      if (adjustment.trims_spaces)
        trim_token_location(location, source->get_token_text(get_source_index(index)),
                            is_first && adjustment.added_prefix_space);
      location.begin += adjustment.shift;
      location.end += adjustment.shift;
      ++index;
    }
  }
}

std::vector<TokenId> Encoding::ids() const {
  std::vector<TokenId> token_ids;
  token_ids.reserve(size_);
  for (const TokenRun& run : runs_) {
    const TokenId* first = &run.source->get_ids()[run.begin];
    run.is_repeated ? token_ids.insert(token_ids.end(), run.size, *first)
                    : token_ids.insert(token_ids.end(), first, first + run.size);
  }
  return token_ids;
}

template <class Value>
std::vector<std::uint32_t> Encoding::expand_run_member(Value TokenRun::* member) const {
  std::vector<std::uint32_t> values;
  values.reserve(size_);
  for (const TokenRun& run : runs_) values.insert(values.end(), run.size, run.*member);
  return values;
}

std::vector<std::uint32_t> Encoding::type_ids() const {
  return expand_run_member(&TokenRun::type_id);
}
std::vector<std::uint32_t> Encoding::attention_mask() const {
  return expand_run_member(&TokenRun::is_attended);
}
std::vector<std::uint32_t> Encoding::special_tokens_mask() const {
  return expand_run_member(&TokenRun::is_special);
}

std::vector<std::string_view> Encoding::tokens() const {
  std::vector<std::string_view> token_texts;
  token_texts.reserve(size_);
  for (const TokenRun& run : runs_) {
    for (std::size_t index = 0; index < run.size; ++index)
      token_texts.push_back(run.source->get_token_text(run.get_source_index(index)));
  }
  return token_texts;
}

std::vector<Encoding::TokenLocation> Encoding::get_locations(IndexRange range) const {
  std::vector<TokenLocation> locations;
  locations.reserve(std::min(size_, range.size()));
  for (const TokenRun& run : slice(range).runs_) run.append_locations(locations);
  return locations;
}

Encoding Encoding::slice(IndexRange range) const {
  Encoding sliced;
  std::size_t run_start = 0;
  for (const TokenRun& run : runs_) {
    const IndexRange overlap{std::max(range.begin, run_start),
                             std::min(range.end, run_start + run.size)};
    if (overlap.begin < overlap.end) {
      sliced.runs_.push_back(run.slice({overlap.begin - run_start, overlap.end - run_start}));
      sliced.size_ += overlap.size();
    }
    run_start += run.size;
  }
  return sliced;
}

void Encoding::set_sequence_id(std::size_t sequence_index) {
  sequence_ranges_[sequence_index] = {0, size_};
}

void Encoding::set_type_id(std::uint32_t type_id) {
  for (TokenRun& run : runs_) run.type_id = type_id;
}

void Encoding::add_affixes(const Encoding& prefix, const Encoding& suffix,
                           std::size_t sequence_index) {
  for (TokenRun& run : runs_) {
    run.is_special = false;
    run.is_attended = true;
  }
  sequence_ranges_ = {{sequence_index, {prefix.size_, prefix.size_ + size_}}};
  runs_.insert(runs_.begin(), prefix.runs_.begin(), prefix.runs_.end());
  runs_.append_range(suffix.runs_);
  size_ += prefix.size_ + suffix.size_;
  for (Encoding& window : overflowing_) window.add_affixes(prefix, suffix, sequence_index);
}

void Encoding::trim_offsets(bool added_prefix_space) {
  for (TokenRun& run : runs_) {
    run.adjustments.push_back({.trims_spaces = true,
                               .added_prefix_space = added_prefix_space,
                               .first_token_index = &run == runs_.data() ? run.begin : SIZE_MAX});
  }
  for (Encoding& window : overflowing_) window.trim_offsets(added_prefix_space);
}

void Encoding::truncate(std::size_t length, std::size_t stride, Side side) {
  if (length >= size_) return;
  if (length == 0) {
    Encoding original = std::exchange(*this, {});
    return overflowing_.push_back(std::move(original));
  }
  if (stride >= length) {
    throw UsageError(
        fmt::format("stride {} must be less than the window length of {} tokens", stride, length));
  }
  std::vector<Encoding> windows;
  for (std::size_t start = 0, end = 0; end < size_; start += length - stride) {
    end = std::min(start + length, size_);
    windows.push_back(slice(side == Side::kRight ? IndexRange{start, end}
                                                 : IndexRange{size_ - end, size_ - start}));
  }
  *this = std::move(windows.front());
  windows.erase(windows.begin());
  overflowing_ = std::move(windows);
}

void Encoding::pad(std::size_t length, const PadToken& token, Side side) {
  for (Encoding& window : overflowing_) window.pad(length, token, side);
  if (size_ >= length) return;
  TokenRun padding = from_special_tokens({token.id}, {&token.text, 1}, token.type_id).runs_[0];
  padding.size = length - size_;
  padding.is_attended = false;
  padding.is_repeated = true;
  for (auto& [sequence_index, range] : sequence_ranges_) {
    if (side == Side::kLeft) range = {range.begin + padding.size, range.end + padding.size};
  }
  runs_.insert(side == Side::kLeft ? runs_.begin() : runs_.end(), std::move(padding));
  size_ = length;
}

// As in `tokenizers`, each overflowing window of this encoding is paired with each one of `other`.
void Encoding::append(const Encoding& other, bool growing_offsets) {
  std::vector<Encoding> windows;
  const auto add_window = [&](const Encoding& first, const Encoding& second) {
    windows.emplace_back(first).append(second, growing_offsets);
  };
  for (const Encoding& window : overflowing_) {
    add_window(window, other);
    for (const Encoding& other_window : other.overflowing_) add_window(window, other_window);
  }
  for (const Encoding& other_window : other.overflowing_) add_window(*this, other_window);
  overflowing_ = std::move(windows);

  for (const auto& [sequence_index, range] : other.sequence_ranges_)
    sequence_ranges_[sequence_index] = {size_ + range.begin, size_ + range.end};
  const std::uint32_t shift =
      growing_offsets && size_ > 0 ? get_locations({size_ - 1, size_})[0].end : 0;
  for (const TokenRun& run : other.runs_) {
    runs_.push_back(run);
    if (shift > 0) runs_.back().adjustments.push_back({.shift = shift});
  }
  size_ += other.size_;
}

Encoding Encoding::merge(std::vector<Encoding> encodings, bool growing_offsets) {
  if (encodings.empty()) return {};
  Encoding merged = std::move(encodings[0]);
  for (const Encoding& encoding : std::span(encodings).subspan(1))
    merged.append(encoding, growing_offsets);
  return merged;
}

}  // namespace tokenmill
