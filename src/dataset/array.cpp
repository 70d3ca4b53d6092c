#include "tokenmill/dataset/array.h"

#include <algorithm>

#include "base/names.h"
#include "tokenmill/dataset/manifest.h"

namespace tokenmill {
namespace {

constexpr std::array kDtypes{Dtype::kUint8, Dtype::kUint16,  Dtype::kInt32,
                             Dtype::kInt64, Dtype::kFloat32, Dtype::kFloat64};
constexpr EnumNames<6> kDtypeNames{"uint8", "uint16", "int32", "int64", "float32", "float64"};
constexpr EnumNames<5> kLogicalTypeNames{"numbers", "bools", "text", "json", "nulls"};

}  // namespace

std::string_view get_dtype_name(Dtype dtype) {
  return kDtypeNames.at(std::ranges::find(kDtypes, dtype) - kDtypes.begin());
}

void ArrayBatch::append_ids(std::span<const std::uint32_t> ids, Dtype dtype) {
  const auto store = [&]<class T>(T) {
    T* out = reinterpret_cast<T*>(bytes.prepare_append(ids.size() * sizeof(T)));
    bytes.commit_append(reinterpret_cast<char*>(std::ranges::copy(ids, out).out));
  };
  if (dtype == Dtype::kUint16) {
    store(std::uint16_t{});
  } else {
    store(std::uint32_t{});
  }
}

ArraySpec ArraySpec::from_json(Json json) {
  const std::vector<Json> shape = json["shape"].items();
  return {.name = parse_safe_file_name(json["name"]),
          .dtype = kDtypes[json["dtype"].choice(kDtypeNames)],
          .logical_type = static_cast<LogicalType>(json["holds"].choice(kLogicalTypeNames)),
          .is_scalar = shape.empty(),
          .width = shape.size() > 1 ? shape[1].unsigned_integer(INT32_MAX) : 0};
}

void ArraySpec::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("name", name);
    out.member("dtype", get_dtype_name(dtype));
    out.key("shape").array([&] {
      if (!is_scalar) out.value("length");
      if (width > 0) out.value(width);
    });
    out.member("holds", get_enum_name(logical_type, kLogicalTypeNames));
  });
}

}  // namespace tokenmill
