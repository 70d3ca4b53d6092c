#pragma once

#include <string>
#include <string_view>

#include "json/options.h"

/// Python passes options to the bindings as one JSON object, which `encode_keywords` in
/// `_util/json_conversion.py` builds. Only paths, which need not be UTF-8, and objects that JSON
/// cannot represent, such as callbacks, arrays and handles, are separate arguments.
///
/// The tokenizer's `encode`, `decode`, `EncodingOptions`, `Truncation` and `Padding` take
/// positional options instead, because the JSON conversion would take longer than the call itself.
namespace tokenmill::bindings {

/// Calls `body` with an OptionReader over `keywords`. Throws UsageError, which names
/// `function_name`, for an invalid value and for a key that `body` does not read.
void parse_keywords(std::string_view keywords, const std::string& function_name, const auto& body) {
  const JsonDocument document =
      rethrow_as_usage_error([&] { return JsonDocument(keywords, function_name); });
  read_keywords(document.get_root(), body);
}

}  // namespace tokenmill::bindings
