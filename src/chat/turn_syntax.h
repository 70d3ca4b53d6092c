#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "chat/markers.h"

namespace tokenmill::chat {

/// How a template opens and closes the assistant's turns, inferred by rendering a few synthetic
/// conversations. A *segment* is a marked part of a message's text; see `Request::Segment`.
class TurnSyntax {
 public:
  /// Renders `messages`, and returns the text between the first segment of the message at
  /// `message_index` and the next segment. Returns nothing if the template fails.
  using Probe = std::function<std::optional<std::string>(
      std::string_view messages, std::size_t message_index, bool add_generation_prompt)>;
  /// `added_tokens` finds the tokenizer's added tokens, and must outlive this object.
  TurnSyntax(const AddedTokenFinder& added_tokens, const Probe& probe);

  /// Returns the range of a turn's header in `gap`, the template's text before the turn's first
  /// segment. The model generates what follows the header.
  [[nodiscard]] std::optional<IndexRange> find_header(std::string_view gap,
                                                      bool follows_tool) const;
  /// Returns the range of a turn's stop token in `gap`, the template's text after the turn's
  /// last segment.
  [[nodiscard]] std::optional<IndexRange> find_stop(std::string_view gap, bool calls_tool) const;

 private:
  /// A lexical unit: an added token or similar tag, a word, or a single character.
  struct Atom {
    enum class Kind : std::uint8_t { kTag, kWord, kSpace, kOther };
    bool operator==(const Atom& other) const { return text == other.text; }
    std::string text;
    Kind kind;
    std::size_t begin;
  };
  using Atoms = std::vector<Atom>;

  [[nodiscard]] Atoms split_into_atoms(std::string_view text) const;
  [[nodiscard]] std::vector<std::string> infer_stop_tokens(
      const std::optional<std::string>& after_last_turn,
      const std::optional<std::string>& after_inner_turn) const;

  const AddedTokenFinder& added_tokens_;
  // What `add_generation_prompt` adds.
  Atoms generation_prompt_;
  // The text after a user message (index 0) and after a tool message (1), with a generation prompt.
  std::array<std::optional<Atoms>, 2> before_answer_;
  // The stop tokens of an answer, and of a turn that calls a tool.
  std::vector<std::string> answer_stops_;
  std::vector<std::string> call_stops_;
};

}  // namespace tokenmill::chat
