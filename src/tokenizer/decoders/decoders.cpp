#include "tokenizer/decoders/decoders.h"

#include "tokenizer/decoders/joiners.h"

namespace tokenmill {

std::shared_ptr<const Decoder> Decoder::from_json(Json json) {
  using namespace decoders;
  return make_component(json, std::to_array<ComponentFactory<Decoder>>({
                                  {"BPEDecoder", make_bpe},
                                  {"ByteFallback", make_joiner<ByteFallback>},
                                  {"ByteLevel", make_joiner<ByteLevel>},
                                  {"CTC", make_ctc},
                                  {"Fuse", make_joiner<Fuse>},
                                  {"Metaspace", make_metaspace},
                                  {"Replace", make_replace},
                                  {"Sequence", make_sequence},
                                  {"Strip", make_strip},
                                  {"WordPiece", make_word_piece},
                              }));
}

std::string Decoder::decode(std::vector<std::string> tokens) const {
  decode_chain(tokens);
  return decoders::join_strings(tokens);
}

}  // namespace tokenmill
