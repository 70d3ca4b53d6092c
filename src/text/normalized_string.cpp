#include "tokenmill/text/normalized_string.h"

#include <fmt/format.h>

#include <algorithm>

#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

NormalizedString::NormalizedString(std::string_view original, Offsets offsets, bool continues_text)
    : text_(original), original_(original), offsets_(offsets), continues_text_(continues_text) {
  if (offsets == Offsets::kTrack && original.size() > UINT32_MAX) {
    throw DataError(fmt::format("offsets can be tracked for at most 4 GiB of text, got {} bytes",
                                original.size()));
  }
}

NormalizedString NormalizedString::to_owned() const {
  if (owned_original_) return *this;
  NormalizedString copy = *this;
  copy.owned_original_ = std::make_shared<std::string>(original_);
  copy.original_ = *copy.owned_original_;
  if (!edited_) copy.text_ = copy.original_;
  return copy;
}

IndexRange NormalizedString::get_char_range(std::size_t offset) const {
  return {offset, utf8::ceil_char_boundary(text_, offset + 1)};
}

IndexRange NormalizedString::get_alignment(std::size_t offset) const {
  if (offset >= text_.size()) return {original_offset_, original_offset_};
  if (!edited_)
    return {original_offset_ + utf8::floor_char_boundary(text_, offset),
            original_offset_ + utf8::ceil_char_boundary(text_, offset + 1)};
  if (offsets_ == Offsets::kSkip) return get_original_range();
  const OriginalRange original_range =
      edited_->alignments[text_.data() - edited_->text.data() + offset];
  return {original_range.begin, original_range.end};
}

IndexRange NormalizedString::to_original_range(IndexRange range) const {
  if (text_.empty()) return get_original_range();
  if (range.empty()) {
    const std::size_t offset = range.begin < text_.size() ? get_alignment(range.begin).begin
                                                          : get_alignment(text_.size() - 1).end;
    return {offset, offset};
  }
  return {get_alignment(range.begin).begin,
          get_alignment(std::min(range.end, text_.size()) - 1).end};
}

NormalizedString NormalizedString::slice(IndexRange range) const {
  NormalizedString result = *this;
  result.text_ = range.slice(text_);
  const IndexRange original_range = to_original_range(range);
  result.original_ =
      original_.substr(original_range.begin - original_offset_, original_range.size());
  result.original_offset_ = original_range.begin;
  result.continues_text_ = continues_text_ && range.begin == 0;
  return result;
}

void Rewrite::copy_until(std::size_t end_offset) {
  if (!result_) {
    result_ = std::make_shared<NormalizedString::EditedText>();
    result_->text.prepare_append((target_.text_.size() * 3 / 2) + 16);
  }
  result_->text.append(IndexRange{consumed_offset_, end_offset}.slice(target_.text_));
  if (target_.is_tracking_offsets()) copy_alignments({consumed_offset_, end_offset});
}

void Rewrite::copy_alignments(IndexRange range) {
  auto& alignments = result_->alignments;
  const std::string_view text = target_.text_;
  if (const auto& edited = target_.edited_) {
    return alignments.append(
        std::span(edited->alignments)
            .subspan(text.data() - edited->text.data() + range.begin, range.size()));
  }
  const auto original_offset = static_cast<std::uint32_t>(target_.original_offset_);
  NormalizedString::OriginalRange* out = alignments.prepare_append(range.size());
  for (auto offset = static_cast<std::uint32_t>(range.begin); offset < range.end; ++offset) {
    if (utf8::get_byte(text, offset) < 0x80) [[likely]] {
      *out++ = {original_offset + offset, original_offset + offset + 1};
    } else {
      const IndexRange original_range = target_.get_alignment(offset);
      *out++ = {static_cast<std::uint32_t>(original_range.begin),
                static_cast<std::uint32_t>(original_range.end)};
    }
  }
  alignments.commit_append(out);
}

void Rewrite::replace(IndexRange range, std::string_view text, std::size_t anchor_offset) {
  replace_with(range, anchor_offset, text.size(),
               [&](char* out) { return std::ranges::copy(text, out).out; });
}

void Rewrite::append_alignments(std::size_t byte_count, std::size_t anchor_offset) {
  const IndexRange original_range = target_.get_alignment(anchor_offset);
  auto& alignments = result_->alignments;
  alignments.commit_append(
      std::fill_n(alignments.prepare_append(byte_count), byte_count,
                  NormalizedString::OriginalRange{static_cast<std::uint32_t>(original_range.begin),
                                                  static_cast<std::uint32_t>(original_range.end)}));
}

void Rewrite::replace(IndexRange range, std::span<const Change> changes) {
  const std::string_view text = target_.text_.substr(0, range.end);
  std::size_t offset = range.begin;
  for (const auto [code_point, char_count_delta] : changes) {
    const std::size_t begin = offset;
    for (int delta = char_count_delta; delta <= 0 && offset < range.end; ++delta)
      offset = utf8::ceil_char_boundary(text, offset + 1);
    replace({begin, offset}, utf8::encode(code_point), char_count_delta > 0 ? begin - 1 : begin);
  }
  remove({offset, range.end});
}

void Rewrite::commit() {
  if (!result_) return;
  copy_until(target_.text_.size());
  target_.text_ = result_->text.view();
  target_.edited_ = std::move(result_);
}

void prepend(NormalizedString& text, std::string_view prefix) {
  if (text.empty()) return;
  Rewrite rewrite(text);
  rewrite.replace({0, 0}, prefix, 0);
  rewrite.commit();
}

}  // namespace tokenmill
