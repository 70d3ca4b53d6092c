#pragma once

#include <array>
#include <cstddef>
#include <utility>

namespace tokenmill {

/// Runs an automaton, `entry = step(entry, input)`, along an array and records each entry. An entry
/// is an element of the transition table, and holds a state and an output. `kDirection` is 1 to run
/// forward, or -1 to run backward.
///
/// Each step is a load that depends on the previous one, so several parts of the array (lanes) are
/// interleaved, each from a speculative start state. The scanner's automata reach the same state
/// from any start state within a few characters, so each lane is then rerun from its true start
/// state only until an entry equals the recorded one.
template <int kDirection, class Input, class Entry, class Step>
class LaneRunner {
 public:
  LaneRunner(Step step, const Input* input, Entry* output)
      : step_(step), input_(input), output_(output) {}

  /// Processes `size` inputs. The initial value of `entry` is 0.
  void run(std::size_t size) {
    // The template arguments are the lane count and the lane length. The length of long lanes is
    // not a power of two, so that the lanes do not map to the same CPU cache sets.
    run_blocks<10, 104>(size);
    run_blocks<8, 12>(size);
    run_blocks<6, 4>(size);
    run_blocks<4, 3>(size);
    for (std::ptrdiff_t offset = 0; offset < static_cast<std::ptrdiff_t>(size); ++offset) {
      output_[offset * kDirection] = entry_ = step_(entry_, input_[offset * kDirection]);
    }
  }

 private:
  // Processes as many whole blocks of lanes as fit in `size`, and subtracts their length from
  // `size`.
  template <std::size_t kLaneCount, std::ptrdiff_t kLaneLength>
  void run_blocks(std::size_t& size) {
    for (; size >= kLaneCount * kLaneLength; size -= kLaneCount * kLaneLength) {
      run_speculatively<kLaneLength>(step_, input_, output_, entry_,
                                     std::make_index_sequence<kLaneCount>());
      for (std::size_t lane = 0; lane < kLaneCount; ++lane) resynchronize_lane(kLaneLength);
    }
  }

  template <std::ptrdiff_t kLaneLength, std::size_t... kLane>
  static void run_speculatively(Step step, const Input* input, Entry* output,
                                std::size_t first_entry, std::index_sequence<kLane...> /*lanes*/) {
    constexpr std::array<std::ptrdiff_t, sizeof...(kLane)> kStarts{
        (static_cast<std::ptrdiff_t>(kLane) * kLaneLength * kDirection)...};
    // Two warm-up steps make nearly every speculative state correct, so the branch in
    // `resynchronize_lane` is predictable.
    const auto warm_up = [&](const Input* start) -> std::size_t {
      return step(step(0, start[-2 * kDirection]), start[-kDirection]);
    };
    std::array entries{(kLane == 0 ? first_entry : warm_up(input + kStarts[kLane]))...};
    for (std::ptrdiff_t offset = 0; offset != kLaneLength * kDirection; offset += kDirection) {
      ((output[offset + kStarts[kLane]] = entries[kLane] =
            step(entries[kLane], input[offset + kStarts[kLane]])),
       ...);
    }
  }

  void resynchronize_lane(std::ptrdiff_t length) {
    std::size_t entry = entry_;
    for (std::ptrdiff_t offset = 0; offset != length * kDirection; offset += kDirection) {
      entry = step_(entry, input_[offset]);
      if (output_[offset] == entry) break;
      output_[offset] = entry;
    }
    entry_ = output_[(length - 1) * kDirection];
    input_ += length * kDirection;
    output_ += length * kDirection;
  }

  Step step_;
  const Input* input_;
  Entry* output_;
  std::size_t entry_ = 0;
};

template <int kDirection, class Input, class Entry, class Step>
void run_in_lanes(Step step, const Input* input, Entry* output, std::size_t size) {
  const std::size_t first_index = kDirection < 0 ? size - 1 : 0;
  LaneRunner<kDirection, Input, Entry, Step>(step, input + first_index, output + first_index)
      .run(size);
}

}  // namespace tokenmill
