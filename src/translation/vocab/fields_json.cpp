#include <fmt/format.h>

#include "json/options.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"
#include "tokenmill/translation/fields.h"
#include "translation/transforms/transforms.h"
#include "translation/vocab/options.h"

namespace tokenmill::translation {
namespace {

constexpr std::string_view kFormat = "tokenmill fields";
constexpr std::uint64_t kVersion = 1;

std::vector<std::string> read_strings(Json list) {
  std::vector<std::string> strings;
  list.for_each_item([&](Json item) { strings.emplace_back(item.string()); });
  return strings;
}

FieldSettings read_settings(Json json) {
  FieldSettings settings;
  read_options(json, settings);
  return settings;
}

Vocab read_vocab(Json tokens, const FieldSettings& settings) {
  const std::vector<std::string> strings = read_strings(tokens);
  try {
    return {strings, settings.unk_token};
  } catch (const DataError& error) {
    tokens.fail(error.what());
  }
}

// Reads the settings from a vocabulary that OpenNMT-py 3 or its successor, eole, saved.
// OpenNMT-py 3 stores `data_task`, and eole stores the special tokens under `specials`.
FieldSettings read_opennmt_vocab_settings(Json json) {
  FieldSettings settings = read_settings(json.find("specials").value_or(json));
  settings.profile = Profile::kV3;
  settings.data_task = read_settings(json).data_task;
  settings.decoder_start_token = json.find<std::string>("decoder_start_token");
  if (settings.get_start_token().empty()) settings.data_task = Task::kLm;
  settings.share_vocab = json["src"].dump() == json["tgt"].dump();
  return settings;
}

}  // namespace

Fields Fields::build(Json json) {
  FieldSettings settings;
  VocabOptions options;
  std::optional<std::vector<std::string>> transforms;
  read_keywords(json, [&](OptionReader& read) {
    read.read_declared(settings);
    read.read_declared(options);
    read("transforms", transforms);
  });
  for (const std::string& name : transforms.value_or(std::vector<std::string>())) {
    if (name == "tokenmask" || name == "bart") options.src.specials.emplace_back(transforms::kMask);
  }
  Fields fields = build(options, settings);
  fields.transforms = std::move(transforms);
  return fields;
}

Fields Fields::from_json(Json json) {
  const bool is_native_format = json.get<std::string_view>("format", "") == kFormat;
  if (is_native_format && json["version"].unsigned_integer() > kVersion)
    json["version"].fail("a newer tokenmill wrote these fields; upgrade to read them");
  const FieldSettings settings =
      is_native_format ? read_settings(json) : read_opennmt_vocab_settings(json);
  const Vocab source = read_vocab(json["src"], settings);
  Fields fields{settings, source,
                settings.share_vocab ? source : read_vocab(json["tgt"], settings)};
  const auto add_feature = [&](std::string_view name, Json tokens) {
    fields.features.push_back({std::string(name), read_vocab(tokens, settings)});
  };
  if (const auto features = json.find("src_feats"); features && is_native_format) {
    features->for_each_member(add_feature);
  } else if (features) {
    features->for_each_item(
        [&](Json tokens) { add_feature(fmt::format("feat{}", fields.features.size()), tokens); });
  }
  for (const std::string& token : {settings.get_start_token(), settings.eos_token}) {
    if (!token.empty() && !fields.tgt.find(token))
      json.fail(fmt::format("the target's vocabulary lacks {}", quote(token)));
  }
  if (const auto specials = json.find("extra_specials")) specials->read(fields.extra_specials);
  if (const auto transforms = json.find("transforms")) transforms->read(fields.transforms);
  return fields;
}

Fields Fields::load(const std::string& path) {
  if (const auto status = get_default_storage().get_status(path);
      status && status->kind == FileStatus::Kind::kDirectory)
    return load(join_path(path, kFieldsName));
  const SharedBytes file = get_default_storage().map(path);
  // A PyTorch checkpoint is a ZIP archive, which starts with "PK", or a pickle, which starts with
  // 0x80.
  if (file.bytes.starts_with("PK") || file.bytes.starts_with('\x80'))
    throw DataError(
        path +
        ": this is a pickle, which is never loaded; pass a checkpoint's token lists instead");
  return from_json(JsonDocument(file.bytes, path).get_root());
}

void Fields::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("format", kFormat);
    out.member("version", kVersion);
    write_options(out, settings);
    out.member("extra_specials", extra_specials);
    out.member("transforms", transforms);
    out.member("src", src.get_tokens());
    if (!settings.share_vocab) out.member("tgt", tgt.get_tokens());
    out.key("src_feats").object([&] {
      for (const auto& [name, vocab] : features) out.member(name, vocab.get_tokens());
    });
  });
}

void Fields::save(const std::string& path, bool overwrite) const {
  if (!overwrite && get_default_storage().get_status(path))
    throw UsageError(path + ": the file exists; choose another path, or set `overwrite`");
  get_default_storage().write(path, to_json(*this, /*pretty=*/true) + "\n");
}

}  // namespace tokenmill::translation
