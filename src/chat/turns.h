#pragma once

#include "chat/request.h"
#include "chat/turn_syntax.h"
#include "tokenmill/base/error.h"

namespace tokenmill::chat {

/// A rendered conversation, and the locations of the assistant's turns in it.
struct RenderedChat {
  struct Turn {
    std::size_t message_index;
    /// The offsets of the turn's header and of its stop token.
    std::size_t header_offset;
    std::size_t stop_offset;
    /// The range that the model generates, including the stop token.
    IndexRange generated_range;
  };

  /// Replaces the turn of one message by the last turn of `other`, which renders the same message.
  /// Does nothing if `other` omits that message's reasoning.
  void replace_turn(const RenderedChat& other);

  std::string text;
  std::vector<Turn> turns;
  /// The indices of the messages whose reasoning the template omitted.
  std::vector<std::size_t> omitted_reasoning_indices;
};

/// Thrown if the markers (see markers.h) changed the rendered text.
class RewriteError : public DataError {
 public:
  using DataError::DataError;
};

/// Locates the turns in a rendered text. Throws RewriteError, or DataError if the template omitted
/// a message or a call, or if a turn that is trained on or has `Message::ids` cannot be
/// delimited.
RenderedChat find_turns(const Conversation& conversation, const Request& request,
                        std::string_view unmarked_text, MarkedText marked,
                        const TurnSyntax& syntax);

}  // namespace tokenmill::chat
