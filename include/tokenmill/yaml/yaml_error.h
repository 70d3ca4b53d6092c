#pragma once

#include <cstdint>
#include <string>

#include "tokenmill/base/error.h"

namespace tokenmill {

/// The text is not YAML, or repeats a key.
class YamlError : public DataError {
 public:
  enum class Kind : std::uint8_t { kInvalid, kDuplicateKey };
  YamlError(const std::string& message, Kind kind, std::size_t line)
      : DataError(message), kind(kind), line(line) {}

  Kind kind;
  /// The 1-based line of the error.
  std::size_t line;
};

}  // namespace tokenmill
