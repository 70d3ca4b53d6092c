#pragma once

#include <string>

#include "base/checksum.h"
#include "base/lazy.h"
#include "tokenmill/fields/field.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

/// Matches every `FieldContext::stored_tokenizer_name`.
inline constexpr std::string_view kSavedTokenizerPattern = "*tokenizer.json";

/// A field's tokenizer as its dataset stores it. It is serialized in canonical form, so that the
/// fingerprint does not depend on the original file's formatting.
class SavedTokenizer {
 public:
  SavedTokenizer(Tokenizer tokenizer, std::string name)
      : tokenizer_(std::move(tokenizer)), name_(std::move(name)) {}

  [[nodiscard]] StoredFile get_stored_file() const {
    return {name_, serialized_.get(tokenizer_).json};
  }
  void write_json(JsonWriter& out) const {
    out.object([&] {
      out.member("file", name_);
      out.member("fingerprint", serialized_.get(tokenizer_).fingerprint);
      out.member("id_limit", tokenizer_.get_id_limit());
    });
  }

 private:
  struct Serialized {
    explicit Serialized(const Tokenizer& tokenizer)
        : json(to_json(tokenizer.get_definition())), fingerprint(Checksum::compute(json)) {}
    std::string json;
    std::string fingerprint;
  };

  Tokenizer tokenizer_;
  std::string name_;
  Lazy<Serialized> serialized_;
};

}  // namespace tokenmill
