#pragma once

#include "tokenmill/formats/svmlight/item_format_options.h"

namespace tokenmill {

/// json/options.h describes `declare`. A match id is FATE's optional identifier of a row, in
/// addition to its key. An item is an `index:value` pair of a svmlight row, or a tag of a tag row.
void declare(ItemFormatOptions& items, auto&& option) {
  option("with_label", items.with_label,
         "Whether svmlight or tag rows that start with a key have a label.");
  option("with_match_id", items.with_match_id,
         "Whether svmlight or tag rows that start with a key have a match_id, before any label.");
  option("id_range", items.id_range,
         "The number of match ids in a svmlight or tag row. Several are named match_id0, match_id1 "
         "and so on.");
  option("item_delimiter", items.item_delimiter,
         "The character between the items of a svmlight or tag row, in addition to delimiter.");
  option("tag_with_value", items.tag_with_value,
         "Whether each tag has a value after it. Otherwise its value is 1.");
  option("tag_value_delimiter", items.tag_value_delimiter, "The text between a tag and its value.");
}

}  // namespace tokenmill
