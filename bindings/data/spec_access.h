#pragma once

#include <vector>

#include "support/convert.h"
#include "tokenmill/spec/check.h"

namespace tokenmill::bindings {

/// Inspects the metadata of Python values for the spec checker, without importing any framework.
/// This is the `Access` class that tokenmill/spec/check.h describes.
class PythonAccess {
 public:
  using Value = nb::object;

  static bool is_map(nb::handle value) {
    return PyDict_CheckExact(value.ptr()) || is_mapping(value);
  }
  static std::optional<Value> find(nb::handle map, const SpecDict::Entry& entry);
  static void for_each(nb::handle map, const auto& visit) {
    for (const nb::handle item : nb::list(map.attr("items")())) {
      const nb::object key = item[0];
      visit(
          std::string((nb::isinstance<nb::str>(key) ? nb::str(key) : nb::str("<{!r}>").format(key))
                          .c_str()),
          item[1]);
    }
  }
  std::optional<TensorInfo> get_tensor_info(nb::handle value);
  static std::optional<std::string> find_outlier(nb::handle value, const ValueRange& range);
  static bool is_instance(nb::handle value, const TypeSpec& type);
  static std::string describe(nb::handle value);
  static TypeSpec get_type_spec(nb::handle value) {
    return make_type_spec(nb::make_tuple(value.type()));
  }

  static TypeSpec make_type_spec(nb::tuple types);
  /// Attaches to each key and type of `spec` the Python handle that the functions above require.
  static void attach_handles(Spec& spec);

 private:
  // Storage that the result of `get_tensor_info` may view, until the next call.
  std::vector<std::int64_t> shape_;
  std::string dtype_;
};

}  // namespace tokenmill::bindings
