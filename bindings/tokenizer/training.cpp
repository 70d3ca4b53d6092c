#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "base/parallel.h"
#include "base/scope_exit.h"
#include "jobs/train.h"
#include "support/convert.h"
#include "support/progress.h"

namespace tokenmill::bindings {
namespace {

// The next few megabytes from an iterator of texts or of batches. Keeps the texts alive.
struct TextChunk {
  // Reads items until their total size, with a fixed overhead for each, reaches `target_size`.
  // Returns false if `iterator` is exhausted.
  bool fill(nb::handle iterator, std::size_t target_size) {
    constexpr std::size_t kItemOverheadBytes = 64;
    while (size + (kItemOverheadBytes * (texts.size() + batches.size())) < target_size) {
      nb::object item = nb::steal(PyIter_Next(iterator.ptr()));
      if (!item.is_valid() && PyErr_Occurred() != nullptr) throw nb::python_error();
      if (!item.is_valid()) return false;
      const std::size_t first_view_index = views.size();
      if (nb::isinstance<nb::str>(item) || nb::isinstance<nb::bytes>(item)) {
        views.push_back(to_text_view(texts.emplace_back(std::move(item))));
      } else {
        views.append_range(batches.emplace_back(item).views());
      }
      for (const TextView& view : std::span(views).subspan(first_view_index))
        size += view.unit_count;
    }
    return true;
  }

  std::vector<nb::object> texts;
  std::deque<TextBatchView> batches;
  std::vector<TextView> views;
  // The total number of code units in `views`.
  std::size_t size = 0;
};

// A Python iterator may be usable only on the thread that created it. The calling thread therefore
// reads the next chunk while other threads count the words of the current chunk.
void add_texts(TokenizerTrainer& trainer, nb::handle iterable, std::size_t thread_count,
               nb::handle progress_callback) {
  const nb::iterator iterator = nb::iter(iterable);
  // 2 MiB for each thread, for at most 64 threads.
  const std::size_t target_size = std::min<std::size_t>(resolve_thread_count(thread_count), 64)
                                  << 21;
  auto next_chunk = std::make_unique<TextChunk>();
  bool has_more = next_chunk->fill(iterator, target_size);
  for (std::size_t text_count = 0, total_size = 0; next_chunk;) {
    const std::unique_ptr<TextChunk> current_chunk = std::exchange(next_chunk, nullptr);
    auto counting = std::async(
        std::launch::async, [&] { trainer.add_in_parallel(current_chunk->views, thread_count); });
    // A custom Python component needs the GIL, so every exit path releases the GIL while it waits
    // for `counting`.
    const ScopeExit wait_for_counting([&] {
      const ScopedGilRelease released;
      if (counting.valid()) counting.wait();
    });
    if (has_more)
      has_more = (next_chunk = std::make_unique<TextChunk>())->fill(iterator, target_size);
    without_gil([&] { counting.get(); });
    check_signals();
    if (next_chunk)
      progress_callback(text_count += current_chunk->views.size(),
                        total_size += current_chunk->size);
  }
}

void add_lines(TokenizerTrainer& trainer, Recipe recipe, std::size_t thread_count,
               nb::handle progress_callback) {
  for (SourceOptions& source : recipe.sources) source.read.keep_newlines = true;
  run_with_progress(RunOptions{thread_count}, progress_callback, [&](const RunOptions& options) {
    add_training_text(recipe, trainer, options);
  });
}

std::pair<Tokenizer, std::string> finish_training(TokenizerTrainer& trainer,
                                                  std::size_t thread_count,
                                                  nb::handle progress_callback) {
  TrainingResult result = run_with_progress(
      RunOptions{thread_count}, progress_callback,
      [&](const RunOptions& options) { return trainer.finish(thread_count, options.progress); });
  return {Tokenizer(std::move(result.definition)), to_json(result.report)};
}

void bind_tokenizer_template(nb::module_& module) {
  nb::class_<TokenizerTemplate>(module, "TokenizerTemplate")
      .def("__init__",
           [](TokenizerTemplate* self, std::string_view type,
              const std::vector<std::string>& special_tokens) {
             new (self) TokenizerTemplate(
                 static_cast<ModelType>(find_choice_index("model", type, kModelTypes)),
                 special_tokens);
           })
      .def_static(
          "from_tokenizer",
          [](const Tokenizer& tokenizer) { return TokenizerTemplate(tokenizer.get_definition()); })
      .def_prop_ro("type",
                   [](const TokenizerTemplate& self) {
                     return kModelTypes[static_cast<std::size_t>(self.trainer_options.type)];
                   })
      .def("add_special_token", &TokenizerTemplate::add_special_token)
      .def("configure", [](TokenizerTemplate& self, std::string_view json) {
        const std::string required_alphabet =
            std::exchange(self.trainer_options.initial_alphabet, {});
        self.trainer_options.read_json(JsonDocument(json, "train").get_root());
        self.trainer_options.initial_alphabet += required_alphabet;
      });
  module.def("train_tokenizer",
             [](const Recipe& recipe, const TokenizerTemplate& tokenizer_template,
                const PythonRunOptions& run) {
               return to_filesystem_str(run_with_progress(run, [&](const RunOptions& options) {
                 return to_json(train_tokenizer(recipe, tokenizer_template, options));
               }));
             });
}

}  // namespace

void init_training(nb::module_& module) {
  nb::class_<TokenizerTrainer>(module, "TokenizerTrainer")
      .def("__init__",
           [](TokenizerTrainer* self, const Tokenizer& tokenizer, std::string_view json) {
             TrainerOptions trainer_options;
             trainer_options.read_json(JsonDocument(json, "trainer").get_root());
             new (self) TokenizerTrainer(tokenizer.get_definition(), std::move(trainer_options));
           })
      .def("add_texts", add_texts)
      .def("add_lines", add_lines)
      .def("finish", finish_training);
  bind_tokenizer_template(module);
}

}  // namespace tokenmill::bindings
