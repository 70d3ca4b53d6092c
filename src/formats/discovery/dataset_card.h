#pragma once

#include <string>

#include "formats/discovery/file_discovery.h"

namespace tokenmill {

/// Throws DataError if the YAML front matter of the Hugging Face dataset card at `card_path`
/// declares `data_files`, and no single split of a single config contains all files of `discovery`.
/// The message lists the declared paths.
void check_dataset_card(Storage& storage, const std::string& card_path, const Discovery& discovery);

}  // namespace tokenmill
