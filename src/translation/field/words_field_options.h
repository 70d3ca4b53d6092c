#pragma once

#include "base/names.h"
#include "tokenmill/translation/words_field.h"
#include "translation/vocab/options.h"

namespace tokenmill {

/// json/options.h describes `declare`.
void declare(WordsFieldOptions& field, auto&& option) {
  option("src_column", field.src_column, "The column that contains the source text.");
  option("tgt_column", field.tgt_column, "The column that contains the target text.");
  option("align_column", field.align_column,
         "The column that contains word alignment pairs such as 0-1, for lambda_align.");
  declare(field.settings, option);
  declare(field.vocabs, option);
  option("src_feats_defaults", field.src_feats_defaults,
         "The default feature labels for a source line whose words have none.");
  option("vocab_from", field.vocab_from,
         "The path of a saved fields.json, a dataset with a words field, or eole's vocab.json. "
         "Its ids are used instead of the other vocabulary options.");
  option("n_sample", field.n_sample,
         "The number of examples in each source whose words are counted, or -1 for all. The "
         "default is 5000 for tokenmill vocab, and all for tokenmill prepare.");
  option("seed", field.seed, "The seed of random transforms while words are counted.");
  option("skip_empty_level", field.skip_empty_level,
         "How to report a row that is dropped because one of its lines is empty.",
         EnumNames<3>{"silent", "warning", "error"});
  option("transforms", field.transforms,
         "The transforms to apply, in order: any of filtertoolong, filtertooshort, prefix, suffix, "
         "sentencepiece, bpe, tokendrop, tokenmask, switchout, bart, filterfeats, inferfeats and "
         "those that you register.");
  declare(field.transform_options, option);
}

}  // namespace tokenmill
