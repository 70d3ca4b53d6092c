#include "translation/count_vocab.h"

#include <algorithm>
#include <set>

#include "base/parallel.h"
#include "execution/fit.h"
#include "execution/job_warnings.h"
#include "translation/field/word_counting_pass.h"

namespace tokenmill::translation {
namespace {

constexpr std::int64_t kDefaultSampleSize = 5000;

// Returns the vocabulary paths of the source, the target unless it is shared, and each feature.
std::vector<std::string> get_vocab_paths(const WordsFieldOptions& field_options) {
  const auto get_required_path = [](const char* option, const std::optional<std::string>& path) {
    if (!path) throw OptionError(option, std::string(option) + " must name the file to write");
    return *path;
  };
  std::vector paths{get_required_path("src_vocab", field_options.vocabs.src.vocab)};
  if (const auto& target_path = field_options.vocabs.tgt.vocab;
      field_options.settings.share_vocab && field_options.settings.profile == Profile::kV2 &&
      target_path && to_absolute_path(*target_path) != to_absolute_path(paths[0]))
    throw OptionError(
        "tgt_vocab", "under share_vocab both sides are counted into src_vocab; remove `tgt_vocab`");
  if (!field_options.settings.share_vocab)
    paths.push_back(get_required_path("tgt_vocab", field_options.vocabs.tgt.vocab));
  for (const auto& feature : field_options.vocabs.get_features())
    paths.push_back(get_required_path("src_feats_vocab", feature.vocab));
  return paths;
}

// Returns `recipe` with its vocabulary paths cleared, so that its words field counts words instead
// of loading vocabularies. Also applies the default `n_sample`.
Recipe remove_vocab_paths(Recipe recipe) {
  for (FieldOptions& field : recipe.fields) {
    auto* words = field.find<WordsFieldOptions>();
    if (words == nullptr) continue;
    VocabOptions& vocabs = words->vocabs;
    for (const auto& feature : std::exchange(vocabs.src_feats_vocab, {}))
      vocabs.src_feats.push_back(feature.first);
    vocabs.src.vocab = vocabs.tgt.vocab = words->vocab_from = std::nullopt;
    words->n_sample = words->n_sample.value_or(kDefaultSampleSize);
  }
  return recipe;
}

void check_output_paths(const Job& job, const std::vector<std::string>& paths) {
  std::set<std::string> inputs = job.get_input_identities();
  for (const auto& side : find_words_field(job.recipe.fields)->transform_options.sides) {
    for (const auto& path : {side.subword_model, side.subword_vocab}) {
      if (const auto status = path ? job.storage.get_status(*path) : std::nullopt)
        inputs.insert(status->identity);
    }
  }
  std::set<std::string> output_paths;
  for (const std::string& path : paths) {
    if (!output_paths.insert(to_absolute_path(path)).second)
      throw UsageError(
          path +
          ": two outputs would be written to this file; choose another path, or set `share_vocab`");
    job.check_can_write(path, inputs);
  }
}

// Writes the counted examples, to one file for each side of each training source.
class SampleFiles {
 public:
  SampleFiles(const Job& job, const std::string& directory, std::vector<std::string> paths)
      : files_(2 * job.recipe.sources.size()) {
    for (std::size_t file_index = 0; file_index < files_.size(); ++file_index) {
      const std::string& source = job.recipe.sources[file_index / 2].name;
      if (!is_safe_file_name(source))
        throw UsageError("a sample file cannot be named for the source " + quote(source));
      if (job.is_validation_source(file_index / 2) ||
          (file_index % 2 == 1 && find_words_field(job.recipe.fields)->settings.is_lm()))
        continue;
      paths.push_back(join_path(directory, source + (file_index % 2 == 0 ? ".src" : ".tgt")));
      check_output_paths(job, paths);
      files_[file_index] = job.storage.create(paths.back());
    }
  }

  void add(std::size_t source_index, Example& example) {
    for (std::size_t side = 0; side < example.get_sides().size(); ++side) {
      std::string line;
      join_words(example.words[side], line);
      files_[(2 * source_index) + side]->append(line + "\n");
    }
  }

  std::vector<std::unique_ptr<OutputFile>> release_files() {
    std::erase(files_, nullptr);
    return std::move(files_);
  }

 private:
  // Indexed by 2 * source_index + side. Null for a side that is not written.
  std::vector<std::unique_ptr<OutputFile>> files_;
};

}  // namespace

VocabReport count_vocab(const Recipe& recipe, const RunOptions& options,
                        const std::optional<std::string>& sample_directory) {
  const WordsFieldOptions* words = find_words_field(recipe.fields);
  if (words == nullptr) recipe.fail("fields", "the recipe has no field of type words to count");
  const auto paths = add_error_location(recipe, "fields." + words->name + ".",
                                        [&] { return get_vocab_paths(*words); });
  const Recipe counting_recipe = remove_vocab_paths(recipe);
  const Job job(counting_recipe, options);
  check_output_paths(job, paths);

  std::vector<FitPass*> fit_passes;
  fit_passes.reserve(job.fields.size());
  for (const auto& field : job.fields)
    fit_passes.push_back(field->get_name() == words->name ? field->get_fit_pass() : nullptr);
  auto& counting_pass =
      dynamic_cast<WordCountingPass&>(**std::ranges::find_if(fit_passes, std::identity()));
  std::optional<SampleFiles> sample_files;
  if (sample_directory)
    counting_pass.on_example =
        std::bind_front(&SampleFiles::add, &sample_files.emplace(job, *sample_directory, paths));
  // Create the files first, so that an unwritable path fails before any time is spent counting.
  std::vector<std::unique_ptr<OutputFile>> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back(job.storage.create(path));
  warn_about_invalid_rows(run_fit_pass(job, fit_passes), options.warn);

  VocabReport report;
  for (std::size_t source_index = 0; source_index < recipe.sources.size(); ++source_index) {
    if (job.is_validation_source(source_index)) continue;
    if (counting_pass.get_example_count(source_index) == 0)
      job.throw_empty_source_error(source_index);
    report.sources.push_back({recipe.sources[source_index].name,
                              counting_pass.get_example_count(source_index),
                              counting_pass.has_enough_rows(source_index)});
  }
  const CorpusCounts counts = counting_pass.finish(resolve_thread_count(options.threads));
  std::vector counts_by_file{&counts.src};
  if (!words->settings.share_vocab) counts_by_file.push_back(&counts.tgt);
  for (const TokenCounts& labels : counts.features) counts_by_file.push_back(&labels);
  report.files.resize(counts_by_file.size());
  constexpr std::size_t kEstimatedBytesPerEntry = 64;
  parallel_for(
      counts_by_file.size(), options.threads,
      [&](std::size_t file_index) {
        return counts_by_file[file_index]->entries.size() * kEstimatedBytesPerEntry;
      },
      [&](std::size_t file_index) {
        files[file_index]->append(counts_by_file[file_index]->to_text());
        report.files[file_index] = {paths[file_index], counts_by_file[file_index]->entries.size()};
        for (const auto& entry : counts_by_file[file_index]->entries)
          report.files[file_index].occurrence_count += entry.count;
      });
  if (sample_files) std::ranges::move(sample_files->release_files(), std::back_inserter(files));
  for (const auto& file : files) file->flush();
  for (const auto& file : files) file->commit();
  return report;
}

void VocabReport::write_json(JsonWriter& out) const {
  out.object([&] {
    out.key("files").array([&] {
      for (const File& file : files) {
        out.object([&] {
          out.member("path", file.path);
          out.member("tokens", file.token_count);
          out.member("occurrences", file.occurrence_count);
        });
      }
    });
    out.key("sources").array([&] {
      for (const Source& source : sources) {
        out.object([&] {
          out.member("name", source.name);
          out.member("examples", source.example_count);
          out.member("is_sampled", source.is_sampled);
        });
      }
    });
  });
}

}  // namespace tokenmill::translation
