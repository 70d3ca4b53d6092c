#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/shared_span.h"

namespace tokenmill {

/// Records the expensive tables of a tokenizer's plan (its compiled form) when the plan is first
/// built, and replays them, without copying, when it is loaded again. Each expensive step goes
/// through `get_or_build`. Recording and replaying must execute the same code on the same input.
///
/// The result of a step is a trivially copyable value, an array or an optional, or has a member
/// function `transfer(PlanArchive&)` that passes each of its members to the archive.
class PlanArchive {
 public:
  /// Returns an archive that builds every result, and neither records nor replays.
  static PlanArchive& get_disabled();
  static PlanArchive create_recorder() { return {Mode::kRecord, {}}; }
  /// `recording` is the concatenated chunks of a recorder, and must be aligned to a cache line.
  static PlanArchive create_replayer(SharedSpan<char> recording) {
    return {Mode::kReplay, std::move(recording)};
  }

  /// Returns the recorded result when replaying, and `build()` otherwise. Calls must not be nested.
  template <class Build>
  std::invoke_result_t<Build> get_or_build(const Build& build) {
    auto result = mode_ == Mode::kReplay ? std::invoke_result_t<Build>() : build();
    if (mode_ != Mode::kDisabled) transfer_value(result);
    return result;
  }
  /// Records or restores each of `members`. For use in `transfer`.
  void operator()(auto&... members) { (transfer_value(members), ...); }

  /// Returns true if results are recorded or replayed, so that the cost of building one is paid
  /// only once across loads.
  [[nodiscard]] bool is_persistent() const { return mode_ != Mode::kDisabled; }
  /// Returns the recorded bytes, as chunks to be concatenated in order.
  [[nodiscard]] const std::vector<SharedSpan<char>>& get_chunks() const { return chunks_; }

 private:
  enum class Mode : std::uint8_t { kDisabled, kRecord, kReplay };
  PlanArchive(Mode mode, SharedSpan<char> recording)
      : mode_(mode), recording_(std::move(recording)) {}

  void transfer_bytes(SharedSpan<char>& bytes);

  template <class T>
  void transfer_value(SharedSpan<T>& items) {
    static_assert(std::is_trivially_copyable_v<T>);
    SharedSpan<char> bytes({reinterpret_cast<const char*>(items.data()), items.size_bytes()},
                           items.get_owner());
    transfer_bytes(bytes);
    items = {{reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)},
             bytes.get_owner()};
  }
  template <class T>
  void transfer_value(std::vector<T>& items) {
    SharedSpan<T> copy = make_shared_span(items);
    transfer_value(copy);
    items.assign(copy.begin(), copy.end());
  }
  template <class T>
  void transfer_value(std::optional<T>& value) {
    bool has_value = value.has_value();
    transfer_value(has_value);
    if (has_value) transfer_value(value ? *value : value.emplace());
  }
  template <class T>
  void transfer_value(T& value) {
    if constexpr (requires { value.transfer(*this); }) {
      value.transfer(*this);
    } else {
      SharedSpan<T> copy = make_shared_span(std::array<T, 1>{value});
      transfer_value(copy);
      value = copy[0];
    }
  }

  Mode mode_;
  SharedSpan<char> recording_;
  std::vector<SharedSpan<char>> chunks_;
  std::size_t offset_ = 0;
};

}  // namespace tokenmill
