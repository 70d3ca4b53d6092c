#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/added_tokens.h"

/// To find which message each part of a rendered text came from, the conversation is rendered a
/// second time with markers in the messages. The markers are noncharacters, which Unicode reserves
/// for such use. With the markers removed, the second render must equal the first.
namespace tokenmill::chat {

/// Every marker is these two bytes and one more.
inline constexpr std::string_view kMarkerPrefix = "\xEF\xB7";
/// Inserted into a control token's text in a message, so that neither the template nor the
/// tokenizer matches the token.
inline constexpr std::string_view kEscapeMarker = "\uFDD0";
/// A marked segment is `kSegmentIndexMarker`, its index, `kSegmentBeginMarker`, its text, and
/// `kSegmentEndMarker`.
inline constexpr std::string_view kSegmentIndexMarker = "\uFDD1";
inline constexpr std::string_view kSegmentBeginMarker = "\uFDD2";
inline constexpr std::string_view kSegmentEndMarker = "\uFDD3";
/// These enclose a `{% generation %}` block of the template.
inline constexpr std::string_view kGenerationBeginMarker = "\uFDD4";
inline constexpr std::string_view kGenerationEndMarker = "\uFDD5";

/// A rendered text with its markers parsed and removed. Escape markers are kept.
struct MarkedText {
  struct Segment {
    std::size_t index;
    IndexRange span;
  };
  explicit MarkedText(std::string_view rendered);

  std::string text;
  /// In text order. A segment that is rendered more than once has only its first occurrence.
  std::vector<Segment> segments;
  /// The ranges of the `{% generation %}` blocks.
  std::vector<IndexRange> generation_blocks;
};

/// Returns the added tokens that satisfy `is_selected` and are not all whitespace. Their options
/// are cleared, so that each matches only its own text.
std::vector<AddedToken> select_visible_tokens(
    const Definition& definition, const std::function<bool(const AddedToken&)>& is_selected);

/// The tokens that a message's text must not inject: special tokens, and the added tokens that
/// occur in the template.
class ControlTokens {
 public:
  ControlTokens(const Definition& definition, std::string_view template_text);

  /// Appends `text` to `out` with `kEscapeMarker` inside each control token, and returns the
  /// number of those tokens.
  std::size_t escape(std::string_view text, std::string& out) const;
  /// Returns the first tag that opens or closes reasoning, or an empty range at the end of `text`.
  [[nodiscard]] IndexRange find_reasoning_tag(std::string_view text) const;

 private:
  std::vector<std::string> reasoning_tags_{"<think>", "</think>"};
  AddedTokenFinder finder_;
};

}  // namespace tokenmill::chat
