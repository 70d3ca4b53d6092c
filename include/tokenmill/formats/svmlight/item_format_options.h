#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tokenmill {

/// The layout of the rows of svmlight and tag files, which have no header. A row has leading cells
/// (a key, match ids, a label) and then items, which are `index:value` pairs or tags. The option
/// names are those of FATE, the federated learning framework. src/formats/svmlight/item_options.h
/// describes each option.
struct ItemFormatOptions {
  /// Throws OptionError for a value that is out of range.
  void validate() const;

  bool with_label = false;
  /// Whether the key is followed by match ids, which identify the row across tables, for joins.
  bool with_match_id = false;
  /// The number of match ids in each row.
  std::uint32_t id_range = 1;
  std::optional<std::string> item_delimiter;
  std::optional<bool> tag_with_value;
  std::string tag_value_delimiter = ":";
};

}  // namespace tokenmill
