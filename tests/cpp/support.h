#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

#include "simd/targets.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill::testing {

/// A seeded random generator, so that failures are reproducible.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}
  std::size_t next_below(std::size_t limit) { return engine_() % limit; }
  std::string choose(std::initializer_list<std::string_view> choices) {
    return std::string(*(choices.begin() + next_below(choices.size())));
  }
  /// Returns `run_count` runs, each of one fragment repeated 1 to 5 times. The fragments cover
  /// the character classes that pre-tokenizer patterns distinguish.
  std::string generate_text(std::size_t run_count) {
    std::string text;
    for (; run_count > 0; --run_count) {
      const std::string fragment = choose({" ",      " ",
                                           "\n",     "\r",
                                           "\t",     "\u00A0",
                                           "\u3000", "a",
                                           "b",      "s",
                                           "t",      "S",
                                           "B",      "ſ",
                                           "'",      "'ll",
                                           "'RE",    "1",
                                           "23",     "٣",
                                           "½",      ".",
                                           "/",      "!",
                                           "$",      "é",
                                           "\u0301", "ǅ",
                                           "ʰ",      "中",
                                           "の",     "，",
                                           "🙂",     "\u200D",
                                           "\x01",   "\U00020000",
                                           " the",   "<|endoftext|>"});
      for (std::size_t repeat_count = next_below(4) == 0 ? 1 + next_below(5) : 1; repeat_count > 0;
           --repeat_count)
        text += fragment;
    }
    return text;
  }

 private:
  std::mt19937 engine_;
};

template <class Body>
void for_each_simd_target(const Body& body) {
  for (const std::string& target : simd::get_supported_targets()) {
    SCOPED_TRACE(target);
    simd::set_target(target);
    body();
  }
  simd::set_target(simd::get_supported_targets().front());
}

/// Creates an empty directory for the current test, and returns its path.
inline std::string create_temp_directory() {
  const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
  const auto directory =
      std::filesystem::path(::testing::TempDir()) / "tokenmill-tests" / test->name();
  std::filesystem::remove_all(directory);
  std::filesystem::create_directories(directory);
  return directory;
}

inline std::string read_file(const std::string& path) {
  return std::string(get_local_storage().map(path).bytes);
}

inline std::string get_demo_directory() { return TOKENMILL_SOURCE_DIR "/examples/demo"; }

}  // namespace tokenmill::testing
