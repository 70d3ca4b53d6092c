#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <typeindex>
#include <vector>

#include "tokenmill/dataset/source_weight.h"
#include "tokenmill/formats/rows.h"

namespace tokenmill {

/// The options of a source that field types declare: at most one struct for each SourceOptionGroup.
class SourceFieldOptions {
 public:
  /// Returns the struct of this type, or a default one if none is set.
  template <class Options>
  [[nodiscard]] Options get() const {
    const auto entry = options_.find(typeid(Options));
    return entry == options_.end() ? Options() : std::any_cast<Options>(entry->second);
  }
  template <class Options>
  void set(Options options) {
    options_[typeid(Options)] = std::move(options);
  }

 private:
  std::map<std::type_index, std::any> options_;
};

/// One source of a recipe.
struct SourceOptions {
  std::string name = "input";
  std::vector<std::string> paths;
  ReadOptions read;
  /// An alternative to `paths`: maps each column name to a text file with one line per row.
  std::map<std::string, std::string> files;
  std::optional<SourceWeight> weight;
  SourceFieldOptions field_options;
};

}  // namespace tokenmill
