#pragma once

#include <memory>

#include "base/names.h"
#include "tokenizer/pre_tokenizers/steps.h"

namespace tokenmill::pre_tokenizers {

using Pointer = std::shared_ptr<const PreTokenizer>;

inline constexpr EnumNames<5> kBehaviors{"Removed", "Isolated", "MergedWithPrevious",
                                         "MergedWithNext", "Contiguous"};

Pointer make_bert(Json json);
Pointer make_byte_level(Json json);
Pointer make_char_delimiter(Json json);
Pointer make_digits(Json json);
Pointer make_fixed_length(Json json);
Pointer make_metaspace(Json json);
Pointer make_punctuation(Json json);
Pointer make_sequence(Json json);
Pointer make_split(Json json);
Pointer make_unicode_scripts(Json json);
Pointer make_whitespace(Json json);
Pointer make_whitespace_split(Json json);

}  // namespace tokenmill::pre_tokenizers
