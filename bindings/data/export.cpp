#include "tokenmill/dataset/export.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "data/table_convert.h"
#include "support/keywords.h"
#include "support/progress.h"
#include "tokenmill/dataset/arrow_stream.h"
#include "tokenmill/loader/packed_export.h"

namespace tokenmill::bindings {
namespace {

nb::list run_export(const Dataset& dataset, const std::filesystem::path& path,
                    std::string_view keywords, nb::handle extra_columns, nb::handle write) {
  ExportOptions options{.path = path, .standard_output = make_write_callback(write)};
  parse_keywords(keywords, "export", [&](OptionReader& read) {
    std::string format;
    read("format", format);
    options.format = parse_export_format(format);
    read("field", options.field);
    read("separator", options.separator);
    read("tokens_per_file", options.tokens_per_file);
    read("overwrite", options.overwrite);
    read("threads", options.thread_count);
    options.table = read_table_write_options(read);
  });
  ColumnConverter converter;
  options.extra_columns = converter.to_extra_columns(extra_columns);
  const ExportResult result = run_with_progress({}, nb::none(), [&](const RunOptions& run_options) {
    options.warn = run_options.warn;
    return export_dataset(dataset, options);
  });
  return to_list(result.files, to_filesystem_str);
}

template <class Struct>
std::shared_ptr<Struct> take_arrow_struct(nb::handle capsule, const char* capsule_name) {
  auto result = make_arrow_struct<Struct>();
  *result = std::exchange(get_capsule_value<Struct>(capsule, capsule_name), {});
  return result;
}

ExternalArrowArray import_arrow_array(nb::handle array) {
  const nb::object capsules = array.attr("__arrow_c_array__")();
  return {.schema = take_arrow_struct<ArrowSchema>(capsules[0], "arrow_schema"),
          .array = take_arrow_struct<ArrowArray>(capsules[1], "arrow_array")};
}

// `extra_groups` maps the name of each column group to a dict from column name to Arrow array.
ArrowExport create_row_export(const Dataset& dataset, std::string_view keywords,
                              const nb::dict& extra_groups) {
  ArrowExportOptions options;
  parse_keywords(keywords, "export", [&](OptionReader& read) {
    read("field", options.field);
    read("columns", options.columns);
    options.limit = read_row_limit(read);
  });
  for (const auto [group_name, arrays] : extra_groups) {
    auto& group = options.extra_groups.emplace_back(nb::cast<std::string>(group_name));
    for (const auto [name, array] : nb::cast<nb::dict>(arrays))
      group.columns.emplace_back(nb::cast<std::string>(name), import_arrow_array(array));
  }
  return run_with_progress([&] { return ArrowExport(dataset, options); });
}

ArrowExport create_sample_export(const Dataset& dataset, std::string_view keywords) {
  PackedExportOptions options;
  parse_keywords(keywords, "Loader", [&](OptionReader& read) {
    read("length", options.length);
    read("field", options.field);
  });
  return run_with_progress({}, nb::none(), [&](const RunOptions& run_options) {
    options.warn = run_options.warn;
    return create_packed_export(dataset, options);
  });
}

// Implements Arrow's PyCapsule interface, in which a producer may ignore `requested_schema`.
nb::capsule open_arrow_stream(const ArrowExport& self, nb::handle /*requested_schema*/) {
  auto stream = std::make_unique<ArrowArrayStream>();
  self.open_stream(*stream);
  return {stream.release(), "arrow_array_stream", [](void* pointer) noexcept {
            const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(pointer));
            if (owned->release != nullptr) owned->release(owned.get());
          }};
}

}  // namespace

void init_export(nb::module_& module) {
  module.attr("EXPORT_FORMATS") = to_list(list_export_format_names(), to_str);
  module.def("export_dataset", run_export);
  module.def("prepare_export_target",
             [](const Dataset& dataset, const std::filesystem::path& path, bool overwrite) {
               prepare_export_target(dataset, path, overwrite);
             });
  module.def("warn_about_omitted_validation",
             [](const Dataset& dataset) { warn_about_omitted_validation(dataset, issue_warning); });
  nb::class_<ArrowExport>(module, "ArrowExport")
      .def_static("from_rows", create_row_export)
      .def_static("from_packed_samples", create_sample_export)
      .def("rethrow_error", &ArrowExport::rethrow_error)
      .def("__arrow_c_stream__", open_arrow_stream, "requested_schema"_a = nb::none());
}

}  // namespace tokenmill::bindings
