#include "dataset/embedded_checksum.h"

#include "base/checksum.h"

namespace tokenmill {

std::string embed_checksum(std::string text) {
  text.replace(text.find(kChecksumPlaceholder), kChecksumPlaceholder.size(),
               Checksum::compute(text));
  return text;
}

bool has_valid_checksum(std::string_view text, std::string_view key) {
  const std::string key_prefix = std::string("\"").append(key).append("\": \"");
  const std::size_t key_offset = text.find(key_prefix);
  if (key_offset == std::string_view::npos) return false;
  const std::size_t checksum_offset = key_offset + key_prefix.size();
  return Checksum::compute(std::string(text).replace(checksum_offset, kChecksumPlaceholder.size(),
                                                     kChecksumPlaceholder)) ==
         text.substr(checksum_offset, kChecksumPlaceholder.size());
}

}  // namespace tokenmill
