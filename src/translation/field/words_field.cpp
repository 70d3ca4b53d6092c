#include "tokenmill/translation/words_field.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/checksum.h"
#include "json/options.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"
#include "translation/field/word_arrays.h"
#include "translation/field/word_counting_pass.h"
#include "translation/transforms/transforms.h"
#include "translation/vocab/options.h"

namespace tokenmill::translation {
namespace {

// Loads the vocabularies and special tokens from `vocab_from`, and applies the recipe's batch
// settings to them.
Fields load_saved_fields(const WordsSetup& setup) {
  const FieldSettings& requested = setup.options.settings;
  Fields fields = Fields::load(setup.options.vocab_from.value());
  // eole does not store the task.
  if (requested.is_lm() && fields.settings.share_vocab && fields.settings.profile == Profile::kV3)
    fields.settings.data_task = Task::kLm;
  if (requested.decoder_start_token &&
      *requested.decoder_start_token != fields.settings.get_start_token())
    throw OptionError("decoder_start_token",
                      "the saved fields start with " + quote(fields.settings.get_start_token()));
  if (fields.settings.data_task != requested.data_task)
    throw OptionError("vocab_from", "the saved fields are for another data_task");
  if (!std::ranges::equal(fields.features, setup.features, {}, &Fields::Feature::name,
                          &VocabOptions::Feature::name))
    throw OptionError(
        "vocab_from",
        "the saved fields have other features; set `src_feats` or `n_src_feats` to match them");
  for (std::size_t side = 0; side < 2; ++side) {
    for (const std::string& special : setup.transform_chains.get_specials(side)) {
      if (!(side == 0 ? fields.src : fields.tgt).find(special))
        throw OptionError(
            "vocab_from",
            fmt::format(
                "the saved fields lack {}, which a transform adds; extend them with update_vocab",
                quote(special)));
      if (!fields.is_special(special)) fields.extra_specials.push_back(special);
    }
  }
  FieldSettings& settings = fields.settings;
  if (requested.src_seq_length_trunc)
    settings.src_seq_length_trunc = requested.src_seq_length_trunc;
  if (requested.tgt_seq_length_trunc)
    settings.tgt_seq_length_trunc = requested.tgt_seq_length_trunc;
  settings.copy_attn |= requested.copy_attn;
  settings.lambda_align = requested.lambda_align;
  return fields;
}

class WordsField final : public Field {
 public:
  WordsField(WordsFieldOptions field_options, std::span<const SourceOptions> sources)
      : setup_(std::move(field_options), sources) {
    const WordsFieldOptions& options = setup_.options;
    const VocabOptions& vocabs = options.vocabs;
    if (options.vocab_from) {
      set_fields(load_saved_fields(setup_));
    } else if (vocabs.src.vocab || vocabs.tgt.vocab || !vocabs.src_feats_vocab.empty()) {
      if (vocabs.src.vocab && !get_default_storage().get_status(*vocabs.src.vocab))
        throw OptionError(
            "src_vocab",
            *vocabs.src.vocab + " does not exist; run tokenmill vocab on the recipe first");
      set_fields(Fields::build(vocabs, options.settings));
    } else {
      counting_pass_.emplace(setup_, options.n_sample > 0
                                         ? std::optional<std::uint64_t>(options.n_sample)
                                         : std::nullopt);
    }
  }

  [[nodiscard]] const std::string& get_name() const override { return setup_.options.name; }
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const override {
    return get_column_requests(setup_.options);
  }
  [[nodiscard]] FitPass* get_fit_pass() override {
    return counting_pass_ ? &*counting_pass_ : nullptr;
  }
  void finish_fit(std::size_t thread_count) override {
    set_fields(Fields::build(counting_pass_.value().finish(thread_count), setup_.options.vocabs,
                             setup_.options.settings));
    counting_pass_.reset();
  }
  void restore_fit(Json fitted_state) override {
    set_fields(Fields::from_json(fitted_state));
    counting_pass_.reset();
  }

  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const override {
    return resolved_->arrays.get_specs();
  }
  [[nodiscard]] Spec get_spec() const override {
    SpecDict components;
    for (const ArraySpec& array : get_array_specs()) {
      const std::string component_name = array.name.substr(get_name().size() + 1);
      const TensorSpec tensor_spec(get_length_dimension_name(component_name) +
                                       (array.width > 0 ? fmt::format(", {}", array.width) : ""),
                                   std::string(get_dtype_name(array.dtype)));
      components.add(component_name, array.logical_type == LogicalType::kText
                                         ? Spec{TypeSpec{{"str"}}}
                                         : Spec{tensor_spec});
    }
    return {std::move(components)};
  }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_encoder() const override {
    return std::make_unique<Encoder>(*this);
  }

  // Lines that differ only in whitespace get the same key.
  std::string_view get_split_key(const FieldRows& rows, std::size_t row_index,
                                 std::string& scratch) const override {
    Words words;
    split_words(rows.find_first_value(row_index), words);
    scratch.clear();
    join_words(words, scratch);
    return scratch;
  }

  [[nodiscard]] Revision get_revision() const override {
    if (!std::ranges::contains(setup_.transform_chains.get_versions() | std::views::values,
                               transforms::kV3Version))
      return {};
    return {.number = 2,
            .change =
                "under the profile v3, filtertoolong, sentencepiece, bpe and inferfeats now "
                "follow OpenNMT-py 3.5"};
  }

  void write_manifest_entry(JsonWriter& out) const override {
    const Fields& fields = resolved_->fields;
    out.key("vocab_sizes").object([&] {
      out.member("src", fields.src.size());
      if (!fields.settings.is_lm()) out.member("tgt", fields.tgt.size());
      for (const auto& [feature, vocab] : fields.features) out.member(feature, vocab.size());
    });
    out.key("files").object([&] {
      for (const auto& [file, bytes] : get_stored_files()) {
        out.key(file).object([&] {
          out.member("file", file);
          out.member("fingerprint", Checksum::compute(bytes));
        });
      }
    });
    out.member("transforms", setup_.transform_chains.get_versions());
    out.key("options").object([&] { write_transform_options(out); });
    out.key("corpora").object([&] {
      for (std::size_t source_index = 0; source_index < setup_.source_names.size();
           ++source_index) {
        out.key(setup_.source_names[source_index]).object([&] {
          write_options(out, setup_.transform_chains.get_corpora()[source_index]);
          out.member("applied", setup_.transform_chains.count_deterministic_steps(source_index));
        });
      }
    });
  }

  [[nodiscard]] std::vector<StoredFile> get_stored_files() const override {
    std::vector<StoredFile> stored_files{{std::string(kFieldsName), resolved_->json}};
    for (const auto& [path, bytes] : setup_.files)
      stored_files.push_back({find_stored_name(path).value(), bytes});
    return stored_files;
  }

  [[nodiscard]] std::vector<std::string> get_warnings(const Counts& dropped) const override {
    std::vector<std::string> warnings = warnings_;
    const auto empty = dropped.find("empty");
    if (empty != dropped.end() && setup_.options.skip_empty_level == EmptyLevel::kWarning)
      warnings.push_back(fmt::format(
          "{} row(s) had an empty line and were dropped; skip_empty_level: error names the first",
          empty->second));
    return warnings;
  }

 private:
  struct ResolvedFields {
    ResolvedFields(Fields resolved_fields, const std::string& name)
        : fields(std::move(resolved_fields)),
          arrays(fields, name, !fields.settings.is_lm()),
          json(to_json(fields, /*pretty=*/true) + "\n") {}
    Fields fields;
    WordArrays arrays;
    std::string json;
  };

  class Encoder final : public FieldEncoder {
   public:
    explicit Encoder(const WordsField& field)
        : setup_(field.setup_),
          resolved_(*field.resolved_),
          reader_(setup_),
          buffer_(setup_.features.size()) {}

    void encode(const FieldRows& rows, FieldBatch& out) override {
      // Validation rows get no random noise, so all of their transforms are applied now.
      const TransformChains::RunContext run_context{
          .corpus_index = rows.source_index,
          .max_step_count =
              rows.is_validation_split
                  ? SIZE_MAX
                  : setup_.transform_chains.count_deterministic_steps(rows.source_index),
          .fields = &resolved_.fields};
      Example& example = reader_.example;
      reader_.transform_counters.assign(setup_.transform_chains.get_counter_names().size(), 0);
      for (std::size_t row_index = 0; row_index < rows.columns[0].size(); ++row_index) {
        // A dropped row is still encoded, as an empty row, and is removed later.
        if (reader_.read(rows, row_index, run_context, out.dropped_rows) !=
            ExampleReader::Outcome::kKept)
          example.clear(/*feature_count=*/0, /*with_target=*/false);
        buffer_.add(example);
        if (!buffer_.is_full() && row_index + 1 < rows.columns[0].size()) continue;
        resolved_.arrays.append(buffer_, out.arrays);
        example.arena.clear();
      }
      for (std::size_t counter_index = 0; counter_index < reader_.transform_counters.size();
           ++counter_index) {
        if (reader_.transform_counters[counter_index] > 0)
          out.counts[setup_.transform_chains.get_counter_names()[counter_index]] =
              reader_.transform_counters[counter_index];
      }
    }

    void count_kept_rows(FieldBatch& batch) const override {
      const Fields& fields = resolved_.fields;
      for (std::size_t side = 0; side < (fields.settings.is_lm() ? 1U : 2U); ++side) {
        const std::string name = side == 0 ? "src" : "tgt";
        const Dtype dtype = resolved_.arrays.get_specs()[side].dtype;
        const ArrayRow all_ids{batch.arrays[side].bytes.data(),
                               batch.arrays[side].bytes.size() / get_element_size(dtype), dtype};
        batch.counts[name + "_tokens"] = all_ids.size;
        batch.counts[name + "_unknown"] =
            all_ids.visit_elements([&]<class T>(std::span<const T> ids) {
              return std::ranges::count(
                  ids, static_cast<T>((side == 0 ? fields.src : fields.tgt).get_unknown_id()));
            });
      }
    }

   private:
    const WordsSetup& setup_;
    const ResolvedFields& resolved_;
    ExampleReader reader_;
    ExampleBuffer buffer_;
  };

  void set_fields(Fields fields) {
    std::vector<std::string> transforms;
    for (const auto& entry : setup_.transform_chains.get_versions())
      transforms.push_back(entry.first);
    if (const auto warning = fields.compare_transforms(transforms)) warnings_.push_back(*warning);
    fields.transforms = std::move(transforms);
    resolved_ = std::make_unique<ResolvedFields>(std::move(fields), get_name());
  }

  // Returns the name under which the dataset stores the file at `path`, or nullopt if no transform
  // read that file.
  [[nodiscard]] std::optional<std::string> find_stored_name(
      const std::optional<std::string>& path) const {
    for (std::size_t file_index = 0; file_index < setup_.files.size(); ++file_index) {
      if (setup_.files[file_index].first == path) return fmt::format("subwords-{}", file_index);
    }
    return std::nullopt;
  }

  // If no source uses a length filter, its limits are written as earlier releases wrote them, so
  // that datasets from those releases stay up to date: the v2 defaults for filtertoolong, and
  // nothing for filtertooshort.
  void write_transform_options(JsonWriter& out) const {
    const auto versions = setup_.transform_chains.get_versions();
    const bool has_min_lengths = versions.contains("filtertooshort");
    const Profile profile =
        versions.contains("filtertoolong") ? setup_.options.settings.profile : Profile::kV2;
    TransformOptions options = replace_paths_with_stored_names(setup_.options.transform_options);
    for (auto& side : options.sides) side.seq_length = transforms::get_max_length(side, profile);
    declare(options,
            [&](std::string_view key, const auto& member, std::string_view, const auto&... names) {
              if (has_min_lengths || !key.ends_with("_min_seq_length"))
                out.member(key, to_serializable(member, names...));
            });
  }

  [[nodiscard]] TransformOptions replace_paths_with_stored_names(TransformOptions options) const {
    for (auto& side : options.sides) {
      side.subword_model = find_stored_name(side.subword_model);
      side.subword_vocab = find_stored_name(side.subword_vocab);
    }
    return options;
  }

  WordsSetup setup_;
  std::optional<WordCountingPass> counting_pass_;
  std::unique_ptr<const ResolvedFields> resolved_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::unique_ptr<Field> make_words_field(WordsFieldOptions options,
                                        std::span<const SourceOptions> sources) {
  return std::make_unique<WordsField>(std::move(options), sources);
}

}  // namespace tokenmill::translation
