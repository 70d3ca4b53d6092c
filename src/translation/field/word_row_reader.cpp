#include "translation/field/word_row_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "json/options.h"
#include "tokenmill/base/error.h"
#include "translation/transforms/transforms.h"
#include "translation/vocab/options.h"

namespace tokenmill::translation {
namespace {

Fields read_stored_fields(const Dataset& dataset, const StoredField& field) {
  const SharedBytes file = dataset.read_stored_file(
      StoredFileEntry::from_json(field.get_attributes()["files"][kFieldsName]));
  return Fields::from_json(
      JsonDocument(file.bytes, join_path(dataset.get_directory(), kFieldsName)).get_root());
}

}  // namespace

WordRowReader::WordRowReader(const Dataset& dataset, const StoredField& field)
    : dataset(dataset),
      field(field),
      fields(read_stored_fields(dataset, field)),
      arrays(fields, field.name, !fields.settings.is_lm()) {
  if (!std::ranges::equal(
          arrays.get_specs(),
          std::span(dataset.get_arrays())
              .subspan(field.first_array_index, field.end_array_index - field.first_array_index)))
    field.get_attributes().fail("its arrays do not fit its vocabularies");
}

void WordRowReader::read(std::size_t row_index, Example& example) const {
  WordRow stored = get_row(row_index);
  // If `stored` owns the bytes, copy them, because the words of `example` outlive `stored`.
  if (stored.unknown_words.owner)
    stored.unknown_words.data = example.store_word(stored.unknown_words.get_bytes()).data();
  try {
    arrays.restore_example(stored, example);
  } catch (const DataError& error) {
    throw DataError(
        fmt::format("{}: row {}: {}", dataset.get_directory(), row_index, error.what()));
  }
}

TransformChains WordRowReader::load_applied_transforms() const {
  return load_transforms(/*is_pending=*/false);
}
TransformChains WordRowReader::load_pending_transforms() const {
  return load_transforms(/*is_pending=*/true);
}

// Loads the pending transforms if `is_pending`, and otherwise the built-in ones among the applied
// transforms. The manifest's "applied" is the number of leading transforms that ran when the
// training rows were prepared, and the rest are pending. A validation split has none pending.
TransformChains WordRowReader::load_transforms(bool is_pending) const {
  const Json field_entry = field.get_attributes();
  std::vector<CorpusOptions> corpora;
  for (const StoredSource& source : dataset.get_sources()) {
    const Json corpus_entry = field_entry["corpora"][source.name];
    read_options(corpus_entry, corpora.emplace_back());
    auto& names = corpora.back().transforms ? *corpora.back().transforms
                                            : corpora.back().transforms.emplace();
    const auto first_pending =
        dataset.is_validation_split()
            ? names.end()
            : names.begin() + static_cast<std::ptrdiff_t>(corpus_entry["applied"].unsigned_integer(
                                  /*max_value=*/names.size()));
    is_pending ? names.erase(names.begin(), first_pending)
               : names.erase(first_pending, names.end());
    if (!is_pending) std::erase_if(names, std::not_fn(transforms::is_built_in));
  }
  TransformOptions options;
  read_options(field_entry["options"], options);
  // The transforms use the profile (the OpenNMT version to reproduce) with which the dataset was
  // prepared. The manifest records that profile in the transform versions.
  FieldSettings settings = fields.settings;
  settings.profile = Profile::kV2;
  field_entry["transforms"].for_each_member([&](std::string_view, Json version) {
    if (version.string() == transforms::kV3Version) settings.profile = Profile::kV3;
  });
  std::vector<SharedBytes> files;
  return {std::move(corpora), {options, settings, [&](const std::string& name) {
                                 const auto entry =
                                     StoredFileEntry::from_json(field_entry["files"][name]);
                                 return files.emplace_back(dataset.read_stored_file(entry)).bytes;
                               }}};
}

}  // namespace tokenmill::translation
