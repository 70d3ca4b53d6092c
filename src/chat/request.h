#pragma once

#include <span>
#include <string>
#include <vector>

#include "chat/capabilities.h"
#include "chat/conversation.h"
#include "chat/markers.h"

namespace tokenmill::chat {

/// The template variables for rendering the first `Form::message_count` messages of a conversation.
struct Request {
  /// How to write the content of a turn that only calls tools. Templates disagree on it.
  enum class EmptyContentStyle : std::uint8_t { kAsGiven, kEmpty, kNull };
  struct Form {
    std::size_t message_count;
    bool add_generation_prompt = false;
    EmptyContentStyle empty_content_style = EmptyContentStyle::kAsGiven;
    /// Whether system messages get markers (see markers.h). Some templates parse settings from the
    /// system message, and markers would prevent that.
    bool marks_system = true;
    /// Whether content parts become one string even for a template that accepts them.
    bool joins_parts = false;
  };
  /// A marked part of a message's text. Its markers hold its index in `segments`.
  struct Segment {
    enum class Kind : std::uint8_t { kContent, kReasoning, kCall };
    std::size_t message_index;
    Kind kind;
  };

  /// `controls` holds the control tokens: special tokens, and added tokens that occur in the
  /// template. If `escapes_controls`, those in the messages are escaped, so that they are encoded
  /// as ordinary text. Throws DataError.
  Request(const Conversation& conversation, const Form& form, const Capabilities& capabilities,
          const ControlTokens& controls, bool escapes_controls);

  /// The variables as a JSON object, without and with segment markers.
  std::string unmarked_json;
  std::string marked_json;
  std::vector<Segment> segments;
  /// The number of control tokens that were escaped.
  std::size_t escaped_control_token_count = 0;
};

}  // namespace tokenmill::chat
