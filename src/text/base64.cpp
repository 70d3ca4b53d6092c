#include "text/base64.h"

#include <simdutf.h>

namespace tokenmill::base64 {

std::string encode(std::string_view bytes) {
  std::string text(simdutf::base64_length_from_binary(bytes.size()), 0);
  text.resize(simdutf::binary_to_base64(bytes.data(), bytes.size(), text.data()));
  return text;
}

std::optional<std::string> decode(std::string_view text) {
  std::string bytes(text.size(), 0);
  const auto result = simdutf::base64_to_binary(text.data(), text.size(), bytes.data());
  if (result.error != simdutf::SUCCESS) return std::nullopt;
  bytes.resize(result.count);
  return bytes;
}

}  // namespace tokenmill::base64
