#include "tokenizer/saved_settings.h"

namespace tokenmill {
namespace {

constexpr std::string_view kEncodeSpecialTokensKey = "encode_special_tokens";

}  // namespace

SavedSettings::SavedSettings(Json model)
    : encode_special_tokens_(model.find<bool>(kEncodeSpecialTokensKey)) {}

std::optional<bool> SavedSettings::find_encode_special_tokens(const Definition& definition) {
  const auto* settings = dynamic_cast<const SavedSettings*>(definition.model.get());
  return settings != nullptr ? settings->encode_special_tokens_ : std::nullopt;
}

std::string SavedSettings::format_json(const Definition& definition,
                                       std::optional<bool> encode_special_tokens, bool pretty) {
  if (!encode_special_tokens) return to_json(definition, pretty);
  const JsonDocument document(to_json(definition), "the tokenizer");
  JsonWriter out(pretty);
  const auto copy_member = [&](std::string_view key, Json value) { value.write(out.key(key)); };
  out.object([&] {
    document.get_root().for_each_member([&](std::string_view key, Json value) {
      if (key != "model") return copy_member(key, value);
      out.key(key).object([&] {
        value.for_each_member(copy_member);
        out.member(kEncodeSpecialTokensKey, encode_special_tokens);
      });
    });
  });
  return out.take();
}

}  // namespace tokenmill
