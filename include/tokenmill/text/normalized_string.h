#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/base/buffer.h"
#include "tokenmill/text/index_range.h"

namespace tokenmill {

/// Text being normalized, with an *alignment* for each byte: the range of the original text that
/// the byte came from. The original text is borrowed, and is not copied before the first edit.
/// Slices share their parent's storage, so copies are cheap.
class NormalizedString {
 public:
  enum class Offsets : bool { kSkip, kTrack };

  NormalizedString() = default;
  /// `original` must be valid UTF-8, and must outlive this object and its slices. If
  /// `continues_text` is true, `original` continues a longer text, so its start is not treated as
  /// the start of a text.
  explicit NormalizedString(std::string_view original, Offsets offsets = Offsets::kTrack,
                            bool continues_text = false);
  /// Returns a copy that owns its original text.
  [[nodiscard]] NormalizedString to_owned() const;

  [[nodiscard]] std::string_view get_text() const { return text_; }
  [[nodiscard]] bool empty() const { return text_.empty(); }
  /// Returns the range of the original text that this string corresponds to.
  [[nodiscard]] IndexRange get_original_range() const {
    return {original_offset_, original_offset_ + original_.size()};
  }
  [[nodiscard]] std::string_view get_original() const { return original_; }
  /// Returns the entire original text that `to_owned` copied, of which this string may be a slice.
  [[nodiscard]] std::string_view get_full_original() const {
    return owned_original_ ? *owned_original_ : original_;
  }
  /// Returns the byte range of the character that starts at `offset`.
  [[nodiscard]] IndexRange get_char_range(std::size_t offset) const;
  [[nodiscard]] bool is_tracking_offsets() const { return offsets_ == Offsets::kTrack; }
  [[nodiscard]] bool continues_text() const { return continues_text_; }
  /// Maps `range` of the normalized text to the original text, extended to whole characters.
  [[nodiscard]] IndexRange to_original_range(IndexRange range) const;
  /// Applies `to_original_range` in place to `locations`, none of which may be empty. Offsets must
  /// be tracked.
  template <class Location>
  void map_to_original(std::span<Location> locations) const {
    if (edited_) {
      const OriginalRange* alignments = &edited_->alignments[text_.data() - edited_->text.data()];
      for (Location& location : locations) {
        location.begin = alignments[location.begin].begin;
        location.end = alignments[location.end - 1].end;
      }
      return;
    }
    const std::string_view text = text_;
    const auto is_inside_char = [&](std::size_t offset) {
      return offset < text.size() && (text[offset] & 0xC0) == 0x80;
    };
    for (Location& location : locations) {
      while (is_inside_char(location.begin)) --location.begin;
      while (is_inside_char(location.end)) ++location.end;
      location.begin += original_offset_;
      location.end += original_offset_;
    }
  }
  [[nodiscard]] NormalizedString slice(IndexRange range) const;

 private:
  friend class Rewrite;
  struct OriginalRange {
    std::uint32_t begin;
    std::uint32_t end;
  };
  struct EditedText {
    Buffer<char> text;
    // For each byte of `text`, its range in the original. Empty if offsets are not tracked.
    Buffer<OriginalRange> alignments;
  };

  [[nodiscard]] IndexRange get_alignment(std::size_t offset) const;

  std::string_view text_;
  std::string_view original_;
  std::size_t original_offset_ = 0;
  std::shared_ptr<const EditedText> edited_;
  std::shared_ptr<const std::string> owned_original_;
  Offsets offsets_ = Offsets::kSkip;
  bool continues_text_ = false;
};

/// Edits a NormalizedString from left to right. Offsets refer to the text before any edit, which
/// stays readable until `commit`. Unedited text is copied in blocks, and only if there is an edit.
class Rewrite {
 public:
  /// A character of the result. If `char_count_delta` is 1, the character is inserted. Otherwise it
  /// is 0 or negative, and the character replaces `1 - char_count_delta` old characters.
  struct Change {
    char32_t code_point;
    int char_count_delta;
  };

  explicit Rewrite(NormalizedString& target) : target_(target) {}

  /// Replaces `range` with `text`, which gets the alignment of the old character at
  /// `anchor_offset`.
  void replace(IndexRange range, std::string_view text, std::size_t anchor_offset);
  /// Replaces `range` with `text`, which gets the alignment of the last character of `range`, or of
  /// the preceding character if `range` is empty.
  void replace(IndexRange range, std::string_view text) { replace(range, text, range.end - 1); }
  void replace(IndexRange range, std::span<const Change> changes);
  void remove(IndexRange range) { replace(range, "", 0); }
  /// Applies the edits to the target.
  void commit();

  /// Replaces `range` with the output of `write(out)`, which gets the alignment of the old
  /// character at `anchor_offset`. `write` writes at most `max_size` bytes and returns the end of
  /// its output.
  template <class Write>
  void replace_with(IndexRange range, std::size_t anchor_offset, std::size_t max_size,
                    const Write& write) {
    if (range.begin != consumed_offset_ || !result_) copy_until(range.begin);
    consumed_offset_ = range.end;
    char* out = result_->text.prepare_append(max_size);
    char* end = write(out);
    result_->text.commit_append(end);
    if (target_.is_tracking_offsets()) append_alignments(end - out, anchor_offset);
  }

  /// Rewrites all of `target` in one pass. `map` must map ASCII to ASCII and leave all other bytes
  /// unchanged.
  template <class Map>
  static void map_bytes(NormalizedString& target, const Map& map) {
    Rewrite rewrite(target);
    rewrite.copy_until(target.text_.size());
    rewrite.consumed_offset_ = target.text_.size();
    for (char& byte : rewrite.result_->text) byte = map(byte);
    rewrite.commit();
  }

 private:
  void append_alignments(std::size_t byte_count, std::size_t anchor_offset);
  void copy_until(std::size_t end_offset);
  void copy_alignments(IndexRange range);

  NormalizedString& target_;
  std::shared_ptr<NormalizedString::EditedText> result_;
  // The old text before this offset is already copied to `result_` or replaced.
  std::size_t consumed_offset_ = 0;
};

/// Inserts `prefix` before `text`, with the alignment of the first character of `text`. Empty text
/// stays empty.
void prepend(NormalizedString& text, std::string_view prefix);

}  // namespace tokenmill
