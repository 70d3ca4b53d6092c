#include "translation/field/example_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"
#include "translation/transforms/transforms.h"

namespace tokenmill::translation {
namespace {

std::vector<CorpusOptions> resolve_corpus_options(const WordsFieldOptions& options,
                                                  std::span<const SourceOptions> sources) {
  std::vector<CorpusOptions> resolved;
  for (const SourceOptions& source : sources) {
    const std::string& name = source.name;
    const auto corpus_options = CorpusOptions::from_source(source);
    const auto& transforms =
        resolved.emplace_back(corpus_options)
            .transforms.emplace(corpus_options.transforms.value_or(options.transforms));
    const auto check_transform_is_listed = [&](const std::optional<std::string>& text,
                                               std::string_view transform) {
      if (text.value_or("").empty() || std::ranges::count(transforms, transform) > 0) return;
      throw OptionError("transforms",
                        fmt::format("the source {0} has a {1}, and {1} is not among its transforms",
                                    quote(name), transform));
    };
    if (const auto& [prefix, suffix] = corpus_options.sides[1];
        options.settings.is_lm() && !(prefix.value_or("") + suffix.value_or("")).empty())
      throw OptionError(
          "data_task",
          fmt::format(
              "a language model's target is its source, so {} can have no tgt_prefix or tgt_suffix",
              quote(name)));
    for (const auto& [prefix, suffix] : corpus_options.sides) {
      check_transform_is_listed(prefix, "prefix");
      check_transform_is_listed(suffix, "suffix");
    }
  }
  return resolved;
}

// Under Profile::kV3, a subword model receives the line's original whitespace, as in OpenNMT-py 3.
// That is disabled if the transform `names` include a user-registered transform, which expects
// words without whitespace.
bool should_preserve_whitespace(const std::vector<std::string>& names, Profile profile) {
  return profile == Profile::kV3 && std::ranges::all_of(names, transforms::is_built_in) &&
         (std::ranges::contains(names, "sentencepiece") || std::ranges::contains(names, "bpe"));
}

// Returns the name and column index of the component of `example` that is empty.
std::pair<const char*, std::size_t> find_empty_component(const Example& example,
                                                         std::size_t align_column) {
  if (!example.has_empty_side()) return {"alignment", align_column};
  if (example.words[0].empty()) return {"source", 0};
  return {"target", 1};
}

}  // namespace

WordsSetup::WordsSetup(WordsFieldOptions field_options, std::span<const SourceOptions> sources)
    : options(std::move(field_options)),
      features(options.vocabs.get_features()),
      transform_chains(
          resolve_corpus_options(options, sources),
          {options.transform_options, options.settings,
           [&](const std::string& path) -> std::string_view {
             for (const auto& [cached_path, bytes] : files) {
               if (cached_path == path) return bytes;
             }
             return files.emplace_back(path, get_default_storage().map(path).bytes).second;
           }}) {
  options.settings.validate();
  if (options.n_sample.value_or(1) < -1 || options.n_sample == 0)
    throw OptionError("n_sample", fmt::format("n_sample must be at least 1, or -1 for all, got {}",
                                              *options.n_sample));
  for (const SourceOptions& source : sources) source_names.push_back(source.name);
  for (const CorpusOptions& corpus : transform_chains.get_corpora())
    preserves_whitespace.push_back(
        should_preserve_whitespace(corpus.transforms.value(), options.settings.profile));
  options.vocabs.src.specials.append_range(transform_chains.get_specials(0));
  options.vocabs.tgt.specials.append_range(transform_chains.get_specials(1));
}

void ExampleReader::read_lines(const FieldRows& rows, std::size_t row_index) {
  const WordsFieldOptions& options = setup_.options;
  auto column = rows.columns.begin();
  ExampleLines lines{.src = (*column++)[row_index],
                     .inline_feature_count = options.vocabs.n_src_feats,
                     .default_labels = options.src_feats_defaults,
                     .preserves_whitespace = setup_.preserves_whitespace[rows.source_index]};
  if (!options.settings.is_lm()) lines.tgt = (*column++)[row_index];
  feature_lines_.resize(setup_.features.size() - lines.inline_feature_count);
  for (std::string_view& line : feature_lines_) line = (*column++)[row_index];
  lines.features = feature_lines_;
  if (column != rows.columns.end()) lines.align = (*column)[row_index];
  example.read(lines);
}

ExampleReader::Outcome ExampleReader::read(const FieldRows& rows, std::size_t row_index,
                                           const TransformChains::RunContext& run_context,
                                           std::vector<DroppedRow>& dropped_rows) {
  const std::size_t align_column = rows.columns.size() - 1;
  const auto reject_row = [&](std::size_t column, std::string message) {
    dropped_rows.push_back(
        {.row_index = row_index, .error = std::move(message), .column_index = column});
    return Outcome::kUnusable;
  };
  try {
    read_lines(rows, row_index);
    if (example.has_empty_side() ||
        (setup_.options.settings.lambda_align > 0 && example.align.empty())) {
      if (setup_.options.skip_empty_level == EmptyLevel::kError) {
        const auto [component, column] = find_empty_component(example, align_column);
        return reject_row(column,
                          fmt::format("the {} is empty, and skip_empty_level is error", component));
      }
      dropped_rows.push_back({.row_index = row_index, .reason = "empty"});
      return Outcome::kUnusable;
    }
    if (const auto filter =
            setup_.transform_chains.apply(example, run_context, transform_counters)) {
      dropped_rows.push_back({.row_index = row_index, .reason = *filter, .records_origin = true});
      return Outcome::kFiltered;
    }
    if (const auto feature = example.find_misaligned_feature()) {
      const std::string& name = setup_.features[*feature].name;
      read_lines(rows, row_index);
      // The row was read again without transforms. If it is aligned now, a transform is at fault.
      if (example.features[*feature].size() == example.get_src().size())
        throw UsageError(
            fmt::format("a transform changed the source's word count, but not the label count of "
                        "the feature {}",
                        quote(name)));
      return reject_row(
          feature_lines_.empty() ? 0 : example.get_sides().size() + *feature,
          example.describe_misaligned_feature(*feature, name) +
              "; fix the line, or start the transforms with filterfeats or inferfeats");
    }
    return Outcome::kKept;
  } catch (const AlignmentError& error) {
    return reject_row(align_column, error.what());
  } catch (const DataError& error) {
    return reject_row(0, error.what());
  }
}

}  // namespace tokenmill::translation

namespace tokenmill {

std::vector<ColumnRequest> get_column_requests(const WordsFieldOptions& options) {
  std::vector<ColumnRequest> columns{
      {.name = options.src_column, .remedy = "name it with `src_column`"}};
  if (!options.settings.is_lm())
    columns.push_back({.name = options.tgt_column, .remedy = "name it with `tgt_column`"});
  for (const auto& feature : options.vocabs.get_features()) {
    if (options.vocabs.n_src_feats == 0)
      columns.push_back({.name = feature.name, .remedy = "add it, or correct `src_feats`"});
  }
  if (options.settings.lambda_align > 0)
    columns.push_back({.name = options.align_column, .remedy = "name it with `align_column`"});
  return columns;
}

}  // namespace tokenmill
