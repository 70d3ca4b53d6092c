#pragma once

#include <string>
#include <string_view>

namespace tokenmill {

/// A JSON file can embed its own checksum, which is computed with this placeholder substituted for
/// the checksum.
inline constexpr std::string_view kChecksumPlaceholder = "00000000000000000000000000000000";

/// Returns `text` with the first kChecksumPlaceholder replaced by the checksum of `text`.
std::string embed_checksum(std::string text);
/// Returns true if the first value of `key` in `text` is the checksum that `embed_checksum`
/// computes.
bool has_valid_checksum(std::string_view text, std::string_view key);

}  // namespace tokenmill
