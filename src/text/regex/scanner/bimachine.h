#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <vector>

#include "text/regex/scanner/alphabet.h"
#include "text/regex/split_rule.h"

namespace tokenmill {

/// Splits text into pieces with two automata and no backtracking. The backward automaton reads the
/// characters' Alphabet classes from the end, and records at each character a *lookahead state*,
/// which summarizes the text from that character to the end. The forward automaton reads the
/// lookahead states from the start, and labels each character. The lookahead states tell the
/// forward automaton which branch a backtracking engine would finally take.
struct Bimachine {
  /// Whether a character continues a piece, begins a piece or belongs to no piece. kEndOfText
  /// labels the position past the last character.
  enum class Label : std::uint8_t { kContinues, kBegins, kDropped, kEndOfText };
  struct Transition {
    std::size_t state;
    Label label;
    auto operator<=>(const Transition&) const = default;
  };

  /// The lookahead state past the last character, and the forward state before the first.
  static constexpr std::size_t kBoundaryState = 0;

  /// `backward[lookahead state of the next character][class of this character]` is the lookahead
  /// state of this character.
  std::vector<std::vector<std::size_t>> backward;
  /// Indexed by [lookahead state][forward state].
  std::vector<std::vector<Transition>> forward;

  [[nodiscard]] std::size_t get_lookahead_state_count() const { return backward.size(); }
  [[nodiscard]] std::size_t get_class_count() const { return backward[0].size(); }
  /// Returns the number of forward states.
  [[nodiscard]] std::size_t get_state_count() const { return forward[0].size(); }

  /// Returns a machine that leaves the text in one piece.
  static Bimachine create_identity(std::size_t class_count);
  /// Compiles one split rule. `pattern` must not match the empty string.
  static Bimachine compile(const RegexNode& pattern, DelimiterPolicy delimiter_policy,
                           const Alphabet& alphabet);

  /// Returns a machine that splits text with this machine, and then each piece with `next`. The
  /// result still needs only one backward and one forward pass.
  [[nodiscard]] Bimachine compose(const Bimachine& next) const;
  /// Returns an equivalent machine in which indistinguishable states are merged.
  [[nodiscard]] Bimachine to_minimal() const;

  /// Returns true if splitting a text between a character of class `before` and one of class
  /// `after` never changes its pieces.
  [[nodiscard]] bool can_split(std::size_t before, std::size_t after) const;
};

/// Thrown when a pattern exceeds the limit on automaton size.
struct TooManyStates : std::exception {};

/// Assigns consecutive indices to an automaton's states as its construction discovers them.
template <class State>
class StateNumbering {
 public:
  /// Returns the index of `state`, and assigns one if `state` is new. Throws TooManyStates.
  std::size_t operator()(const State& state) {
    constexpr std::size_t kMaxStateCount = 1024;
    const auto [entry, is_new] = indices_.try_emplace(state, states_.size());
    if (is_new) states_.push_back(&entry->first);
    if (states_.size() > kMaxStateCount) throw TooManyStates();
    return entry->second;
  }
  const State& operator[](std::size_t index) const { return *states_[index]; }
  [[nodiscard]] std::size_t size() const { return states_.size(); }

 private:
  std::map<State, std::size_t> indices_;
  std::vector<const State*> states_;
};

}  // namespace tokenmill
