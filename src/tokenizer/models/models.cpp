#include "tokenizer/models/models.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

std::shared_ptr<const Model> Model::from_json(Json json) {
  return models::make_model(json, PlanArchive::get_disabled());
}

namespace models {

Pointer make_model(Json json, PlanArchive& archive) {
  if (!json.find("type") && json["vocab"].is_array()) return make_unigram(json, archive);
  const auto factories = std::to_array<ComponentFactory<Model, PlanArchive>>({
      {"BPE", make_bpe, "merges"},
      {"WordPiece", make_word_piece, "max_input_chars_per_word"},
      {"WordLevel", make_word_level, "vocab"},
      {"Unigram", make_unigram},
  });
  return make_component(json, factories, archive);
}

Vocabulary read_vocabulary(Json model, PlanArchive& archive) {
  return archive.get_or_build([&] { return Vocabulary::from_json(model["vocab"]); });
}

TokenId get_unknown_id(const Vocabulary& vocabulary, std::string_view unk_token) {
  const auto id = vocabulary.find_id(unk_token);
  if (!id)
    throw DataError("the text needs the unk_token " + quote(unk_token) +
                    ", which is not in the vocabulary");
  return *id;
}

ByteTokens::ByteTokens(const Vocabulary& vocabulary) {
  for (std::size_t byte = 0; byte < ids_.size(); ++byte)
    ids_[byte] = vocabulary.find_id(fmt::format("<0x{:02X}>", byte));
}

bool ByteTokens::can_encode(std::string_view text) const {
  return std::ranges::all_of(utf8::as_bytes(text),
                             [&](std::uint8_t byte) { return ids_[byte].has_value(); });
}

std::optional<std::uint8_t> ByteTokens::parse_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  std::uint8_t byte = 0;
  return std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5] ? std::optional(byte)
                                                                          : std::nullopt;
}

}  // namespace models
}  // namespace tokenmill
