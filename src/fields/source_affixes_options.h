#pragma once

#include "tokenmill/fields/source_affixes.h"

namespace tokenmill {

/// json/options.h describes `declare`.
void declare(SourceAffixes& affixes, auto&& option) {
  auto& [src, tgt] = affixes.sides;
  option("src_prefix", src.prefix,
         "Text inserted before the column src, by the prefix transform or by a text field.");
  option("tgt_prefix", tgt.prefix,
         "Text inserted before the column tgt, by the prefix transform or by a text field.");
  option("src_suffix", src.suffix,
         "Text appended to the column src, by the suffix transform or by a text field.");
  option("tgt_suffix", tgt.suffix,
         "Text appended to the column tgt, by the suffix transform or by a text field.");
}

}  // namespace tokenmill
