#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "data/table_convert.h"
#include "jobs/stream_commands.h"
#include "support/keywords.h"
#include "support/progress.h"
#include "tokenmill/pipeline/prepare.h"
#include "tokenmill/pipeline/read_table.h"
#include "translation/count_vocab.h"

namespace tokenmill::bindings {
namespace {

using tabular::ReadTableOptions;
using translation::count_vocab;

nb::dict counts_to_dict(const Counts& counts) {
  nb::dict result;
  for (const auto& [name, count] : counts) result[name.c_str()] = count;
  return result;
}

nb::tuple run_prepare_part(const Recipe& recipe, const PythonRunOptions& run_options,
                           std::size_t part_index, std::size_t part_count) {
  const auto [shard_range, shard_count] =
      run_with_progress(run_options, [&](const RunOptions& options) {
        return prepare_part(recipe, part_index, part_count, options);
      });
  return nb::make_tuple(shard_range.begin, shard_range.end, shard_count);
}

std::string run_count_vocab(const Recipe& recipe, const PythonRunOptions& run_options,
                            const std::optional<std::filesystem::path>& samples_path) {
  return run_with_progress(run_options, [&](const RunOptions& options) {
    return to_json(count_vocab(recipe, options, samples_path));
  });
}

void bind_worker(nb::module_& module) {
  nb::class_<Worker>(module, "Worker")
      .def(
          "__init__",
          [](Worker* self, const nb::bytes& job_spec, const PythonRunOptions& run_options) {
            const ScopedGilRelease released;
            new (self) Worker(to_string_view(job_spec), run_options.options);
          },
          nb::keep_alive<1, 3>())
      .def("run",
           [](Worker& self, std::size_t begin, std::size_t end, nb::handle progress_callback) {
             return to_bytes(run_with_progress(
                 {}, progress_callback, [&](const RunOptions&) { return self.run({begin, end}); }));
           });
  module.def("merge_partial_counts", [](const std::vector<nb::bytes>& partial_counts) {
    std::vector<std::string_view> views(partial_counts.size());
    std::ranges::transform(partial_counts, views.begin(), to_string_view);
    return to_bytes(without_gil([&] { return merge_partial_counts(views); }));
  });
}

nb::dict run_dry_run(const Recipe& recipe, const PythonRunOptions& run_options) {
  const DryRunReport report = run_with_progress(
      run_options, [&](const RunOptions& options) { return try_recipe(recipe, options); });
  nb::dict result = counts_to_dict({{{"files", report.file_count},
                                     {"bytes", report.input_bytes},
                                     {"shards", report.max_shard_count},
                                     {"kept", report.kept_count}}});
  result["dropped"] = counts_to_dict(report.dropped);
  result["first_reject"] = to_filesystem_str(report.first_reject.value_or(""));
  return result;
}

void run_print_ids(const Recipe& recipe, const PythonRunOptions& run_options, nb::handle write) {
  run_with_progress(run_options, [&](const RunOptions& options) {
    print_ids(recipe, options, make_write_callback(write));
  });
}

nb::list run_count_tokens(const Recipe& recipe, const PythonRunOptions& run_options) {
  const auto files = run_with_progress(
      run_options, [&](const RunOptions& options) { return count_tokens(recipe, options); });
  return to_list(files, [](const FileCounts& file) {
    return nb::make_tuple(to_filesystem_str(file.path), to_list(file.fields, counts_to_dict));
  });
}

}  // namespace

void init_pipeline(nb::module_& module) {
  bind_worker(module);
  module.def("prepare", [](const Recipe& recipe, const PythonRunOptions& run_options) {
    run_with_progress(run_options, [&](const RunOptions& options) { prepare(recipe, options); });
  });
  module.def("finish_parts", [](const Recipe& recipe, const PythonRunOptions& run_options) {
    run_with_progress(run_options,
                      [&](const RunOptions& options) { finish_parts(recipe, options); });
  });
  module.def("prepare_part", run_prepare_part);
  module.def("count_vocab", run_count_vocab, "recipe"_a, "run"_a, "samples"_a.none());
  module.def("read_table", [](const std::filesystem::path& path, std::string_view json,
                              std::string_view run_keywords) {
    RunOptions run_options;
    parse_keywords(run_keywords, "read_table",
                   [&](OptionReader& read) { read("threads", run_options.threads); });
    const auto options = ReadTableOptions::from_json(JsonDocument(json, "read_table").get_root());
    return to_table_dict(
        run_with_progress(run_options, nb::none(), [&](const RunOptions& options_with_progress) {
          return read_table(path, options, options_with_progress);
        }));
  });
  module.def("try_recipe", run_dry_run);
  module.def("print_ids", run_print_ids);
  module.def("count_tokens", run_count_tokens);
  module.def("print_text", [](const Tokenizer& tokenizer, const std::vector<std::string>& paths,
                              bool skip_special_tokens, nb::handle write) {
    const auto out = make_write_callback(write);
    const ScopedGilRelease released;
    print_text(tokenizer, paths, skip_special_tokens, out);
  });
}

}  // namespace tokenmill::bindings
