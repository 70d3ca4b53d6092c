#include "tokenmill/dataset/dataset.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "data/table_convert.h"
#include "jobs/source_rows.h"
#include "support/host_callbacks.h"
#include "support/progress.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/checks.h"
#include "tokenmill/dataset/summary.h"

namespace tokenmill::bindings {
namespace {

// Returns a read-only view that keeps `owner` alive. A row from the block cache, which has its own
// `row.owner`, is copied, so that the view does not keep a whole cache block in memory.
nb::object to_array_view(const ArraySpec& spec, const ArrayRow& row, nb::handle owner) {
  if (row.owner) {
    Buffer<char> copy;
    copy.append(row.get_bytes());
    const nb::object bytes = to_numpy<char>(std::move(copy));
    return to_array_view(spec, {nb::cast<nb::ndarray<>>(bytes).data(), row.size, row.dtype}, bytes);
  }
  const std::array shape{row.size / std::max<std::size_t>(spec.width, 1), spec.width};
  return nb::ndarray<nb::numpy, nb::ro>(row.data, spec.width > 0 ? 2 : 1, shape.data(), owner,
                                        nullptr, to_numpy_dtype(row.dtype, spec.logical_type))
      .cast();
}

nb::object to_python_value(const ArraySpec& spec, const ArrayRow& row, nb::handle owner) {
  if (spec.logical_type == LogicalType::kText || spec.logical_type == LogicalType::kJson)
    return decode_text_value(row.get_bytes(), spec.logical_type);
  if (!spec.is_scalar || row.size != 1) return to_array_view(spec, row, owner);
  return row.visit_elements([&](auto elements) {
    return spec.logical_type == LogicalType::kBools ? nb::cast(elements[0] != 0)
                                                    : nb::cast(elements[0]);
  });
}

nb::dict get_row(nb::pointer_and_handle<Dataset> self, std::size_t row_index) {
  const Dataset& dataset = *self.p;
  nb::dict values;
  for (const StoredField& field : dataset.get_fields()) {
    const auto get_value = [&](std::size_t array_index) {
      return to_python_value(dataset.get_arrays()[array_index],
                             dataset.get_row(array_index, row_index), self.h);
    };
    if (!field.has_components()) {
      values[to_str(field.name)] =
          dataset.is_null(field, row_index) ? nb::none() : get_value(field.first_array_index);
      continue;
    }
    nb::dict components;
    for (std::size_t array_index = field.first_array_index; array_index < field.end_array_index;
         ++array_index)
      components[to_str(field.get_component_name(array_index))] = get_value(array_index);
    values[to_str(field.name)] = components;
  }
  return values;
}

nb::object describe_value(const Dataset& self, std::string_view field_name, std::size_t row_index) {
  JsonWriter out;
  without_gil([&] { self.open_reader(self.get_field(field_name))->write_row(row_index, out); });
  return decode_text_value(out.take(), LogicalType::kJson);
}

// Returns the name of each field whose FieldReader returns true from `has_capability`.
template <bool (FieldReader::*has_capability)() const>
std::vector<std::string> list_fields_with(const Dataset& self) {
  std::vector<std::string> names;
  for (const StoredField& field : self.get_fields()) {
    if (std::invoke(has_capability, self.open_reader(field))) names.push_back(field.name);
  }
  return names;
}

std::vector<std::string> get_source_texts(const Dataset& self, const std::string& field,
                                          const std::vector<std::size_t>& row_indices,
                                          nb::handle host) {
  const HostCallbacks callbacks = to_host_callbacks(host);
  return run_with_progress([&] { return read_source_texts(self, field, row_indices, callbacks); });
}

}  // namespace

void init_dataset(nb::module_& module) {
  nb::class_<Dataset>(module, "Dataset")
      .def(nb::init<std::filesystem::path>(), ReleaseGil())
      .def("__len__", &Dataset::size)
      .def("get_row", get_row)
      .def("get_origin",
           [](const Dataset& self, std::size_t row_index) {
             const Origin origin = self.origin(row_index);
             return nb::make_tuple(origin.input_index, origin.offset.line_count + 1);
           })
      .def("summarize",
           [](const Dataset& self) {
             return to_list(summarize_dataset(self), [](const SummaryLine& line) {
               return nb::make_tuple(line.label, line.text);
             });
           })
      .def("compute_statistics", &compute_statistics, ReleaseGil())
      .def("describe_value", describe_value)
      .def("list_tokenized_text_fields", list_fields_with<&FieldReader::is_tokenized_text>)
      .def("list_vocabulary_fields", list_fields_with<&FieldReader::has_vocabularies>)
      .def("get_spec_json", [](const Dataset& self) { return to_json(self.get_spec()); })
      .def("get_manifest_json",
           [](const Dataset& self) {
             return self.get_manifest().document.value().get_root().dump();
           })
      .def("load_tokenizer", &Dataset::load_tokenizer)
      .def("verify",
           [](const Dataset& self, std::size_t thread_count) {
             return to_list(run_with_progress([&] { return verify_dataset(self, thread_count); }),
                            to_filesystem_str);
           })
      .def("verify_checksums",
           [](const Dataset& self, std::size_t row_count) {
             run_with_progress([&] { verify_checksums(self, row_count); });
           })
      .def(
          "verify_before_reading",
          [](const Dataset& self, std::optional<bool> verify, std::uint64_t max_auto_verify_bytes) {
            run_with_progress([&] { verify_before_reading(self, verify, max_auto_verify_bytes); });
          },
          "verify"_a.none(), "max_auto_verify_bytes"_a = kMaxAutoVerifyBytes)
      .def("check_not_replaced", &Dataset::check_not_replaced, ReleaseGil())
      .def("read_source_texts", get_source_texts);
}

}  // namespace tokenmill::bindings
