#pragma once

#include <string_view>

#include "tokenmill/json/json.h"

namespace tokenmill {

/// Returns the name of the class that transformers 5 selects from tokenizer_config.json and
/// config.json, without the suffix "Fast". The name is empty if no class is declared or registered,
/// or if the model type selects the generic class, which uses the pipeline in the tokenizer file
/// unchanged. The result may point into either document.
std::string_view select_class_name(Json tokenizer_config, Json model_config);

/// Returns whether config.json describes a Mistral model that was saved by transformers 4. A config
/// without "transformers_version" counts as saved by transformers 4.
bool is_mistral_saved_by_transformers_4(Json model_config);

}  // namespace tokenmill
