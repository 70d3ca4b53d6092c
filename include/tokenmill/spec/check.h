#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "tokenmill/spec/spec.h"

/// Checks data of any representation in place. An `Access` class defines how to inspect its
/// `Value`:
///
///     bool is_map(value)
///     std::optional<Value> find(map, const SpecDict::Entry&)
///     void for_each(map, visit)                       calls visit(std::string key, Value)
///     std::optional<TensorInfo> get_tensor_info(value)    valid until the next call
///     std::optional<std::string> find_outlier(value, const ValueRange&)
///                                                     describes an element outside the range
///     bool is_instance(value, const TypeSpec&)
///     std::string describe(value)
namespace tokenmill {

struct TensorInfo {
  /// An unknown size, which matches any size. Each value below kUnknown is a symbolic size, which
  /// equals only itself.
  static constexpr std::int64_t kUnknown = -1;

  std::optional<Framework> framework;
  std::string_view dtype;
  std::span<const std::int64_t> shape;

  [[nodiscard]] std::string describe_shape() const;
};

/// Returns `paths` sorted and joined for a message, truncated if there are many.
std::string describe_key_paths(std::vector<std::string> paths);

template <class Access>
class SpecChecker {
 public:
  using Value = Access::Value;

  SpecChecker(Access& access, bool exact_match, std::size_t max_mismatch_count)
      : access_(access), exact_match_(exact_match), max_mismatch_count_(max_mismatch_count) {}

  std::vector<Mismatch> check_data(const Spec& spec, const Value& data) {
    root_ = &data;
    check(spec, data, nullptr);
    return std::move(mismatches_);
  }

 private:
  using Kind = Mismatch::Kind;
  // A key path, as a linked list from the innermost key to the outermost.
  struct Path {
    std::string_view key;
    const Path* parent;
  };
  // A dimension that must have one size in all tensors of a dict. `size` comes from the first
  // tensor in which it is known, whose key is `first_key`.
  struct TiedDimension {
    std::string_view name;
    std::int64_t size = TensorInfo::kUnknown;
    std::string_view first_key;
  };

  void check(const Spec& spec, const Value& value, const Path* path) {
    if (const auto* tensor = std::get_if<TensorSpec>(&spec.kind)) {
      const auto info = access_.get_tensor_info(value);
      if (info && (!tensor->framework || tensor->framework == info->framework))
        return check_tensor(*tensor, *info, value, path);
    } else if (const auto* dict = std::get_if<SpecDict>(&spec.kind)) {
      if (access_.is_map(value)) return check_dict(*dict, value, path);
    } else if (const auto* type = std::get_if<TypeSpec>(&spec.kind);
               type == nullptr || access_.is_instance(value, *type)) {
      return;
    }
    add_mismatch(Kind::kType, path, spec.describe(), access_.describe(value));
  }

  void check_dict(const SpecDict& dict, const Value& map, const Path* path) {
    const std::size_t outer_tie_count = ties_.size();
    for (const std::string& name : dict.tied_names) ties_.push_back({name});
    for (const SpecDict::Entry& entry : dict.entries) {
      if (mismatches_.size() == max_mismatch_count_) return;
      const Path child_path{entry.key, path};
      if (const auto value = access_.find(map, entry)) {
        check(entry.spec, *value, &child_path);
      } else {
        add_mismatch(Kind::kMissingKey, &child_path, entry.spec.describe(), describe_keys());
      }
    }
    ties_.resize(outer_tie_count);
    if (!exact_match_) return;
    access_.for_each(map, [&](const std::string& key, const Value& value) {
      const Path child_path{key, path};
      if (dict.find(key) == nullptr)
        add_mismatch(Kind::kUnexpectedKey, &child_path, "no such key", access_.describe(value));
    });
  }

  void check_tensor(const TensorSpec& spec, const TensorInfo& info, const Value& value,
                    const Path* path) {
    const auto is_compatible = [](const TensorSpec::Dimension& expected, std::int64_t size) {
      return !expected.size || size == *expected.size || size == TensorInfo::kUnknown;
    };
    if (!std::ranges::equal(spec.dimensions, info.shape, is_compatible)) {
      add_mismatch(Kind::kShape, path, "shape " + spec.describe_shape(), info.describe_shape());
    } else if (!ties_.empty()) {
      check_ties(spec, info, path);
    }
    if (spec.dtype && *spec.dtype != info.dtype)
      add_mismatch(Kind::kDtype, path, "dtype " + *spec.dtype, std::string(info.dtype));
    if (!spec.range || mismatches_.size() == max_mismatch_count_) return;
    if (auto outlier = access_.find_outlier(value, *spec.range))
      add_mismatch(Kind::kRange, path, spec.range->describe(), *std::move(outlier));
  }

  void check_ties(const TensorSpec& spec, const TensorInfo& info, const Path* path) {
    for (std::size_t axis = 0; axis < info.shape.size(); ++axis) {
      const auto tie = std::ranges::find(ties_, spec.dimensions[axis].name, &TiedDimension::name);
      const std::int64_t size = info.shape[axis];
      if (tie == ties_.end() || size == TensorInfo::kUnknown || size == tie->size) continue;
      if (tie->size == TensorInfo::kUnknown) {
        *tie = {tie->name, size, path->key};
        continue;
      }
      const std::string size_suffix = tie->size < 0 ? "" : "=" + std::to_string(tie->size);
      return add_mismatch(Kind::kShape, path,
                          "shape " + spec.describe_shape() + " with " + std::string(tie->name) +
                              size_suffix + " as in " + quote(tie->first_key),
                          info.describe_shape());
    }
  }

  std::string describe_keys() {
    std::vector<std::string> paths;
    collect_key_paths(*root_, "", 0, paths);
    return describe_key_paths(std::move(paths));
  }

  // The depth and the path count are limited, because the data may contain cycles.
  void collect_key_paths(const Value& map, const std::string& prefix, int depth,
                         std::vector<std::string>& paths) {
    constexpr int kMaxDepth = 8;
    constexpr std::size_t kMaxPathCount = 10'000;
    access_.for_each(map, [&](const std::string& key, const Value& value) {
      const std::size_t previous_count = paths.size();
      if (depth < kMaxDepth && previous_count < kMaxPathCount && access_.is_map(value))
        collect_key_paths(value, prefix + key + ".", depth + 1, paths);
      if (paths.size() == previous_count) paths.push_back(prefix + key);
    });
  }

  [[gnu::cold]] void add_mismatch(Kind kind, const Path* path, std::string expected,
                                  std::string found) {
    if (mismatches_.size() == max_mismatch_count_) return;
    Mismatch& mismatch =
        mismatches_.emplace_back(Mismatch{kind, {}, std::move(expected), std::move(found)});
    for (; path != nullptr; path = path->parent)
      mismatch.path.emplace(mismatch.path.begin(), path->key);
  }

  Access& access_;
  bool exact_match_;
  std::size_t max_mismatch_count_;
  const Value* root_ = nullptr;
  std::vector<TiedDimension> ties_;
  std::vector<Mismatch> mismatches_;
};

/// Returns up to `max_mismatch_count` mismatches, depth first in the order of `spec`. With
/// `exact_match`, a mapping's unexpected keys are reported after the mismatches of its expected
/// keys.
template <class Access>
std::vector<Mismatch> find_mismatches(const Spec& spec, const typename Access::Value& data,
                                      bool exact_match = false,
                                      std::size_t max_mismatch_count = SIZE_MAX) {
  Access access;
  return SpecChecker(access, exact_match, max_mismatch_count).check_data(spec, data);
}

/// Returns a spec that accepts all data that `first` or `second` accepts. Sizes that differ become
/// free dimensions, and two dicts keep only their common keys and no tied dimensions. Specs of
/// different kinds, or TypeSpecs that differ, give the spec that accepts any value.
Spec generalize_specs(const Spec& first, const Spec& second);

/// Returns a spec with the keys, types, dtypes and shapes of `data`. Each array's first dimension
/// is free (has no fixed size), as is any dimension whose size is 0, unknown or symbolic. `Access`
/// must also define `get_type_spec(value)`.
template <class Access>
Spec infer_spec(Access& access, const typename Access::Value& data, int depth = 0) {
  constexpr int kMaxDepth = 64;
  if (depth > kMaxDepth) throw_invalid_spec("data nested at most 64 deep", "deeper data");
  if (const auto info = access.get_tensor_info(data)) {
    TensorSpec tensor("", std::string(info->dtype));
    tensor.framework = info->framework;
    for (const std::int64_t size : info->shape) {
      const std::size_t axis = tensor.dimensions.size();
      tensor.dimensions.push_back({axis == 0 ? "b" : "d" + std::to_string(axis),
                                   axis > 0 && size > 0 ? std::optional(size) : std::nullopt});
    }
    return {std::move(tensor)};
  }
  if (!access.is_map(data)) return {access.get_type_spec(data)};
  SpecDict dict;
  access.for_each(data, [&](const std::string& key, const auto& value) {
    dict.add(key, infer_spec(access, value, depth + 1));
  });
  return {std::move(dict)};
}

}  // namespace tokenmill
