#include "tokenmill/spec/check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tokenmill {
namespace {

// An `Access` class (see check.h) that lets the checker inspect an offered spec in place of data.
// The offered spec stands for any data that satisfies it.
class OfferedSpecAccess {
 public:
  struct Value {
    const Spec* spec;
    // For each tied dimension name, the outermost dict around `spec` that ties it. Dimensions with
    // a tied name have the same size in all tensors of that dict.
    std::map<std::string, const SpecDict*> ties;
  };

  static bool is_map(const Value& value) {
    return std::holds_alternative<SpecDict>(value.spec->kind);
  }
  static std::optional<Value> find(const Value& map, const SpecDict::Entry& entry) {
    const Spec* child = std::get<SpecDict>(map.spec->kind).find(entry.key);
    return child != nullptr ? std::optional(get_child_value(map, *child)) : std::nullopt;
  }
  static void for_each(const Value& map, const auto& visit) {
    for (const auto& entry : std::get<SpecDict>(map.spec->kind).entries)
      visit(entry.key, get_child_value(map, entry.spec));
  }

  std::optional<TensorInfo> get_tensor_info(const Value& value) {
    const auto* tensor = std::get_if<TensorSpec>(&value.spec->kind);
    if (tensor == nullptr) return std::nullopt;
    shape_.clear();
    for (const auto& [name, size] : tensor->dimensions) {
      const auto tie = value.ties.find(name);
      const void* scope = tie != value.ties.end() ? static_cast<const void*>(tie->second) : tensor;
      const std::int64_t symbolic_size = TensorInfo::kUnknown - 1 - std::ssize(free_sizes_);
      shape_.push_back(size ? *size
                            : free_sizes_.try_emplace({scope, name}, symbolic_size).first->second);
    }
    return TensorInfo{tensor->framework,
                      tensor->dtype ? std::string_view(*tensor->dtype) : "any dtype", shape_};
  }

  // Describes the offered range if it allows values outside `expected`. Returns nullopt otherwise.
  static std::optional<std::string> find_outlier(const Value& value, const ValueRange& expected) {
    const auto& offered = std::get<TensorSpec>(value.spec->kind).range;
    if (!offered) return "any values";
    const bool allows_ignored =
        !offered->ignore || offered->ignore == expected.ignore ||
        (*offered->ignore >= expected.low && *offered->ignore < expected.high);
    return offered->low >= expected.low && offered->high <= expected.high && allows_ignored
               ? std::nullopt
               : std::optional(offered->describe());
  }

  static bool is_instance(const Value& value, const TypeSpec& expected) {
    const auto is_expected = [&](std::string_view name) {
      const auto has_type = [&](std::string_view type_name) {
        return std::ranges::contains(expected.names, type_name);
      };
      return has_type(name) || has_type("object") || (name == "bool" && has_type("int"));
    };
    if (const auto* offered = std::get_if<TypeSpec>(&value.spec->kind))
      return std::ranges::all_of(offered->names, is_expected);
    const auto* tensor = std::get_if<TensorSpec>(&value.spec->kind);
    if (tensor != nullptr && tensor->framework == Framework::kNumpy)
      return is_expected("numpy.ndarray");
    if (tensor != nullptr && tensor->framework == Framework::kTorch)
      return is_expected("torch.Tensor");
    return is_expected(is_map(value) ? "dict" : "object");
  }
  static std::string describe(const Value& value) { return value.spec->describe(); }

 private:
  static Value get_child_value(Value map, const Spec& spec) {
    const auto& dict = std::get<SpecDict>(map.spec->kind);
    for (const std::string& name : dict.tied_names) map.ties.try_emplace(name, &dict);
    return {&spec, std::move(map.ties)};
  }

  std::vector<std::int64_t> shape_;
  // The symbolic size of each free dimension, which is one with no fixed size. The key is the
  // dimension's scope (the dict that ties it, or else its tensor) and its name.
  std::map<std::pair<const void*, std::string>, std::int64_t> free_sizes_;
};

Spec generalize_tensor_specs(TensorSpec first, const TensorSpec& second) {
  if (first.dimensions.size() != second.dimensions.size()) return {};
  for (std::size_t axis = 0; axis < first.dimensions.size(); ++axis) {
    auto& [name, size] = first.dimensions[axis];
    if (size == second.dimensions[axis].size) continue;
    size.reset();
    if (name.empty()) name = "d" + std::to_string(axis);
  }
  if (first.dtype != second.dtype) first.dtype.reset();
  if (first.framework != second.framework) first.framework.reset();
  if (first.range != second.range) first.range.reset();
  return {std::move(first)};
}

}  // namespace

std::string TensorInfo::describe_shape() const {
  std::vector<std::string> sizes;
  for (const std::int64_t size : shape) sizes.push_back(size < 0 ? "any" : std::to_string(size));
  return fmt::format("({})", fmt::join(sizes, ", "));
}

std::string describe_key_paths(std::vector<std::string> paths) {
  constexpr std::size_t kMaxShownPaths = 100;
  std::ranges::sort(paths);
  const bool is_truncated = paths.size() > kMaxShownPaths;
  paths.resize(std::min(paths.size(), kMaxShownPaths));
  return paths.empty() ? "no keys"
                       : fmt::format("{}{}", fmt::join(paths, ", "), is_truncated ? ", ..." : "");
}

std::vector<Mismatch> Spec::mismatches_with(const Spec& offered, bool exact_match) const {
  return find_mismatches<OfferedSpecAccess>(*this, {&offered}, exact_match);
}

Spec generalize_specs(const Spec& first, const Spec& second) {
  if (first.kind.index() != second.kind.index()) return {};
  if (const auto* tensor = std::get_if<TensorSpec>(&first.kind))
    return generalize_tensor_specs(*tensor, std::get<TensorSpec>(second.kind));
  if (const auto* dict = std::get_if<SpecDict>(&first.kind)) {
    SpecDict common;
    for (const auto& entry : dict->entries) {
      if (const Spec* other = std::get<SpecDict>(second.kind).find(entry.key))
        common.add(entry.key, generalize_specs(entry.spec, *other));
    }
    return {std::move(common)};
  }
  return first == second ? first : Spec();
}

}  // namespace tokenmill
