#include "fields/declared_field_type.h"
#include "fields/saved_tokenizer.h"
#include "fields/text/text_field_reader.h"
#include "tokenmill/fields/source_affixes.h"
#include "tokenmill/fields/text/text_field.h"

namespace tokenmill {

void declare(TextFieldOptions& field, auto&& option) {
  option("column", field.column, kColumnOptionDoc);
  option("tokenizer", field.tokenizer,
         "A tokenizer.json, a directory that contains one, a SentencePiece model or a Hub name.");
  option("eos", field.eos, "The token that ends each document: auto, none or the token itself.");
  option(
      "dtype", field.dtype,
      "The integer type of stored ids. auto chooses by the largest id; uint32 is stored as int32.",
      EnumNames<4>{"auto", "uint16", "int32", "uint32"});
  option("add_special_tokens", field.add_special_tokens,
         "Add the tokenizer's own tokens, such as BOS.");
  option("parse_special_tokens", field.parse_special_tokens,
         "Encode the text of a special token inside a document as that token.");
  option("prefix", field.prefix,
         "Inserted before each document: tokens, such as a language tag, or text that contains a "
         "space.");
  option("suffix", field.suffix,
         "Appended to each document, before the EOS: tokens, or text that contains a space.");
  option("keep_empty", field.keep_empty, "Keep documents that have no tokens.");
}

namespace {

class TextFieldType final : public DeclaredFieldType<TextFieldOptions, TextFieldReader> {
 public:
  TextFieldType()
      : DeclaredFieldType({.name = "text",
                           .description = "A string, stored as token ids.",
                           .stored_file_patterns = {kSavedTokenizerPattern},
                           .reads_documents = true,
                           .is_default_split_key = true,
                           .source_option_groups = {&SourceAffixes::get_group()}}) {}

  [[nodiscard]] bool reads_source_option(const FieldOptions& field,
                                         std::string_view key) const override {
    const std::string column = get_columns(field)[0].name;
    return key == column + "_prefix" || key == column + "_suffix";
  }

  [[nodiscard]] std::unique_ptr<Field> create_field(const FieldOptions& field,
                                                    const FieldContext& context) const override {
    return make_text_field(get_options(field), context.tokenizer_path,
                           context.stored_tokenizer_name, context.sources);
  }
};

}  // namespace

const FieldType& TextFieldOptions::get_type() {
  static const TextFieldType type;
  return type;
}

}  // namespace tokenmill
