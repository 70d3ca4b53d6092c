#include "support/run_options.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "support/convert.h"
#include "support/host_callbacks.h"
#include "support/keywords.h"

namespace tokenmill::bindings {

PythonRunOptions::PythonRunOptions(std::string_view keywords, nb::object host,
                                   nb::handle locate_tokenizer, nb::object progress,
                                   nb::object cluster)
    : progress_callback(std::move(progress)), host_(std::move(host)), cluster_(std::move(cluster)) {
  parse_keywords(keywords, "the run options", [&](OptionReader& read) {
    read("threads", options.threads);
    read("overwrite", options.overwrite);
  });
  options.locate_tokenizer = nb::cast<decltype(options.locate_tokenizer)>(locate_tokenizer);
  options.host = to_host_callbacks(host_);
  if (!cluster_.is_none()) options.cluster = this;
}

std::string PythonRunOptions::run(const Work& work) {
  const nb::gil_scoped_acquire gil;
  const nb::list tasks =
      to_list(work.tasks, [](IndexRange task) { return nb::make_tuple(task.begin, task.end); });
  const auto merged_counts = nb::cast<nb::bytes>(cluster_.attr("run")(
      to_bytes(work.job_spec), tasks, work.returns_counts, work.report_progress));
  return std::string(to_string_view(merged_counts));
}

void init_run_options(nb::module_& module) {
  nb::class_<PythonRunOptions>(module, "RunOptions")
      .def(nb::init<std::string_view, nb::object, nb::handle, nb::object, nb::object>(),
           "keywords"_a, "host"_a, "locate_tokenizer"_a, "progress"_a.none(), "cluster"_a.none());
}

}  // namespace tokenmill::bindings
