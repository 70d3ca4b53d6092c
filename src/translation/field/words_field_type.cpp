#include <fmt/format.h>

#include <algorithm>

#include "fields/declared_field_type.h"
#include "tokenmill/base/error.h"
#include "translation/batching/word_batch_options.h"
#include "translation/field/words_field_options.h"
#include "translation/field/words_field_reader.h"

namespace tokenmill::translation {
namespace {

class WordsFieldType final : public DeclaredFieldType<WordsFieldOptions, WordsFieldReader> {
 public:
  WordsFieldType()
      : DeclaredFieldType(
            {.name = "words",
             .description = "A source line and its target, stored as the ids of word vocabularies.",
             .path_option_keys = {"src_vocab", "tgt_vocab", "src_feats_vocab", "vocab_from",
                                  "src_subword_model", "tgt_subword_model", "src_subword_vocab",
                                  "tgt_subword_vocab"},
             .stored_file_patterns = {kFieldsName, "subwords-*"},
             // By default, a hash of this field assigns a row to training or validation.
             .is_default_split_key = true,
             .mixes_sources = true,
             .source_option_groups = {&SourceTransforms::get_group(), &SourceAffixes::get_group()},
             .sampler_options = WordBatchOptions::describe()}) {}

  void infer_options(Json json, std::span<const SourceOptions> sources,
                     FieldOptions& field) const override {
    WordsFieldOptions& options = get_options(field);
    const auto lacks_target = [&](const SourceOptions& source) {
      return !source.files.empty() && !source.files.contains(options.tgt_column);
    };
    if (!json.find("data_task") && !sources.empty() && std::ranges::all_of(sources, lacks_target))
      options.settings.data_task = Task::kLm;
  }

  // Resets the paths, and the other options whose effect the field's manifest entry records, so
  // that they are not part of the job's identity.
  void clear_paths(FieldOptions& field) const override {
    WordsFieldOptions& options = get_options(field);
    options.vocabs = {.n_src_feats = options.vocabs.n_src_feats};
    options.vocab_from.reset();
    options.transform_options = {};
  }

  [[nodiscard]] bool reads_source_option(const FieldOptions& /*field*/,
                                         std::string_view key) const override {
    return std::ranges::contains(list_options(CorpusOptions()), key, &OptionDescription::key);
  }

  void check_fields(const FieldOptions& field,
                    std::span<const FieldOptions> fields) const override {
    if (&get_options(field) != find_words_field(fields))
      throw OptionError(
          "", "a recipe may have only one words field, which holds both source and target");
  }

  void check_source(const FieldOptions& field, const SourceOptions& source) const override {
    const WordsFieldOptions& options = get_options(field);
    if (source.weight && !source.weight->is_integer())
      throw OptionError(
          "weight",
          fmt::format(
              "the weight of a words corpus counts examples, and must be an integer, got {}",
              source.weight->value));
    const bool has_target = source.files.contains(options.tgt_column);
    if (source.files.empty() || options.settings.is_lm() != has_target) return;
    if (has_target)
      throw OptionError(
          "files",
          fmt::format("the source {} has a file for {}, which a language model does not read",
                      quote(source.name), options.tgt_column));
    throw OptionError("files", fmt::format("the source {} has no file for {}; sources are all for "
                                           "translation, or all for a language model",
                                           quote(source.name), options.tgt_column));
  }

  void check_text_source(const FieldOptions& field, const SourceOptions& source) const override {
    if (get_columns(field).size() > 1 || source.read.split == TextSplit::kFile)
      throw OptionError(
          "paths",
          "a text file is one column; name it under files, as in files: {src: a.en, tgt: a.de}");
  }

  [[nodiscard]] std::unique_ptr<Field> create_field(const FieldOptions& field,
                                                    const FieldContext& context) const override {
    return make_words_field(get_options(field), context.sources);
  }

  // Called for a loader that has no words field.
  void reject_sampler_options(const LoaderOptions& options) const override {
    if (WordBatchOptions::parse(options) == WordBatchOptions()) return;
    throw UsageError(
        "batch_type, batch_size_multiple, bucket_size, pool_factor, stride, offset and training "
        "apply only to a words field");
  }
};

}  // namespace

const WordsFieldOptions* find_words_field(std::span<const FieldOptions> fields) {
  for (const FieldOptions& field : fields) {
    if (const auto* options = field.find<WordsFieldOptions>()) return options;
  }
  return nullptr;
}

}  // namespace tokenmill::translation

namespace tokenmill {

const FieldType& WordsFieldOptions::get_type() {
  static const translation::WordsFieldType type;
  return type;
}

}  // namespace tokenmill
