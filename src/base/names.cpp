#include "base/names.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Returns the case-insensitive Levenshtein distance.
std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const unsigned char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 0; index < b.size(); ++index) {
      const bool is_same =
          std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[index]));
      diagonal = std::exchange(row[index + 1], std::min({diagonal + (is_same ? 0 : 1),
                                                         row[index] + 1, row[index + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string format_suggestion(std::string_view name, std::span<const std::string_view> candidates) {
  constexpr std::size_t kMaxComparedLength = 64;
  // A suggestion may differ by one edit, plus one for every three bytes of `name`.
  std::size_t min_distance = (name.size() / 3) + 2;
  std::string_view nearest;
  for (const std::string_view candidate : candidates) {
    const std::size_t edit_distance = compute_edit_distance(
        name.substr(0, kMaxComparedLength), candidate.substr(0, kMaxComparedLength));
    if (edit_distance >= min_distance) continue;
    min_distance = edit_distance;
    nearest = candidate;
  }
  return nearest.empty() ? "" : " (did you mean " + quote(nearest) + "?)";
}

}  // namespace tokenmill
