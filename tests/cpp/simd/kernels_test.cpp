#include "simd/kernels.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "support.h"

namespace tokenmill::testing {
namespace {

std::vector<std::uint8_t> generate_padded_bytes(Random& random, std::size_t size) {
  std::vector<std::uint8_t> bytes(size + simd::kPadding);
  std::ranges::generate(bytes, [&] { return random.next_below(256); });
  return bytes;
}

TEST(Kernels, TranslateAsciiMatchesScalarLoop) {
  simd::AsciiTable table;
  std::iota(table.rbegin(), table.rend(), 100);
  for_each_simd_target([&] {
    Random random(1);
    for (std::size_t size = 0; size < 200; ++size) {
      const auto bytes = generate_padded_bytes(random, size);
      std::vector<std::uint8_t> out(bytes.size());
      simd::translate_ascii({bytes.data(), size}, table, /*non_ascii_value=*/7, out.data());
      for (std::size_t offset = 0; offset < size; ++offset)
        ASSERT_EQ(out[offset], bytes[offset] < 128 ? table[bytes[offset]] : 7);
    }
  });
}

TEST(Kernels, FindBytesWithBitsMatchesScalarLoop) {
  for_each_simd_target([] {
    Random random(2);
    for (std::size_t size = 0; size < 600; ++size) {
      const auto bytes = generate_padded_bytes(random, size);
      const std::uint8_t bits = std::array{0, 1, 0xC0, 0x3F}[size % 4];
      std::vector<std::uint32_t> expected;
      for (std::uint32_t offset = 0; offset < size; ++offset) {
        if ((bytes[offset] & bits) == bits) expected.push_back(offset);
      }
      std::vector<std::uint32_t> actual(bytes.size());
      actual.resize(simd::find_bytes_with_bits({bytes.data(), size}, bits, actual.data()));
      ASSERT_EQ(actual, expected);
    }
  });
}

TEST(Kernels, ComputeRowMinimaMatchesScalarLoop) {
  for_each_simd_target([] {
    Random random(3);
    std::vector<std::uint32_t> values(112);
    std::ranges::generate(values, [&] { return random.next_below(UINT32_MAX); });
    const std::vector<simd::Row> rows{{0, 16}, {16, 32}, {48, 64}};
    std::array<std::uint32_t, 3> actual{};
    simd::compute_row_minima(values.data(), rows, actual.data());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      EXPECT_EQ(actual[row],
                std::ranges::min(std::span(values).subspan(rows[row].start, rows[row].size)));
    }
  });
}

TEST(Kernels, PrefixFilterFindsPrefixAtAnyOffset) {
  simd::PrefixFilter filter;
  filter.add("<|end");
  filter.add("\n");
  for_each_simd_target([&] {
    for (std::size_t offset = 0; offset < 150; ++offset) {
      const std::string filler(offset, 'a');
      ASSERT_EQ(filter.find(filler + "<|", 0), offset);
      ASSERT_EQ(filter.find(filler + "\n", 0), offset);
      ASSERT_EQ(filter.find(filler + "<a", 0), offset + 2);
    }
  });
}

}  // namespace
}  // namespace tokenmill::testing
