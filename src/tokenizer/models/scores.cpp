#include "tokenizer/models/scores.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>

namespace tokenmill::models {

// `tokenizers` rounds twice: when it converts the digits to a double, and when it scales that by a
// power of ten.
double emulate_score_parsing(double written_score) {
  constexpr int kMaxExponent = 308;
  std::array<char, 32> text{};
  std::to_chars(text.begin(), text.end(), std::abs(written_score), std::chars_format::scientific);
  std::uint64_t digits = 0;
  int exponent = 1;
  const char* cursor = text.data();
  for (; *cursor != 'e' && *cursor != 0; ++cursor) {
    if (*cursor == '.') continue;
    digits = (10 * digits) + (*cursor - '0');
    --exponent;
  }
  exponent += static_cast<int>(std::strtol(cursor + 1, nullptr, 10));
  if (std::abs(exponent) > kMaxExponent) return written_score;
  static const auto kPowers = [] {
    std::array<double, kMaxExponent + 1> powers{};
    for (int power_index = 0; power_index <= kMaxExponent; ++power_index)
      powers[power_index] = std::pow(10.0, power_index);
    return powers;
  }();
  const double power = kPowers[std::abs(exponent)];
  const auto significand = static_cast<double>(digits);
  return std::copysign(exponent < 0 ? significand / power : significand * power, written_score);
}

double find_round_trip_score(double score) {
  double above = score;
  double below = score;
  // The parsing error is at most 2 ULP, so the candidates are 0, 1 and 2 ULP from `score`.
  for (int step = 0; step < 3; ++step) {
    if (emulate_score_parsing(above) == score) return above;
    if (emulate_score_parsing(below) == score) return below;
    above = std::nextafter(above, HUGE_VAL);
    below = std::nextafter(below, -HUGE_VAL);
  }
  return score;
}

}  // namespace tokenmill::models
