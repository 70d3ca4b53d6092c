#include "tokenmill/loader/loader.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "data/batch.h"
#include "support/convert.h"
#include "support/warnings.h"

namespace tokenmill::bindings {
namespace {

// Releases the GIL to destroy the prefetcher, because the prefetcher's thread may be waiting to
// acquire the GIL in order to read a URL.
struct PrefetcherHandle {
  PrefetcherHandle(EpochView epoch_view, std::size_t first_step)
      : prefetcher(std::make_unique<Prefetcher>(std::move(epoch_view), first_step)) {}
  PrefetcherHandle(PrefetcherHandle&&) = delete;
  ~PrefetcherHandle() {
    const ScopedGilRelease released;
    prefetcher.reset();
  }
  std::unique_ptr<Prefetcher> prefetcher;
};

nb::list get_origins(const EpochView& view, std::size_t step) {
  return to_list(without_gil([&] { return view.get_origins(step); }), [](const auto& row) {
    return to_list(row, [](const SegmentOrigin& origin) {
      return nb::make_tuple(origin.source_name, origin.row_index, origin.id_range.begin,
                            origin.id_range.end, to_filesystem_str(origin.path),
                            origin.line_number);
    });
  });
}

}  // namespace

void init_loader(nb::module_& module) {
  nb::class_<Loader>(module, "Loader")
      .def(
          "__init__",
          [](Loader* self, std::vector<Dataset> datasets,
             const std::optional<std::vector<std::string>>& names, std::string_view options) {
            new (self) Loader(std::move(datasets),
                              LoaderOptions::from_json(JsonDocument(options, "Loader").get_root()),
                              names.value_or(std::vector<std::string>()));
          },
          nb::arg(), nb::arg().none(), nb::arg(), ReleaseGil())
      .def("warn_about_dropped_conversations",
           [](const Loader& self) { self.warn_about_dropped_conversations(issue_warning); })
      .def("get_spec_json", [](const Loader& self) { return to_json(self.get_converted_spec()); })
      .def(
          "open_epoch",
          [](const Loader& self, const std::optional<std::string>& state) {
            return self.steps(state
                                  ? self.restore_state(JsonDocument(*state, "the state").get_root())
                                  : LoaderState());
          },
          nb::arg().none(), ReleaseGil());

  nb::class_<EpochView>(module, "EpochView")
      .def("__len__", &EpochView::size)
      .def_prop_ro("epoch", &EpochView::get_epoch)
      .def_prop_ro("start_step", &EpochView::get_start_step)
      .def("build_batch",
           [](const EpochView& self, std::size_t step) {
             return to_dict(without_gil([&] { return self.batch(step); }));
           })
      .def("build_sample",
           [](const EpochView& self, std::uint64_t position) {
             return to_dict(without_gil([&] { return self.build_sample(position); }));
           })
      .def("get_sample_range",
           [](const EpochView& self, std::size_t step) {
             const IndexRange positions = self.get_sample_range(step);
             return std::pair(positions.begin, positions.end);
           })
      .def("get_origins", &get_origins)
      .def("save_state", &EpochView::save_state, ReleaseGil())
      .def("save_sample_state", &EpochView::save_sample_state, ReleaseGil())
      .def("open_epoch", &EpochView::open_epoch, ReleaseGil())
      .def(
          "rewind", [](const EpochView& self) { return self.open_epoch(self.get_epoch()); },
          ReleaseGil())
      .def(
          "get_report_json", [](const EpochView& self) { return to_json(self.report()); },
          ReleaseGil());

  nb::class_<PrefetcherHandle>(module, "Prefetcher")
      .def(nb::init<EpochView, std::size_t>())
      .def("next", [](PrefetcherHandle& self) {
        return to_dict(without_gil([&] { return self.prefetcher->next(); }));
      });
}

}  // namespace tokenmill::bindings
