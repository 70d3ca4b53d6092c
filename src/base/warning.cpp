#include "tokenmill/base/warning.h"

#include <fmt/format.h>

#include <string_view>

namespace tokenmill {

void print_warning(const std::string& message) {
  // A message can hold a user's file name, so control characters are escaped. The debug format also
  // adds a pair of quotes, which is removed.
  const std::string quoted = fmt::format("{:?}", message);
  fmt::println(stderr, "warning: {}", std::string_view(quoted).substr(1, quoted.size() - 2));
}

}  // namespace tokenmill
