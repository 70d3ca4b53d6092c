#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tokenmill/fields/field_type.h"

namespace tokenmill {

enum class IdWidth : std::uint8_t { kAuto, kUint16, kInt32, kUint32 };

/// The options of a recipe's text field. src/fields/text/text_field_type.cpp describes each one.
struct TextFieldOptions {
  static const FieldType& get_type();

  std::string name = "text";
  std::optional<std::string> column;
  std::string tokenizer;
  std::string eos = "auto";
  IdWidth dtype = IdWidth::kAuto;
  bool add_special_tokens = true;
  bool parse_special_tokens = false;
  std::vector<std::string> prefix;
  std::vector<std::string> suffix;
  bool keep_empty = false;
};

inline std::vector<ColumnRequest> get_column_requests(const TextFieldOptions& options) {
  return {{.name = options.column.value_or(options.name), .remedy = "name it with `column`"}};
}

/// Creates a field that encodes strings as token ids. `tokenizer_path` is the local path for
/// `options.tokenizer`, and the dataset stores the tokenizer as `stored_name`. Throws OptionError
/// if no EOS can be selected or `options.dtype` is too narrow. `sources` supply the prefix and
/// suffix that each source adds to its documents.
std::unique_ptr<Field> make_text_field(TextFieldOptions options, const std::string& tokenizer_path,
                                       std::string stored_name = "tokenizer.json",
                                       std::span<const SourceOptions> sources = {});

}  // namespace tokenmill
