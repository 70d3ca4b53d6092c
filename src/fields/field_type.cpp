#include "tokenmill/fields/field_type.h"

#include <utility>

namespace tokenmill {

const std::string& FieldOptions::get_name() const { return type_->get_field_name(*this); }
std::vector<ColumnRequest> FieldOptions::get_columns() const { return type_->get_columns(*this); }
const std::string* FieldOptions::find_tokenizer() const { return type_->find_tokenizer(*this); }

std::string* FieldOptions::find_tokenizer() {
  return const_cast<std::string*>(std::as_const(*this).find_tokenizer());
}

}  // namespace tokenmill
