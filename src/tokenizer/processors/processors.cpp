#include "tokenizer/processors/processors.h"

#include "tokenizer/component_json.h"

namespace tokenmill {

std::shared_ptr<const PostProcessor> PostProcessor::from_json(Json json) {
  using namespace processors;
  // The third member of an entry is the key that identifies the type if `json` has no "type".
  return make_component(json, std::to_array<ComponentFactory<PostProcessor>>({
                                  {"TemplateProcessing", make_template, "single"},
                                  {"RobertaProcessing", make_roberta, "trim_offsets"},
                                  {"BertProcessing", make_bert, "sep"},
                                  {"ByteLevel", make_byte_level},
                                  {"Sequence", make_sequence},
                              }));
}

Encoding PostProcessor::apply(std::vector<Encoding> encodings, bool add_special_tokens) const {
  for (std::uint32_t sequence_index = 0; sequence_index < encodings.size(); ++sequence_index) {
    encodings[sequence_index].set_sequence_id(sequence_index);
    encodings[sequence_index].set_type_id(sequence_index);
    for (Encoding& window : encodings[sequence_index].overflowing())
      window.set_sequence_id(sequence_index);
  }
  process(encodings, add_special_tokens);
  return Encoding::merge(std::move(encodings));
}

}  // namespace tokenmill
