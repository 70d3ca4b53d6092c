#include "text/regex/scanner/bimachine.h"

#include <algorithm>
#include <utility>

namespace tokenmill {
namespace {

using Label = Bimachine::Label;
using StateIndices = std::vector<std::size_t>;

// Moore's algorithm: refines groups until all members of a group have the same
// `get_signature(member, groups)`. Groups are numbered by their first member, so kBoundaryState
// keeps its index.
template <class Signature>
StateIndices compute_coarsest_partition(std::size_t member_count, const Signature& get_signature) {
  StateIndices groups(member_count);
  while (true) {
    StateNumbering<StateIndices> numbering;
    StateIndices refined_groups(member_count);
    for (std::size_t member = 0; member < member_count; ++member) {
      refined_groups[member] = numbering(get_signature(member, groups));
    }
    if (refined_groups == groups) return groups;
    groups = std::move(refined_groups);
  }
}

std::size_t encode_transition(Bimachine::Transition transition, const StateIndices& state_groups) {
  constexpr std::size_t kLabelCount = 4;
  return (state_groups[transition.state] * kLabelCount) +
         static_cast<std::size_t>(transition.label);
}

}  // namespace

Bimachine Bimachine::create_identity(std::size_t class_count) {
  // In both automata, state 1 is the only state other than kBoundaryState.
  const Transition end{kBoundaryState, Label::kEndOfText};
  return {.backward = {StateIndices(class_count, 1), StateIndices(class_count, 1)},
          .forward = {{end, end}, {{1, Label::kBegins}, {1, Label::kContinues}}}};
}

Bimachine Bimachine::compose(const Bimachine& next) const {
  // `next` (the inner machine) scans each piece of this (outer) machine as a separate text. Where a
  // piece ends depends on the outer forward state. A joint lookahead state therefore holds the
  // outer lookahead state, and an inner lookahead state for each outer forward state. In the
  // variable names below, `next_` refers to the next character.
  StateNumbering<std::pair<std::size_t, StateIndices>> joint_states;
  joint_states({kBoundaryState, StateIndices(get_state_count(), kBoundaryState)});
  Bimachine composed;
  for (std::size_t index = 0; index < joint_states.size(); ++index) {
    const auto& [next_lookahead_state, next_inner_states] = joint_states[index];
    StateIndices& row = composed.backward.emplace_back();
    for (std::size_t char_class = 0; char_class < get_class_count(); ++char_class) {
      const std::size_t lookahead_state = backward[next_lookahead_state][char_class];
      StateIndices inner;
      for (const Transition transition : forward[lookahead_state]) {
        const bool continues_piece =
            forward[next_lookahead_state][transition.state].label == Label::kContinues;
        inner.push_back(next.backward[continues_piece ? next_inner_states[transition.state]
                                                      : kBoundaryState][char_class]);
      }
      row.push_back(joint_states({lookahead_state, inner}));
    }
  }

  StateNumbering<std::pair<std::size_t, std::size_t>> state_pairs;
  state_pairs({kBoundaryState, kBoundaryState});
  composed.forward.resize(joint_states.size());
  for (std::size_t index = 0; index < state_pairs.size(); ++index) {
    const auto [state, inner_state] = state_pairs[index];
    for (std::size_t lookahead_state = 0; lookahead_state < joint_states.size();
         ++lookahead_state) {
      const Transition outer = forward[joint_states[lookahead_state].first][state];
      Transition inner =
          next.forward[joint_states[lookahead_state].second[state]]
                      [outer.label == Label::kContinues ? inner_state : kBoundaryState];
      if (outer.label == Label::kDropped) inner = {kBoundaryState, Label::kDropped};
      composed.forward[lookahead_state].push_back(
          {state_pairs({outer.state, inner.state}), inner.label});
    }
  }
  return composed.to_minimal();
}

Bimachine Bimachine::to_minimal() const {
  const StateIndices state_groups = compute_coarsest_partition(
      get_state_count(), [&](std::size_t state, const StateIndices& groups) {
        StateIndices signature;
        for (const auto& transitions : forward)
          signature.push_back(encode_transition(transitions[state], groups));
        return signature;
      });
  const StateIndices lookahead_groups = compute_coarsest_partition(
      get_lookahead_state_count(), [&](std::size_t lookahead_state, const StateIndices& groups) {
        StateIndices signature;
        for (const Transition transition : forward[lookahead_state])
          signature.push_back(encode_transition(transition, state_groups));
        for (const std::size_t previous_lookahead_state : backward[lookahead_state])
          signature.push_back(groups[previous_lookahead_state]);
        return signature;
      });

  Bimachine minimal;
  minimal.backward.assign(std::ranges::max(lookahead_groups) + 1, StateIndices(get_class_count()));
  minimal.forward.assign(minimal.get_lookahead_state_count(),
                         std::vector<Transition>(std::ranges::max(state_groups) + 1));
  for (std::size_t lookahead_state = 0; lookahead_state < get_lookahead_state_count();
       ++lookahead_state) {
    const std::size_t group = lookahead_groups[lookahead_state];
    for (std::size_t char_class = 0; char_class < get_class_count(); ++char_class) {
      minimal.backward[group][char_class] = lookahead_groups[backward[lookahead_state][char_class]];
    }
    for (std::size_t state = 0; state < get_state_count(); ++state) {
      const Transition transition = forward[lookahead_state][state];
      minimal.forward[group][state_groups[state]] = {state_groups[transition.state],
                                                     transition.label};
    }
  }
  return minimal;
}

bool Bimachine::can_split(std::size_t before, std::size_t after) const {
  const std::size_t left = backward[kBoundaryState][before];
  std::vector<bool> is_checked(get_lookahead_state_count());
  return std::ranges::all_of(backward, [&](const StateIndices& row) {
    const std::size_t right = row[after];
    if (is_checked[right]) return true;
    is_checked[right] = true;
    // The left side must have the same lookahead state as at the end of a text, and the right side
    // must behave as at the start of a text, whatever the forward state.
    return backward[right][before] == left &&
           std::ranges::all_of(forward[left], [&](Transition transition) {
             return forward[right][transition.state] == forward[right][kBoundaryState];
           });
  });
}

}  // namespace tokenmill
