#include "support/host_callbacks.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "support/convert.h"

namespace tokenmill::bindings {
namespace {

ArrowTableSlice open_table(nb::handle host, const TableRequest& request) {
  const nb::gil_scoped_acquire gil;
  // `opened` is a tuple of a stream, a row offset and a row count, as in ArrowTableSlice.
  const nb::object opened = host.attr("open_table")(to_filesystem_str(request.path),
                                                    request.format == InputFormat::kParquet,
                                                    request.columns, request.begin, request.end);
  const nb::object capsule = opened[0].attr("__arrow_c_stream__")();
  ArrowTableSlice table{make_arrow_struct<ArrowArrayStream>(), nb::cast<std::uint64_t>(opened[1]),
                        nb::cast<std::uint64_t>(opened[2])};
  *table.stream =
      std::exchange(get_capsule_value<ArrowArrayStream>(capsule, "arrow_array_stream"), {});
  return table;
}

std::size_t read_memory_input(nb::handle read, std::span<char> out) {
  const nb::gil_scoped_acquire gil;
  return to_string_view(nb::cast<nb::bytes>(read(out.size()))).copy(out.data(), out.size());
}

}  // namespace

std::string render_chats(nb::handle renderer, std::string_view source, std::string_view requests) {
  const nb::gil_scoped_acquire gil;
  const auto texts =
      nb::cast<nb::bytes>(renderer.attr("render_chats")(to_bytes(source), to_bytes(requests)));
  return std::string(to_string_view(texts));
}

HostCallbacks to_host_callbacks(nb::handle host) {
  HostCallbacks result{.open_table = std::bind_front(open_table, host)};
  result.render_chats = std::bind_front(render_chats, host);
  result.preload_table_reader = [host] {
    const nb::gil_scoped_acquire gil;
    host.attr("preload_pyarrow")();
  };
  for (const auto [path, read] : nb::cast<nb::dict>(host.attr("in_memory_readers")))
    result.memory_inputs[nb::cast<std::string>(path)] = std::bind_front(read_memory_input, read);
  return result;
}

}  // namespace tokenmill::bindings
