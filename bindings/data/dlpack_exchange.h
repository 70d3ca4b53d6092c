#pragma once

#include <nanobind/ndarray.h>

#include <optional>
#include <string_view>

#include "support/bindings.h"

namespace tokenmill::bindings {

/// DLPack's C exchange table, which provides a tensor's shape and dtype without allocating.
struct DlpackExchange {
  /// Returns null unless `type` has a table of version 1 that provides `get_tensor_view`.
  static const DlpackExchange* from_type(nb::handle type) {
    const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    constexpr const char* kCapsuleName = "dlpack_exchange_api";
    if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName) == 0) return nullptr;
    const auto* table =
        static_cast<const DlpackExchange*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
    return table->major == 1 && table->get_tensor_view != nullptr ? table : nullptr;
  }

  /// Returns the name of a common dtype, or an empty string. 8-bit integers are omitted, because
  /// torch also reports its narrower integer types as 8 bits.
  static std::string_view get_dtype_name(nb::dlpack::dtype dtype) {
    // Indexed by DLPack's type code, and then by the size: 8, 16, 32 or 64 bits.
    constexpr std::array<std::array<std::string_view, 4>, 7> kNames{
        {{"", "int16", "int32", "int64"},
         {"", "uint16", "uint32", "uint64"},
         {"", "float16", "float32", "float64"},
         {},
         {"", "bfloat16"},
         {},
         {"bool"}}};
    const bool is_known = dtype.code < kNames.size() && dtype.lanes == 1 &&
                          std::has_single_bit(dtype.bits) && dtype.bits >= 8 && dtype.bits <= 64;
    return is_known ? kNames[dtype.code][std::countr_zero(dtype.bits) - 3] : "";
  }

  // The data members mirror the leading members of DLPack's C struct, in order.
  std::uint32_t major;
  std::uint32_t minor;
  const void* previous_version_table;
  /// Three function pointers that this module does not call.
  std::array<const void*, 3> owning_functions;
  /// Returns 0 on success, and otherwise sets a Python error.
  int (*get_tensor_view)(void* tensor, nb::dlpack::dltensor* out);
};

}  // namespace tokenmill::bindings
