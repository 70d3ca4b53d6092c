#include "tokenmill/translation/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill::translation {
namespace {

using Specials = std::vector<std::string>;

Specials concatenate_specials(Specials first, const Specials& second) {
  first.append_range(second);
  return first;
}

bool is_same_file(const std::string& first, const std::string& second) {
  const auto first_status = get_default_storage().get_status(first);
  const auto second_status = get_default_storage().get_status(second);
  return first_status && second_status && first_status->identity == second_status->identity;
}

Specials get_built_in_specials(const FieldSettings& settings, bool is_source) {
  Specials specials{settings.unk_token, settings.pad_token, settings.bos_token, settings.eos_token};
  // In OpenNMT-py 2 (`Profile::kV2`), the source vocabulary has only `unk_token` and `pad_token`,
  // plus `bos_token` for a language model.
  if (is_source && settings.profile == Profile::kV2) specials.resize(settings.is_lm() ? 3 : 2);
  if (!is_source) specials.push_back(settings.get_start_token());
  return specials;
}

}  // namespace

void FieldSettings::validate() const {
  if (eos_token.empty()) throw OptionError("eos_token", "eos_token cannot be empty");
  if (is_lm() && !share_vocab) throw OptionError("data_task", "data_task lm needs share_vocab");
  if (get_start_token().empty() && !is_lm())
    throw OptionError("decoder_start_token",
                      "only data_task lm may have an empty decoder_start_token");
}

std::vector<VocabOptions::Feature> VocabOptions::get_features() const {
  constexpr std::uint64_t kMaxFeatureCount = 1000;
  std::map<std::string, std::optional<std::string>> paths_by_name(src_feats_vocab.begin(),
                                                                  src_feats_vocab.end());
  for (const std::string& name : src_feats) paths_by_name.emplace(name, std::nullopt);
  if (n_src_feats > 0 && !paths_by_name.empty())
    throw OptionError("n_src_feats", "set either `n_src_feats` or named features, not both");
  if (n_src_feats > kMaxFeatureCount)
    throw OptionError("n_src_feats",
                      fmt::format("n_src_feats must be at most 1000, got {}", n_src_feats));
  std::vector<Feature> features;
  for (const auto& [name, path] : paths_by_name) {
    if (name == "src" || name == "tgt")
      throw OptionError(
          "src_feats_vocab",
          fmt::format("a feature cannot be named {}, which is reserved for a side; rename it",
                      name));
    features.push_back({name, path});
  }
  for (std::uint64_t feature_index = 0; feature_index < n_src_feats; ++feature_index) {
    const std::string name = fmt::format("feat{}", feature_index);
    features.push_back({name, src.vocab ? std::optional(*src.vocab + "_" + name) : std::nullopt});
  }
  return features;
}

Fields Fields::build(const VocabOptions& options, const FieldSettings& settings) {
  settings.validate();
  const auto& [src, tgt] = std::tie(options.src, options.tgt);
  if (!src.vocab) throw OptionError("src_vocab", "src_vocab is missing");
  if (!tgt.vocab && !settings.share_vocab)
    throw OptionError("tgt_vocab", "tgt_vocab is missing; set `tgt_vocab` or `share_vocab`");
  const auto read_counts = [&](const VocabOptions::Side& side) {
    return TokenCounts::from_file(side.vocab.value(), settings.profile, side.words_min_frequency);
  };
  CorpusCounts counts{read_counts(src)};
  if (!settings.share_vocab) {
    counts.tgt = read_counts(tgt);
  } else if (settings.profile == Profile::kV2 && tgt.vocab &&
             !is_same_file(*src.vocab, *tgt.vocab)) {
    counts.src += read_counts(tgt);
  }
  for (const auto& [name, path] : options.get_features()) {
    if (!path) throw OptionError("src_feats", "src_feats_vocab has no file for " + quote(name));
    counts.features.push_back(TokenCounts::from_file(*path, settings.profile));
  }
  return build(counts, options, settings);
}

Fields Fields::build(const CorpusCounts& counts, const VocabOptions& options,
                     const FieldSettings& settings) {
  const bool is_v2 = settings.profile == Profile::kV2;
  const std::uint64_t multiple = options.vocab_size_multiple.value_or(is_v2 ? 1 : 8);
  const auto build_side = [&](const TokenCounts& side_counts, const Specials& specials,
                              const VocabOptions::Side& side) {
    const std::uint64_t size = side.vocab_size.value_or(is_v2 ? 50000 : 32768);
    return Vocab::build(
        side_counts, specials,
        {side.words_min_frequency, size == 0 && !is_v2 ? UINT64_MAX : size, multiple},
        settings.profile);
  };
  const auto& [src, tgt] = std::tie(options.src, options.tgt);
  const bool is_shared = settings.share_vocab;
  const Vocab source =
      build_side(counts.src,
                 concatenate_specials(
                     concatenate_specials(get_built_in_specials(settings, /*is_source=*/!is_shared),
                                          src.specials),
                     is_shared ? tgt.specials : Specials()),
                 src);
  Fields fields{settings, source,
                is_shared ? source
                          : build_side(counts.tgt,
                                       concatenate_specials(
                                           get_built_in_specials(settings, /*is_source=*/false),
                                           tgt.specials),
                                       tgt)};
  fields.extra_specials = concatenate_specials(src.specials, tgt.specials);
  for (const auto& [name, path] : options.get_features()) {
    fields.features.push_back(
        {name, Vocab::build(counts.features.at(fields.features.size()),
                            get_built_in_specials(settings, /*is_source=*/true),
                            {.size_multiple = multiple}, settings.profile)});
  }
  return fields;
}

bool Fields::is_special(std::string_view token) const {
  return token == settings.unk_token || token == settings.pad_token ||
         token == settings.bos_token || token == settings.eos_token ||
         token == settings.get_start_token() || std::ranges::contains(extra_specials, token);
}

std::optional<std::string> Fields::compare_transforms(const std::vector<std::string>& names) const {
  if (!transforms) return std::nullopt;
  const std::set<std::string> saved(transforms->begin(), transforms->end());
  const std::set<std::string> requested(names.begin(), names.end());
  if (saved == requested) return std::nullopt;
  return fmt::format("the transforms are [{}], and those of the saved fields were [{}]",
                     fmt::join(requested, ", "), fmt::join(saved, ", "));
}

Words Fields::decode(std::span<const TokenId> ids,
                     std::span<const std::string_view> copy_vocab) const {
  Words words;
  for (const TokenId& id : ids) {
    if (id >= tgt.size() + copy_vocab.size())
      throw DataError(fmt::format("no id {} among {} target tokens and {} tokens of copy_vocab", id,
                                  tgt.size(), copy_vocab.size()));
    const std::string_view word = id < tgt.size() ? tgt.get_token(id) : copy_vocab[id - tgt.size()];
    // Skip a leading start token first, because in some models it equals the end token.
    if (&id == ids.data() && word == settings.get_start_token()) continue;
    if (word == settings.eos_token) break;
    if (word != settings.pad_token) words.push_back(word);
  }
  return words;
}

}  // namespace tokenmill::translation
