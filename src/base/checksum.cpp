#include "base/checksum.h"

#include <fmt/format.h>
// Inlining avoids a link conflict: libfyaml's static library has its own copy of the xxHash
// symbols.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <new>

namespace tokenmill {

struct Checksum::State : XXH3_state_t {};

Checksum::Checksum() : state_(std::make_shared<State>()) { XXH3_128bits_reset(state_.get()); }

void Checksum::add(std::string_view bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string Checksum::to_hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

double Checksum::hash_to_unit_interval(std::string_view bytes, std::uint64_t seed) {
  // Keeps the top 53 bits, which is the precision of a double.
  return static_cast<double>(XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed) >> 11) *
         0x1p-53;
}

std::string Checksum::compute(std::string_view bytes) {
  Checksum checksum;
  checksum.add(bytes);
  return checksum.to_hex();
}

}  // namespace tokenmill
