#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tokenmill/base/error.h"
#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

/// One difference between data and a spec.
struct Mismatch {
  enum class Kind : std::uint8_t {
    kMissingKey,
    kUnexpectedKey,
    kType,
    kShape,
    kDtype,
    kRange,
    kBadSpec
  };
  static constexpr std::array<std::string_view, 7> kKindNames{
      "missing_key", "unexpected_key", "type", "shape", "dtype", "range", "bad_spec"};

  Kind kind;
  std::vector<std::string> path;
  std::string expected;
  std::string found;

  [[nodiscard]] std::string format_message() const;
};

class SpecError : public DataError {
 public:
  explicit SpecError(Mismatch found)
      : DataError(found.format_message()), mismatch(std::make_shared<Mismatch>(std::move(found))) {}
  std::shared_ptr<const Mismatch> mismatch;
};

[[noreturn]] void throw_invalid_spec(std::string expected, std::string found);

enum class Framework : std::uint8_t { kNumpy, kTorch, kTensorflow, kJax };
inline constexpr std::array<std::string_view, 4> kFrameworkNames{"np", "torch", "tf2", "jax"};

/// The values in [`low`, `high`), and also `ignore` if it is set.
struct ValueRange {
  double low;
  double high;
  std::optional<double> ignore;

  [[nodiscard]] std::string describe() const;
  bool operator==(const ValueRange&) const = default;
};

/// The spec of an array with named dimensions. An operation that would produce an invalid spec
/// throws SpecError.
struct TensorSpec {
  struct Dimension {
    /// Empty if the shape specified the dimension as a number.
    std::string name;
    std::optional<std::int64_t> size;
  };

  /// `shape` is a comma-separated list of names or sizes. `sizes` fixes the sizes of named
  /// dimensions; a nullopt leaves the dimension free, so that it matches any size.
  explicit TensorSpec(std::string_view shape, std::optional<std::string> dtype = {},
                      const std::map<std::string, std::optional<std::int64_t>>& sizes = {});

  /// Returns this spec without its last `count` dimensions. The name is from RLlib.
  [[nodiscard]] TensorSpec rdrop(std::int64_t count) const;
  /// Returns this spec with the dimensions of `other` appended.
  [[nodiscard]] TensorSpec append(const TensorSpec& other) const;
  /// Returns this spec with its elements restricted to `values`.
  [[nodiscard]] TensorSpec within(ValueRange values) const;
  /// Returns the shape in the form "(b, t=4)".
  [[nodiscard]] std::string describe_shape() const;
  /// Ignores the names of fixed-size dimensions.
  bool operator==(const TensorSpec& other) const;

  std::vector<Dimension> dimensions;
  /// The NumPy name of the element type.
  std::optional<std::string> dtype;
  std::optional<Framework> framework;
  std::optional<ValueRange> range;
};

/// The spec of a value that has any of the listed Python types.
struct TypeSpec {
  std::vector<std::string> names;
  /// The host language's representation of the types.
  std::shared_ptr<void> handle;

  bool operator==(const TypeSpec& other) const;
};

struct Spec;

struct SpecDict {
  struct Entry;

  [[nodiscard]] const Spec* find(std::string_view key) const;
  /// Adds `spec` under `key`. Two dicts under one key are merged, and any spec replaces an
  /// unconstrained one.
  void add(std::string key, Spec spec);
  /// Requires each dimension in `names`, which must exist, to have one size in all nested tensors.
  /// By default, applies to every free dimension.
  void tie(const std::optional<std::vector<std::string>>& names = {});
  /// Ignores the order of entries.
  bool operator==(const SpecDict& other) const;

  std::vector<Entry> entries;
  /// The dimension names that must have the same size in all nested tensors. Sorted.
  std::vector<std::string> tied_names;
};

/// The constraints on a value. The default spec accepts any value.
struct Spec {
  std::variant<std::monostate, TensorSpec, TypeSpec, SpecDict> kind;

  static Spec from_json(Json json);
  void write_json(JsonWriter& out) const;
  /// Returns a description such as "an array of int64 with shape (b, t)".
  [[nodiscard]] std::string describe() const;
  /// Returns the ways in which data that satisfies `offered` could violate this spec. With
  /// `exact_match`, a key of `offered` that this spec's dict lacks is also a mismatch.
  [[nodiscard]] std::vector<Mismatch> mismatches_with(const Spec& offered,
                                                      bool exact_match = false) const;
  bool operator==(const Spec&) const = default;
};

struct SpecDict::Entry {
  std::string key;
  Spec spec;
  /// The host language's representation of the key.
  std::shared_ptr<void> handle;
};

}  // namespace tokenmill
