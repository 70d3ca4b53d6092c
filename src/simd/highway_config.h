#pragma once

// Include before any Highway header. These targets are disabled because the kernels run no faster
// on them than on similar targets that remain enabled, and because the kernels assume a vector size
// that is known at compile time.
#define HWY_DISABLED_TARGETS                                                                \
  (HWY_AVX10_2 | HWY_AVX3_SPR | HWY_AVX3_ZEN4 | HWY_AVX3 | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | \
   HWY_SVE_256 | HWY_SVE2_128)
