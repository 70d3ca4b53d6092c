#include "jobs/train.h"

#include <algorithm>

#include "execution/fit.h"
#include "execution/job_warnings.h"
#include "execution/tokenizer_training_sink.h"

namespace tokenmill {
namespace {

class TrainingJob {
 public:
  TrainingJob(const Recipe& recipe, TokenizerTrainer& trainer, const RunOptions& options)
      : recipe_(validate_training_recipe(recipe)),
        job_(recipe_, options,
             std::make_unique<TokenizerTrainingSink>(recipe_.fields[0], trainer)) {}

  void check_can_write(const std::string& path) const {
    job_.check_can_write(path, job_.get_input_identities());
  }
  SkippedInput feed_trainer() {
    const Counts dropped = run_fit_pass(job_, std::array{job_.fields[0]->get_fit_pass()});
    warn_about_invalid_rows(dropped, job_.options.warn);
    return {dropped, job_.inputs.skipped_files};
  }

 private:
  static Recipe validate_training_recipe(Recipe recipe) {
    if (recipe.fields.size() != 1 || !recipe.has_field_with(&FieldTraits::reads_documents))
      recipe.fail("fields", "a tokenizer is trained on one field, of type text");
    // Recipe::validate requires a non-empty tokenizer name. This placeholder is never loaded.
    if (std::string* tokenizer = recipe.fields[0].find_tokenizer())
      *tokenizer = "the one in training";
    return recipe;
  }

  Recipe recipe_;
  Job job_;
};

}  // namespace

SkippedInput add_training_text(const Recipe& recipe, TokenizerTrainer& trainer,
                               const RunOptions& options) {
  return TrainingJob(recipe, trainer, options).feed_trainer();
}

TrainedFile train_tokenizer(const Recipe& recipe, const TokenizerTemplate& tokenizer_template,
                            const RunOptions& options) {
  TokenizerTrainer trainer = tokenizer_template.create_trainer();
  TrainingJob job(recipe, trainer, options);
  std::string path = recipe.output.path;
  if (path.empty()) recipe.fail("output.path", "name a file for the tokenizer");
  const auto status = options.storage->get_status(path);
  if (path.ends_with('/') || (status && status->kind == FileStatus::Kind::kDirectory))
    path = join_path(path, "tokenizer.json");
  job.check_can_write(path);
  // Detect an unwritable path now, since training can take hours.
  options.storage->create(path).reset();

  SkippedInput skipped_input = job.feed_trainer();
  const TrainingResult result = trainer.finish(options.threads, options.progress);
  const Definition definition = tokenizer_template.build_definition(result);
  options.storage->write(path, to_json(definition, /*pretty=*/true));
  return {path, definition.model->get_vocabulary().size(), result.report, std::move(skipped_input)};
}

void TrainedFile::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("path", path);
    out.member("vocab_size", vocab_size);
    out.member("text", report);
    out.member("dropped", skipped_input.dropped);
    out.member("passed_over", skipped_input.skipped_files);
  });
}

}  // namespace tokenmill
