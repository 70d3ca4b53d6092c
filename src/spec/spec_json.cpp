#include <cmath>

#include "base/names.h"
#include "tokenmill/spec/spec.h"

namespace tokenmill {
namespace {

TensorSpec read_tensor_spec(Json json) {
  std::map<std::string, std::optional<std::int64_t>> sizes;
  if (const auto dims_json = json.find("dims")) {
    dims_json->for_each_member([&](std::string_view name, Json size) {
      sizes[std::string(name)] =
          size.is_null() ? std::nullopt
                         : std::optional<std::int64_t>(size.unsigned_integer(INT64_MAX));
    });
  }
  TensorSpec tensor(json["$tensor"].string(), json.find<std::string>("dtype"), sizes);
  if (const auto framework = json.find("framework"))
    tensor.framework = static_cast<Framework>(framework->choice(kFrameworkNames));
  const auto range = json.find("range");
  return range ? tensor.within({range->get("low", -HUGE_VAL), range->get("high", HUGE_VAL),
                                range->find<double>("ignore")})
               : tensor;
}

std::vector<std::string> read_names(Json json) {
  std::vector<std::string> names;
  json.read(names);
  return names;
}

void write_tensor_spec(const TensorSpec& tensor, JsonWriter& out) {
  std::string shape;
  bool has_sizes = false;
  for (const auto& [name, size] : tensor.dimensions) {
    shape.append(shape.empty() ? "" : ",").append(name.empty() ? std::to_string(*size) : name);
    has_sizes |= !name.empty() && size;
  }
  out.member("$tensor", shape);
  if (has_sizes) {
    out.key("dims").object([&] {
      for (const auto& [name, size] : tensor.dimensions) {
        if (!name.empty() && size) out.member(name, *size);
      }
    });
  }
  if (tensor.dtype) out.member("dtype", *tensor.dtype);
  if (tensor.framework) out.member("framework", get_enum_name(*tensor.framework, kFrameworkNames));
  if (!tensor.range) return;
  out.key("range").object([&] {
    out.member("low", tensor.range->low);
    out.member("high", tensor.range->high);
    if (tensor.range->ignore) out.member("ignore", *tensor.range->ignore);
  });
}

}  // namespace

// Keys that start with "$", such as "$tensor", are reserved. A key of the described data that
// starts with "$" is escaped with a second "$". "$tie" lists the dimensions that must have the same
// size in all nested tensors.
Spec Spec::from_json(Json json) {
  if (json.is_null()) return {};
  if (json.find("$tensor")) return {read_tensor_spec(json)};
  if (const auto types = json.find("$type")) return {TypeSpec{read_names(*types)}};
  SpecDict dict;
  json.for_each_member([&](std::string_view key, Json value) {
    if (key == "$tie") return;
    if (key.starts_with('$') && !key.starts_with("$$")) value.fail("unknown kind of spec");
    dict.add(std::string(key.substr(key.starts_with('$') ? 1 : 0)), from_json(value));
  });
  if (const auto tied = json.find("$tie")) dict.tie(read_names(*tied));
  return {std::move(dict)};
}

void Spec::write_json(JsonWriter& out) const {
  if (std::holds_alternative<std::monostate>(kind)) return out.raw("null");
  out.object([&] {
    if (const auto* tensor = std::get_if<TensorSpec>(&kind)) return write_tensor_spec(*tensor, out);
    if (const auto* type = std::get_if<TypeSpec>(&kind)) return out.member("$type", type->names);
    const auto& dict = std::get<SpecDict>(kind);
    for (const auto& entry : dict.entries)
      out.member((entry.key.starts_with('$') ? "$" : "") + entry.key, entry.spec);
    if (!dict.tied_names.empty()) out.member("$tie", dict.tied_names);
  });
}

}  // namespace tokenmill
