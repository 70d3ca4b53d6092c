#pragma once

#include <memory>

#include "tokenmill/tokenizer/components.h"

namespace tokenmill::processors {

using Pointer = std::shared_ptr<const PostProcessor>;

Pointer make_bert(Json json);
Pointer make_byte_level(Json json);
Pointer make_roberta(Json json);
Pointer make_sequence(Json json);
Pointer make_template(Json json);

}  // namespace tokenmill::processors
