#pragma once

#include <string>
#include <vector>

#include "tokenmill/json/option_description.h"

namespace tokenmill {

struct OptionSection {
  std::string title;
  std::string description;
  OptionDescriptions options;
};

/// Returns the options of a loader, of its stages and of its transforms.
/// The first section is the loader's.
std::vector<OptionSection> list_loader_options();

}  // namespace tokenmill
