#pragma once

#include <memory>
#include <optional>

#include "tokenizer/component_json.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill::normalizers {

using Pointer = std::shared_ptr<const Normalizer>;

/// A normalizer that maps each character independently.
class CharwiseNormalizer : public Normalizer {
 public:
  [[nodiscard]] bool can_split(SplitContext& context) const override {
    normalize(context.left);
    normalize(context.right);
    return !context.left.empty() && !context.right.empty();
  }
};

/// If `normalizer` only replaces each space with one character, returns that character.
std::optional<char32_t> find_space_replacement(const Normalizer& normalizer);

Pointer make_bert(Json json);
Pointer make_byte_level(Json json);
Pointer make_lowercase(Json json);
Pointer make_nmt(Json json);
Pointer make_precompiled(Json json);
Pointer make_prepend(Json json);
Pointer make_replace(Json json);
Pointer make_sequence(Json json);
Pointer make_strip(Json json);
Pointer make_strip_accents(Json json);
Pointer make_unicode(Json json);

}  // namespace tokenmill::normalizers
