#include "translation/opennmt.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "json/options.h"
#include "recipe/documented_yaml.h"
#include "recipe/options.h"
#include "recipe/validation_sources.h"
#include "tokenmill/base/error.h"
#include "translation/field/words_field_options.h"
#include "translation/opennmt_keys.h"
#include "translation/transforms/transforms.h"
#include "yaml/yaml.h"

namespace tokenmill::translation {
namespace {

namespace fs = std::filesystem;
using opennmt::ConfigKeys;
using opennmt::read_with_coercion;

constexpr EnumNames<6> kLoaderKeys{"batch_size",  "batch_type",  "batch_size_multiple",
                                   "bucket_size", "pool_factor", "seed"};
// Keys that OpenNMT-py 2.3 lacks, and that therefore imply Profile::kV3, the behavior of 3.5.
constexpr auto kV3OnlyKeys = std::to_array<std::string_view>(
    {"n_src_feats", "src_feats_defaults", "decoder_start_token", "default_specials",
     "num_workers", "prefetch_factor",    "bucket_size_init",    "bucket_size_increment",
     "hidden_size", "enc_hid_size",       "dec_hid_size",        "src_suffix",
     "tgt_suffix",  "valid_metrics",      "learn_subwords",      "parallel_mode",
     "add_qkvbias", "lora_layers",        "quant_layers",        "zero_out_prompt_loss"});
// Config sections that only eole, the successor of OpenNMT-py, has.
constexpr EnumNames<3> kEoleSections{"transforms_configs", "training", "model"};
constexpr std::array kAffixes{std::pair("prefix", &CorpusOptions::Side::prefix),
                              std::pair("suffix", &CorpusOptions::Side::suffix)};

// Returns the names of the transforms that at least one corpus runs. Throws if any is not built in,
// since a recipe without that transform would produce different tokens.
std::set<std::string> collect_transform_names(Json config, Json corpora) {
  std::set<std::string> names;
  std::vector<std::string> unsupported_names;
  std::optional<Json> first_unsupported;
  corpora.for_each_member([&](std::string_view, Json corpus) {
    const auto corpus_list = corpus.find("transforms");
    const auto list = corpus_list ? corpus_list : config.find("transforms");
    if (!list) return;
    list->for_each_item([&](Json name) {
      if (!names.emplace(name.string()).second || transforms::is_built_in(name.string())) return;
      unsupported_names.push_back(quote(name.string()));
      if (!first_unsupported) first_unsupported = name;
    });
  });
  if (first_unsupported)
    first_unsupported->fail(fmt::format(
        "unsupported transform(s) {}, so a recipe would give other ids; apply them to the corpus "
        "files beforehand, and remove them from the config",
        fmt::join(unsupported_names, ", ")));
  return names;
}

class OpennmtConverter {
 public:
  OpennmtConverter(Json config, std::string config_path, std::string recipe_directory,
                   std::optional<Profile> profile)
      : config_path_(std::move(config_path)), recipe_directory_(std::move(recipe_directory)) {
    keys_.add(config);
    const auto data = keys_.consume("data");
    if (!data || !data->is_object())
      config.fail("the config has no data section; add one with a path_src for each corpus");
    transform_names_ = collect_transform_names(config, *data);
    is_eole_ = transform_names_.contains("filtertooshort") ||
               std::ranges::any_of(kEoleSections, [&](std::string_view key) {
                 const auto section = config.find(key);
                 return section && section->is_object();
               });
    const bool has_v3_options =
        is_eole_ || transform_names_.contains("suffix") ||
        std::ranges::any_of(kV3OnlyKeys, std::bind_front(&ConfigKeys::has, &keys_));
    words_options_.settings.profile =
        profile.value_or(has_v3_options ? Profile::kV3 : Profile::kV2);
    if (!profile) {
      notes.emplace_back(
          has_v3_options
              ? "the ids are those of OpenNMT-py 3.5 and eole; for 2.3, pass --profile v2"
              : "the ids are those of OpenNMT-py 2.3; for 3.5 or eole, pass --profile v3");
    }
    if (const auto sections = keys_.consume("transforms_configs"))
      sections->for_each_member(std::bind_front(&OpennmtConverter::read_transform_section, this));
    if (const auto training = keys_.consume("training")) keys_.add(*training);
    if (is_eole_) read_model_section(config);
    read_words_field_options();
    data->for_each_member(std::bind_front(&OpennmtConverter::read_corpus, this));
    if (std::ranges::none_of(recipe.sources, [](const SourceOptions& source) {
          return source.files.contains("tgt");
        }))
      words_options_.settings.data_task = Task::kLm;
    if (is_v3()) add_inference_specials();
    if (is_v3() && is_eole_) adapt_to_eole(config);
    if (is_v3() && keys_.has("train_from"))
      notes.emplace_back(
          "train_from takes its ids from the checkpoint; set vocab_from to the checkpoint's "
          "vocabulary");
    recipe.fields = {words_options_};
    set_validation_train_on();
    const auto save_data = keys_.consume("save_data");
    recipe.output.path =
        rebase_config_path(save_data ? save_data->as<std::string>() + ".dataset" : "out/dataset");
    add_loader_note();
    add_unused_keys_note("", keys_);
  }

  Recipe recipe;
  std::vector<std::string> notes;

 private:
  [[nodiscard]] bool is_v3() const { return words_options_.settings.profile == Profile::kV3; }

  // Makes `path`, which is relative to the working directory, relative to `recipe_directory_`.
  [[nodiscard]] std::string rebase_config_path(const std::string& path) const {
    if (path.contains(is_eole_ ? "$" : "${"))
      throw UsageError(fmt::format(
          "{}: the path {} has an environment variable, which a recipe does not expand; replace "
          "it with its value",
          config_path_, quote(path)));
    if (path.starts_with("hf://"))
      throw UsageError(fmt::format(
          "{}: the path {} is an eole streaming dataset, which is unsupported; name its files",
          config_path_, quote(path)));
    return fs::path(path).is_absolute()
               ? fs::path(path)
               : fs::proximate(fs::absolute(path).parent_path(), recipe_directory_) /
                     fs::path(path).filename();
  }

  // eole has a section for each transform, and one key can mean different things in two of them.
  void read_transform_section(std::string_view name, Json section) {
    if (section.is_null()) return;
    // The filtertoolong section is read even if no corpus uses it. Its keys cannot conflict with
    // another section, because the keys of filtertooshort are renamed below.
    if (name != "filtertoolong" && !transform_names_.contains(std::string(name))) {
      notes.push_back(fmt::format(
          "not converted: the options of the transform {}, which no corpus uses", quote(name)));
      return;
    }
    section.for_each_member([&](std::string_view key, Json value) {
      if (key == "replace_newline_sentinel") {
        bool replaces_newline = true;
        read_with_coercion(value, replaces_newline);
        if (!replaces_newline && name == "sentencepiece")
          value.fail("replace_newline_sentinel: false is unsupported; remove it");
      } else if (name == "filtertooshort" && key == "src_seq_length") {
        keys_.add("src_min_seq_length", value);
      } else if (name == "filtertooshort" && key == "tgt_seq_length") {
        keys_.add("tgt_min_seq_length", value);
      } else {
        keys_.add(key, value);
      }
    });
  }

  void read_model_section(Json config) {
    const auto model = config.find("model");
    if (!model || !model->is_object()) return;
    const auto lambda_align = model->find("decoder").value_or(*model).find("lambda_align");
    if (lambda_align) keys_.add("lambda_align", *lambda_align);
  }

  void read_default_specials() {
    const auto specials = keys_.consume("default_specials");
    if (!specials) return;
    constexpr EnumNames<4> kDefaults{"<unk>", "<blank>", "<s>", "</s>"};
    std::vector<std::string> tokens;
    specials->read(tokens);
    if (!std::ranges::starts_with(tokens, kDefaults))
      specials->fail(
          "default_specials that do not start with <unk>, <blank>, <s> and </s> are unsupported; "
          "set unk_token, pad_token, bos_token and eos_token instead");
    for (auto* side : {&words_options_.vocabs.src, &words_options_.vocabs.tgt})
      side->specials.append_range(std::span(tokens).subspan(kDefaults.size()));
  }

  // A top-level prefix or suffix applies only to inference, but its words are still special tokens
  // of the vocabulary.
  void add_inference_specials() {
    for (const auto& [name, affix] : kAffixes) {
      // eole adds no special tokens for a top-level suffix.
      if (!transform_names_.contains(name) || (is_eole_ && affix == &CorpusOptions::Side::suffix))
        continue;
      for (std::size_t side = 0; side < corpus_defaults_.sides.size(); ++side) {
        const auto& text = corpus_defaults_.sides[side].*affix;
        const auto has_text = [&](const SourceOptions& source) {
          return CorpusOptions::from_source(source).sides[side].*affix == text;
        };
        if (!text || text->empty() || std::ranges::any_of(recipe.sources, has_text)) continue;
        Words words;
        split_words(*text, words);
        auto& specials =
            (side == 0 ? words_options_.vocabs.src : words_options_.vocabs.tgt).specials;
        for (const std::string_view word : words) specials.emplace_back(word);
        notes.push_back(fmt::format(
            "{}_{} outside a corpus applies only to inference, so its words are only specials",
            side == 0 ? "src" : "tgt", name));
      }
    }
  }

  void adapt_to_eole(Json config) {
    // In eole, a language model's example has no target, so only src_seq_length limits it. Here the
    // target is the source plus a start and an end token, hence the 2.
    auto& [source, target] = words_options_.transform_options.sides;
    if (words_options_.settings.is_lm() && transform_names_.contains("filtertoolong"))
      target.seq_length = transforms::get_max_length(source, Profile::kV3) + 2;
    // A special token that is null in the config is absent from the model.
    config.for_each_member([&](std::string_view key, Json value) {
      if (!value.is_null()) return;
      if (key == "unk_token") words_options_.settings.unk_token.clear();
      if (key == "pad_token") words_options_.settings.pad_token.clear();
      if (key == "bos_token") words_options_.settings.bos_token.clear();
    });
    if (!words_options_.settings.decoder_start_token && words_options_.settings.bos_token != "<s>")
      notes.emplace_back(
          "targets start with bos_token; eole starts them with <s> if its vocabulary has that, "
          "so set decoder_start_token");
    if (transform_names_.contains("sentencepiece") || transform_names_.contains("bpe"))
      notes.emplace_back(
          "an inline </s> or ｟_mask_before_｠ gives the tokens of OpenNMT-py 3.5, not those of "
          "eole");
  }

  void read_words_field_options() {
    for (auto& side : words_options_.transform_options.sides) {
      if (is_v3()) side.seq_length = 192;
    }
    keys_.consume_options(words_options_);
    if (auto& target_path = words_options_.vocabs.tgt.vocab;
        words_options_.settings.share_vocab && target_path &&
        target_path != words_options_.vocabs.src.vocab && !fs::exists(*target_path)) {
      notes.emplace_back(
          "not converted: tgt_vocab, since share_vocab counts both sides into src_vocab");
      target_path.reset();
    }
    keys_.consume_options(corpus_defaults_);
    // If the top-level list names an unsupported transform, then every corpus overrides the list,
    // or `collect_transform_names` would have thrown.
    std::erase_if(words_options_.transforms, std::not_fn(transforms::is_built_in));
    read_default_specials();
    if (auto& settings = words_options_.settings;
        is_v3() && (settings.src_seq_length_trunc || settings.tgt_seq_length_trunc)) {
      notes.emplace_back(
          "not converted: src_seq_length_trunc and tgt_seq_length_trunc, which OpenNMT-py 3.5 "
          "ignores");
      settings.src_seq_length_trunc = settings.tgt_seq_length_trunc = std::nullopt;
    }
    // In a training config, `n_sample: 0` only tells OpenNMT to write no sample files.
    if (words_options_.n_sample == 0) words_options_.n_sample.reset();
    if (const auto seed = keys_.consume("seed"))
      words_options_.seed = std::max<std::int64_t>(seed->integer(), 0);
    VocabOptions& vocabs = words_options_.vocabs;
    auto& [source, target] = words_options_.transform_options.sides;
    for (auto* path : {&vocabs.src.vocab, &vocabs.tgt.vocab, &source.subword_model,
                       &target.subword_model, &source.subword_vocab, &target.subword_vocab}) {
      if (*path) *path = rebase_config_path(**path);
    }
    for (auto& [feature, path] : vocabs.src_feats_vocab) path = rebase_config_path(path);
  }

  void read_corpus(std::string_view name, Json json) {
    SourceOptions& source = recipe.sources.emplace_back(SourceOptions{.name = std::string(name)});
    CorpusOptions corpus;
    // OpenNMT-py 3.5 does not apply a top-level prefix or suffix to a corpus, but 2.3 and eole do.
    if (!is_v3() || is_eole_) corpus.sides = corpus_defaults_.sides;
    ConfigKeys keys;
    keys.add(json);
    if (const auto path = keys.consume("path_txt"))
      path->fail(
          "path_txt, which reads blocks of characters, is unsupported; set path_src to read "
          "lines");
    if (const auto path = keys.consume("path_sco"))
      path->fail(
          "path_sco, which weights and filters examples by score, is unsupported; filter the "
          "corpus files beforehand, and remove it");
    for (const std::string column : {"src", "tgt", "align"}) {
      if (column == "align" && words_options_.settings.lambda_align <= 0) continue;
      if (const auto path = keys.consume("path_" + column))
        source.files[column] = rebase_config_path(path->as<std::string>());
    }
    if (!source.files.contains("src")) json.fail("the corpus has no path_src");
    if (const auto features = keys.consume("src_feats")) {
      features->for_each_member([&](std::string_view feature, Json path) {
        source.files[std::string(feature)] = rebase_config_path(path.as<std::string>());
        auto& counted_features = words_options_.vocabs.src_feats;
        if (!words_options_.vocabs.src_feats_vocab.contains(std::string(feature)) &&
            std::ranges::count(counted_features, feature) == 0)
          counted_features.emplace_back(feature);
      });
    }
    if (const auto weight = keys.consume("weight")) weight->read(source.weight);
    keys.consume_options(corpus);
    resolve_affixes(corpus);
    corpus.store_in(source);
    add_unused_keys_note(fmt::format(" in the corpus {}", quote(name)), keys);
  }

  // OpenNMT ignores a prefix or suffix whose transform is not listed, and accepts an empty one.
  void resolve_affixes(CorpusOptions& corpus) const {
    const auto transforms = corpus.transforms.value_or(words_options_.transforms);
    for (const auto& [name, affix] : kAffixes) {
      auto& [src, tgt] = corpus.sides;
      if (std::ranges::count(transforms, name) == 0) {
        src.*affix = tgt.*affix = std::nullopt;
      } else if (!(src.*affix) && !(tgt.*affix)) {
        src.*affix = "";
      }
    }
  }

  // OpenNMT holds out only the corpus "valid". A recipe also holds out or rejects sources with
  // names such as "dev" and "test", so add those names to `validation.train_on`.
  void set_validation_train_on() {
    auto& train_on = recipe.validation.train_on;
    for (const SourceOptions& source : recipe.sources) {
      if (source.name != "valid") train_on.push_back(source.name);
    }
    for (const std::string& name : std::vector(train_on)) {
      std::erase(train_on, name);
      if (is_trained_on(name)) continue;
      train_on.push_back(name);
      notes.push_back(
          fmt::format("the corpus {} is trained on, as in OpenNMT; to hold it out, move it from "
                      "validation.train_on to validation.source",
                      quote(name)));
    }
  }

  [[nodiscard]] bool is_trained_on(const std::string& name) const {
    try {
      return !std::ranges::contains(find_validation_sources(recipe), name);
    } catch (const UsageError&) {
      return false;
    }
  }

  void add_loader_note() {
    std::string arguments;
    for (const std::string_view key : kLoaderKeys) {
      if (const auto value = keys_.consume(key))
        arguments += fmt::format(
            ", {}={}", key, key == "seed" ? std::to_string(words_options_.seed) : value->dump());
    }
    const auto dtype = keys_.consume("model_dtype");
    if (dtype && dtype->dump() == R"("fp16")" && !keys_.has("batch_size_multiple"))
      arguments += ", batch_size_multiple=8";
    if (!arguments.empty())
      notes.push_back(
          fmt::format("batching options go to the loader: tokenmill.Loader(data{})", arguments));
  }

  void add_unused_keys_note(std::string_view scope_suffix, const ConfigKeys& keys) {
    std::vector<std::string> unused_keys;
    for (const std::string_view key : keys.get_unused_keys())
      unused_keys.push_back(is_safe_file_name(key) ? std::string(key) : quote(key));
    if (!unused_keys.empty())
      notes.push_back(
          fmt::format("not converted{}: {}", scope_suffix, fmt::join(unused_keys, ", ")));
  }

  std::string config_path_;
  std::string recipe_directory_;
  std::set<std::string> transform_names_;
  bool is_eole_ = false;
  ConfigKeys keys_;
  WordsFieldOptions words_options_;
  // The corpus options at the top level of the config. They are the defaults of each corpus in
  // OpenNMT-py 2.3 and eole, but not in 3.5.
  CorpusOptions corpus_defaults_;
};

}  // namespace

ConvertedRecipe convert_opennmt_config(const std::string& path, const std::string& recipe_directory,
                                       std::optional<Profile> profile) {
  return rethrow_as_usage_error([&] -> ConvertedRecipe {
    const JsonDocument config = to_json_document(read_single_document(path), path);
    const OpennmtConverter converter(config.get_root(), path, recipe_directory, profile);
    converter.recipe.validate();
    std::string header = "# From a config of OpenNMT.\n";
    for (const std::string& note : converter.notes) header += "# - " + note + "\n";
    return {header + "\n" + to_documented_yaml(converter.recipe, /*includes_defaults=*/false),
            converter.notes};
  });
}

}  // namespace tokenmill::translation
