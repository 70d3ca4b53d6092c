#pragma once

#include <cstdint>
#include <string_view>

namespace tokenmill {

struct CountedWord {
  std::string_view token;
  std::uint64_t count;
};

}  // namespace tokenmill
