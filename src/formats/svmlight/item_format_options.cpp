#include "tokenmill/formats/svmlight/item_format_options.h"

#include <fmt/format.h>

#include "tokenmill/base/error.h"

namespace tokenmill {

void ItemFormatOptions::validate() const {
  if (item_delimiter && item_delimiter->size() != 1)
    throw OptionError("item_delimiter",
                      "item_delimiter must be one ASCII character, got " + quote(*item_delimiter));
  if (tag_value_delimiter.empty())
    throw OptionError("tag_value_delimiter", "tag_value_delimiter cannot be empty");
  if (id_range < 1 || id_range > 1000)
    throw OptionError("id_range", fmt::format("id_range must be from 1 to 1000, got {}", id_range));
}

}  // namespace tokenmill
