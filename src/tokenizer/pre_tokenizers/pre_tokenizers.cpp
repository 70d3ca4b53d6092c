#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

#include "tokenizer/component_json.h"

namespace tokenmill {

std::shared_ptr<const PreTokenizer> PreTokenizer::from_json(Json json) {
  using namespace pre_tokenizers;
  return make_component(json, std::to_array<ComponentFactory<PreTokenizer>>({
                                  {"BertPreTokenizer", make_bert},
                                  {"ByteLevel", make_byte_level},
                                  {"CharDelimiterSplit", make_char_delimiter},
                                  {"Digits", make_digits},
                                  {"FixedLength", make_fixed_length},
                                  {"Metaspace", make_metaspace},
                                  {"Punctuation", make_punctuation},
                                  {"Sequence", make_sequence},
                                  {"Split", make_split},
                                  {"UnicodeScripts", make_unicode_scripts},
                                  {"Whitespace", make_whitespace},
                                  {"WhitespaceSplit", make_whitespace_split},
                              }));
}

}  // namespace tokenmill
