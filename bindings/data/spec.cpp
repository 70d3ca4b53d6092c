#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "data/spec_access.h"
#include "support/convert.h"

namespace tokenmill::bindings {
namespace {

using SpecBinding = nb::class_<Spec>;

Spec attach_python_handles(Spec spec) {
  PythonAccess::attach_handles(spec);
  return spec;
}

const TensorSpec& get_tensor_spec(const Spec& spec) { return std::get<TensorSpec>(spec.kind); }

Spec make_tensor_spec(std::string_view shape, std::optional<std::string> dtype,
                      std::optional<std::string_view> framework,
                      const std::map<std::string, std::optional<std::int64_t>>& sizes) {
  TensorSpec tensor(shape, std::move(dtype), sizes);
  if (!framework) return {std::move(tensor)};
  const auto* match = std::ranges::find(kFrameworkNames, *framework);
  if (match == kFrameworkNames.end())
    throw_invalid_spec("the framework np, torch, tf2 or jax", quote(*framework));
  tensor.framework = static_cast<Framework>(match - kFrameworkNames.begin());
  return {std::move(tensor)};
}

// `tie` lists the names of the dimensions that must have the same size in all entries. None selects
// every dimension name that has no fixed size.
Spec make_dict_spec(const std::vector<std::pair<std::string, Spec>>& entries,
                    const std::optional<std::vector<std::string>>& tie) {
  SpecDict dict;
  for (const auto& [key, spec] : entries) dict.add(key, spec);
  dict.tie(tie);
  return attach_python_handles({std::move(dict)});
}

Spec infer_from_batches(nb::tuple batches) {
  PythonAccess access;
  Spec spec = infer_spec(access, batches[0]);
  for (const nb::handle batch : batches)
    spec = generalize_specs(spec, infer_spec(access, nb::borrow(batch)));
  return attach_python_handles(std::move(spec));
}

void bind_factories(SpecBinding& type) {
  type.def(nb::init<>())
      .def_static("from_tensor", make_tensor_spec, "shape"_a, "dtype"_a.none(),
                  "framework"_a.none(), "sizes"_a)
      .def_static("from_types",
                  [](nb::tuple types) { return Spec{PythonAccess::make_type_spec(types)}; })
      .def_static("from_dict", make_dict_spec, "entries"_a, "tie"_a.none())
      .def_static("from_json",
                  [](std::string_view json) {
                    return attach_python_handles(
                        Spec::from_json(JsonDocument(json, "the spec").get_root()));
                  })
      .def_static("infer", infer_from_batches)
      .def("rdrop",
           [](const Spec& self, std::int64_t dimension_count) {
             return Spec{get_tensor_spec(self).rdrop(dimension_count)};
           })
      .def("append",
           [](const Spec& self, const Spec& other) {
             return Spec{get_tensor_spec(self).append(get_tensor_spec(other))};
           })
      .def(
          "within",
          [](const Spec& self, double low, double high, std::optional<double> ignore) {
            return Spec{get_tensor_spec(self).within({low, high, ignore})};
          },
          "low"_a, "high"_a, "ignore"_a.none());
}

// Returns a dict's entries, a tuple of types, a tensor's dimensions, or None.
nb::object get_contents(const Spec& self) {
  if (const auto* type = std::get_if<TypeSpec>(&self.kind))
    return nb::borrow(static_cast<PyObject*>(type->handle.get()));
  if (const auto* tensor = std::get_if<TensorSpec>(&self.kind))
    return to_list(tensor->dimensions, [](const auto& dimension) {
      return nb::make_tuple(dimension.name, dimension.size);
    });
  const auto* dict = std::get_if<SpecDict>(&self.kind);
  if (dict == nullptr) return nb::none();
  nb::dict entries;
  for (const auto& entry : dict->entries)
    entries[to_str(entry.key)] = nb::cast(entry.spec, nb::rv_policy::copy);
  return entries;
}

}  // namespace

void init_spec(nb::module_& module) {
  SpecBinding type(module, "Spec");
  bind_factories(type);
  type.def("get_contents", get_contents)
      .def("to_json", [](const Spec& self) { return to_json(self); })
      .def("equals", [](const Spec& self, const Spec& other) { return self == other; })
      .def(
          "validate",
          [](const Spec& self, nb::object data, bool exact_match) {
            auto mismatches =
                find_mismatches<PythonAccess>(self, data, exact_match, /*max_mismatch_count=*/1);
            if (!mismatches.empty()) throw SpecError(std::move(mismatches[0]));
          },
          "data"_a.none(), "exact_match"_a = false)
      .def(
          "mismatches",
          [](const Spec& self, nb::object data, bool exact_match) {
            return to_list(find_mismatches<PythonAccess>(self, data, exact_match), to_spec_error);
          },
          "data"_a.none(), "exact_match"_a)
      .def("mismatches_with", [](const Spec& self, const Spec& offered, bool exact_match) {
        return to_list(self.mismatches_with(offered, exact_match), to_spec_error);
      });
}

}  // namespace tokenmill::bindings
