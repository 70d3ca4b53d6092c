#include "simd/sequences.h"

#include "simd/highway_config.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/sequences.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tokenmill::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Id>
void widen(std::span<const Id> ids, SequenceOutputs out) {
  const hn::ScalableTag<std::int64_t> wide;
  const hn::Rebind<Id, decltype(wide)> narrow;
  const std::size_t lane_count = hn::Lanes(wide);
  std::size_t index = 0;
  for (; index + lane_count <= ids.size(); index += lane_count) {
    const auto loaded = hn::LoadU(narrow, &ids[index]);
    hn::Vec<decltype(wide)> widened;
    if constexpr (sizeof(Id) == sizeof(std::int64_t)) {
      widened = loaded;
    } else {
      widened = hn::PromoteTo(wide, loaded);
    }
    hn::StoreU(widened, wide, out.ids + index);
    hn::StoreU(widened, wide, out.ids_copy + index);
    hn::StoreU(hn::Iota(wide, index), wide, out.positions + index);
  }
  for (; index < ids.size(); ++index) {
    out.ids[index] = out.ids_copy[index] = ids[index];
    out.positions[index] = static_cast<std::int64_t>(index);
  }
}

void widen16(std::span<const std::uint16_t> ids, SequenceOutputs out) { widen(ids, out); }
void widen32(std::span<const std::int32_t> ids, SequenceOutputs out) { widen(ids, out); }
void widen64(std::span<const std::int64_t> ids, SequenceOutputs out) { widen(ids, out); }

}  // namespace
}  // namespace tokenmill::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tokenmill::simd {

HWY_EXPORT(widen16);
HWY_EXPORT(widen32);
HWY_EXPORT(widen64);

void widen_sequence(std::span<const std::uint16_t> ids, SequenceOutputs out) {
  HWY_DYNAMIC_DISPATCH(widen16)(ids, out);
}
void widen_sequence(std::span<const std::int32_t> ids, SequenceOutputs out) {
  HWY_DYNAMIC_DISPATCH(widen32)(ids, out);
}
void widen_sequence(std::span<const std::int64_t> ids, SequenceOutputs out) {
  HWY_DYNAMIC_DISPATCH(widen64)(ids, out);
}

}  // namespace tokenmill::simd
#endif
