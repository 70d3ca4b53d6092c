#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill {

std::shared_ptr<const Normalizer> Normalizer::from_json(Json json) {
  using namespace normalizers;
  // An entry's third member is the key that identifies the component in a file with no "type".
  return make_component(json, std::to_array<ComponentFactory<Normalizer>>({
                                  {"BertNormalizer", make_bert, "clean_text"},
                                  {"ByteLevel", make_byte_level},
                                  {"Lowercase", make_lowercase},
                                  {"NFC", make_unicode},
                                  {"NFD", make_unicode},
                                  {"NFKC", make_unicode},
                                  {"NFKD", make_unicode},
                                  {"Nmt", make_nmt},
                                  {"Precompiled", make_precompiled, "precompiled_charsmap"},
                                  {"Prepend", make_prepend, "prepend"},
                                  {"Replace", make_replace, "pattern"},
                                  {"Sequence", make_sequence, "normalizers"},
                                  {"Strip", make_strip, "strip_left"},
                                  {"StripAccents", make_strip_accents},
                              }));
}

}  // namespace tokenmill
