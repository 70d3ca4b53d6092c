#pragma once

#include <string_view>

#include "support/bindings.h"
#include "tokenmill/pipeline/cluster.h"

namespace tokenmill::bindings {

/// `_core.RunOptions`: the options of a job, and the Python objects that its callbacks refer to.
class PythonRunOptions final : Cluster {
 public:
  /// `keywords` is a JSON object of options. `host` is a `tokenmill._adapters.sources.Host`.
  /// `progress` and `cluster` may be None.
  PythonRunOptions(std::string_view keywords, nb::object host, nb::handle locate_tokenizer,
                   nb::object progress, nb::object cluster);
  PythonRunOptions(PythonRunOptions&&) = delete;
  ~PythonRunOptions() override = default;

  RunOptions options;
  nb::object progress_callback;

 private:
  // Implements Cluster by calling the method `run` of the Python object `cluster_`.
  std::string run(const Work& work) override;

  nb::object host_;
  nb::object cluster_;
};

}  // namespace tokenmill::bindings
