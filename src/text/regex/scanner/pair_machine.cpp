#include "text/regex/scanner/pair_machine.h"

#include <ankerl/unordered_dense.h>

#include <algorithm>
#include <string>

#include "text/regex/scanner/lanes.h"

namespace tokenmill {
namespace {

// bimachine.h defines character classes, lookahead states and labels.
using Label = Bimachine::Label;

// Table rows start at multiples of this many entries. A row is identified by its offset in these
// units, which fits in 16 bits.
constexpr std::size_t kRowAlignment = 8;
// The bit position of the next state in an entry of the forward table.
constexpr int kStateShift = 10;

std::size_t count_row_units(std::size_t entry_count) {
  return (entry_count + kRowAlignment - 1) / kRowAlignment;
}

struct ByteTransition {
  std::size_t state;
  std::size_t output;
};
// The transitions for one byte, indexed by state and input.
using ByteTransitionTable = std::vector<std::vector<ByteTransition>>;

// Builds the transducer from classes to lookahead states, with one extra output for continuation
// bytes. Lookahead states with identical successors share one state.
ByteTransitionTable build_backward_transitions(const Bimachine& machine) {
  StateNumbering<std::vector<std::size_t>> states;
  states(machine.backward[Bimachine::kBoundaryState]);
  ByteTransitionTable transitions;
  for (std::size_t state = 0; state < states.size(); ++state) {
    auto& row = transitions.emplace_back();
    for (const std::size_t lookahead_state : states[state])
      row.push_back({states(machine.backward[lookahead_state]), lookahead_state});
    // The two extra classes: a continuation byte keeps the state, and a separator resets it.
    row.push_back({state, machine.get_lookahead_state_count()});
    row.push_back({0, Bimachine::kBoundaryState});
  }
  return transitions;
}

// Builds the transducer from lookahead states to flags. A state also records whether a piece is
// open, which means that the next boundary must get kEndsPiece.
ByteTransitionTable build_forward_transitions(const Bimachine& machine, bool can_drop_text) {
  StateNumbering<std::pair<std::size_t, bool>> states;
  states({Bimachine::kBoundaryState, false});
  ByteTransitionTable transitions;
  for (std::size_t state_index = 0; state_index < states.size(); ++state_index) {
    const auto [state, is_open] = states[state_index];
    auto& row = transitions.emplace_back();
    for (const auto& lookahead_transitions : machine.forward) {
      const auto [next, label] = lookahead_transitions[state];
      std::size_t flags = 0;
      if (label == Label::kBegins || label == Label::kEndOfText) flags |= PairMachine::kBeginsPiece;
      if (is_open && label != Label::kContinues) flags |= PairMachine::kEndsPiece;
      row.push_back({states({next, can_drop_text && label != Label::kDropped}), flags});
    }
    // A continuation byte keeps the state and gets no flags.
    row.push_back({state_index, 0});
  }
  if (transitions.size() > (UINT16_MAX >> kStateShift) + 1) throw TooManyStates();
  return transitions;
}

// Builds the forward table's row for a pair of lookahead states when the pair first occurs.
class ForwardTableBuilder {
 public:
  explicit ForwardTableBuilder(ByteTransitionTable transitions)
      : transitions_(std::move(transitions)),
        input_count_(transitions_[0].size()),
        rows_(input_count_ * input_count_) {}

  std::uint32_t get_or_add_row(std::size_t first, std::size_t second) {
    auto& row = rows_[(first * input_count_) + second];
    if (row) return *row;
    std::u16string entries;
    for (const auto& state_transitions : transitions_) {
      const ByteTransition first_transition = state_transitions[first];
      const ByteTransition second_transition = transitions_[first_transition.state][second];
      entries.push_back(first_transition.output | (second_transition.output << 8) |
                        (second_transition.state << kStateShift));
    }
    if (table.size() / kRowAlignment > UINT16_MAX) throw TooManyStates();
    const auto [it, is_new] = rows_by_entries_.try_emplace(entries, table.size() / kRowAlignment);
    if (is_new) table.append_range(entries);
    table.resize(count_row_units(table.size()) * kRowAlignment);
    return row.emplace(it->second);
  }

  std::vector<std::uint16_t> table;

 private:
  ByteTransitionTable transitions_;
  std::size_t input_count_;
  std::vector<std::optional<std::uint16_t>> rows_;
  // Most rows are duplicates, and removing them helps the table fit in the CPU cache.
  ankerl::unordered_dense::map<std::u16string, std::uint16_t> rows_by_entries_;
};

// Returns the offset of the backward table's row for `state`, in units of kRowAlignment. Two class
// bytes, read as one 16-bit number, are used directly as an index into the row. That leaves most of
// every 256 entries unused, so the rows of other states are interleaved there.
std::size_t compute_backward_row(std::size_t state, std::size_t class_count) {
  const std::size_t states_per_block = count_row_units(256) / count_row_units(class_count);
  return (state / states_per_block * class_count * count_row_units(256)) +
         (state % states_per_block * count_row_units(class_count));
}

}  // namespace

PairMachine::PairMachine(const Bimachine& machine)
    : class_count_(machine.get_class_count()),
      can_drop_text_(std::ranges::any_of(machine.forward, [](const auto& transitions) {
        return std::ranges::contains(transitions, Label::kDropped, &Bimachine::Transition::label);
      })) {
  const ByteTransitionTable transitions = build_backward_transitions(machine);
  const std::size_t class_count = transitions[0].size();
  const std::size_t last_row = compute_backward_row(transitions.size() - 1, class_count);
  if (last_row > UINT16_MAX) throw TooManyStates();
  std::vector<std::uint32_t> rows(transitions.size());
  for (std::size_t state = 0; state < rows.size(); ++state)
    rows[state] = compute_backward_row(state, class_count);

  ForwardTableBuilder forward(build_forward_transitions(machine, can_drop_text_));
  std::vector<std::uint32_t> backward((last_row * kRowAlignment) + (class_count * 256));
  for (std::size_t state = 0; state < transitions.size(); ++state) {
    for (std::size_t second = 0; second < class_count; ++second) {
      const ByteTransition later = transitions[state][second];
      std::uint32_t* entry = &backward[(rows[state] * kRowAlignment) + (second << 8)];
      for (const ByteTransition earlier : transitions[later.state])
        *entry++ =
            rows[earlier.state] | (forward.get_or_add_row(earlier.output, later.output) << 16);
    }
  }
  backward_ = make_shared_span(std::move(backward));
  forward_ = make_shared_span(std::move(forward.table));
}

void PairMachine::compute_flags(std::span<std::uint16_t> pairs, std::uint32_t* scratch) const {
  const auto step_backward = [table = backward_.data()](std::size_t entry, std::size_t class_pair) {
    return table[((entry & UINT16_MAX) * kRowAlignment) + class_pair];
  };
  const auto step_forward = [table = forward_.data()](std::size_t entry,
                                                      std::size_t backward_entry) {
    return table[((backward_entry >> 16) * kRowAlignment) + (entry >> kStateShift)];
  };
  run_in_lanes<-1>(step_backward, pairs.data(), scratch, pairs.size());
  run_in_lanes<1>(step_forward, scratch, pairs.data(), pairs.size());
}

}  // namespace tokenmill
