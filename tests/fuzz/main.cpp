// The entry points of libFuzzer. TOKENMILL_FUZZ_TARGET names the target.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>

#include "fuzz/targets.h"

namespace tokenmill::fuzz {
namespace {

// If TOKENMILL_FUZZ_TARGET names no target, prints all target names and exits.
const Target& get_selected_target() {
  const char* name = std::getenv("TOKENMILL_FUZZ_TARGET");
  for (const Target& target : kTargets) {
    if (name != nullptr && target.name == name) return target;
  }
  for (const Target& target : kTargets) std::cout << target.name << "\n";
  std::exit(0);
}

// Returns the JSON value at the start of `text`. The scan is approximate and does not validate.
std::string_view find_leading_value(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const char byte = text[offset];
    if (in_string && byte == '\\') ++offset;
    if (byte == '"') in_string = !in_string;
    if (in_string) continue;
    if (byte == '[' || byte == '{') ++depth;
    if (byte == ']' || byte == '}') --depth;
    if (depth < 0 || (depth == 0 && (byte == ',' || byte == '\n'))) return text.substr(0, offset);
  }
  return text;
}

// Replaces one JSON value with another from `text`, or with a boundary value. Random byte mutations
// seldom produce valid JSON.
std::string replace_random_value(std::string_view text, std::minstd_rand random) {
  constexpr std::string_view kBoundaryValues[] = {
      "null", "true", "false",      "0",          "1",     "2",     "3",
      "-1",   "255",  "65536",      "2147483647", "0.5",   "1e308", "[]",
      "{}",   "\"\"", "4294967295", "4294967294", "\" \"", "\"é\"", "18446744073709551615"};
  const auto choose_value = [&] {
    const std::size_t delimiter_offset = text.find_first_of(":[,", random() % text.size());
    return find_leading_value(
        text.substr(delimiter_offset == std::string_view::npos ? 0 : delimiter_offset + 1));
  };
  const std::string_view old_value = choose_value();
  return std::string(text).replace(
      old_value.data() - text.data(), old_value.size(),
      random() % 2 == 0 ? choose_value() : kBoundaryValues[random() % std::size(kBoundaryValues)]);
}

}  // namespace
}  // namespace tokenmill::fuzz

// NOLINTBEGIN(readability-identifier-naming)
using namespace tokenmill::fuzz;

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

// Writes the target's generated seeds to the corpus directory, which is the first argument.
extern "C" int LLVMFuzzerInitialize(int* /*argument_count*/, char*** arguments) {
  int seed_index = 0;
  for (const std::string& seed : get_selected_target().make_seeds())
    std::ofstream(std::string((*arguments)[1]) + "/generated-" + std::to_string(seed_index++))
        << seed;
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  const std::string_view text(data, size);
  if (seed % 2 == 0 || !text.contains("\":")) return LLVMFuzzerMutate(data, size, max_size);
  return replace_random_value(text, std::minstd_rand(seed)).copy(data, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const Target& target = get_selected_target();
  try_run([&] { target.run({data, size}); });
  return 0;
}
// NOLINTEND(readability-identifier-naming)
