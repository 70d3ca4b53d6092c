#include "tokenmill/fields/chat/chat_field.h"
#include "tokenmill/fields/field_registry.h"
#include "tokenmill/fields/text/text_field.h"
#include "tokenmill/fields/value/value_field.h"
#include "tokenmill/tabular/features_field.h"
#include "tokenmill/translation/words_field.h"

namespace tokenmill {

const FieldRegistry& get_built_in_field_types() {
  static const FieldRegistry registry{
      &TextFieldOptions::get_type(),      //
      &ValueFieldOptions::get_type(),     //
      &WordsFieldOptions::get_type(),     //
      &FeaturesFieldOptions::get_type(),  //
      &ChatFieldOptions::get_type(),      //
  };
  return registry;
}

const FieldReaderFactory& get_built_in_reader_factory() { return get_built_in_field_types(); }

}  // namespace tokenmill
