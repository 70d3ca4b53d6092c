#pragma once

#include <optional>
#include <string_view>

#include "tokenmill/formats/rows.h"

namespace tokenmill {

/// The number of leading bytes of a svmlight or tag file that determine its delimiters.
inline constexpr std::size_t kItemSampleSize = std::size_t{64} << 10;

/// Returns the key delimiter, or nullopt if the rows have none or `options.delimiter` is unset. In
/// the files of FATE, the federated learning framework, the key that starts a row may be followed
/// by its own delimiter, and `options.delimiter` separates only the remaining cells: in
/// "133,x0:0.4;x1:0.2" the key delimiter is ",". A comma or a tab is the key delimiter if it is in
/// the first cell of most rows of `first_bytes`, other than inside a key such as "Smith, John".
std::optional<char> find_key_delimiter(const ReadOptions& options, std::string_view first_bytes);

}  // namespace tokenmill
