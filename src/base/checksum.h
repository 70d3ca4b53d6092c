#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tokenmill {

/// XXH3-128 of a stream of bytes, as `xxhsum -H2` prints it.
class Checksum {
 public:
  Checksum();
  void add(std::string_view bytes);
  [[nodiscard]] std::string to_hex() const;

  /// Returns the checksum of `bytes` in hexadecimal.
  static std::string compute(std::string_view bytes);
  /// Returns the seeded XXH3-64 hash of `bytes`, scaled to [0, 1).
  static double hash_to_unit_interval(std::string_view bytes, std::uint64_t seed);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tokenmill
