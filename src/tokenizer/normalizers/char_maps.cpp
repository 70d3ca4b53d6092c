// The normalizers that have no options and map each character independently.

#include "text/unicode/char_maps.h"

#include "text/unicode/unicode_tables.h"
#include "tokenizer/byte_alphabet.h"
#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill::normalizers {
namespace {

class CharMap final : public CharwiseNormalizer {
 public:
  CharMap(std::string_view type, void (*map)(NormalizedString&)) : type_(type), map_(map) {}
  void normalize(NormalizedString& text) const override { map_(text); }
  void write_json(JsonWriter& out) const override { write_component(out, type_); }

 private:
  std::string_view type_;
  void (*map_)(NormalizedString&);
};

void strip_accents(NormalizedString& text) {
  static const CharFinder marks{CharSet(unicode::kMark)};
  remove_chars(text, marks);
}

void clean_for_nmt(NormalizedString& text) {
  static const CharFinder removed{CharSet(unicode::kRemovedByNmt)};
  static const CharFinder spaces{CharSet(unicode::kSpaceForNmt)};
  remove_chars(text, removed);
  map_chars(text, spaces, [](char32_t, std::string_view, char* out) {
    *out = ' ';
    return out + 1;
  });
}

}  // namespace

Pointer make_byte_level(Json /*json*/) {
  return std::make_shared<CharMap>("ByteLevel", byte_alphabet::encode_in_place);
}
Pointer make_lowercase(Json /*json*/) { return std::make_shared<CharMap>("Lowercase", lowercase); }
Pointer make_nmt(Json /*json*/) { return std::make_shared<CharMap>("Nmt", clean_for_nmt); }
Pointer make_strip_accents(Json /*json*/) {
  return std::make_shared<CharMap>("StripAccents", strip_accents);
}

}  // namespace tokenmill::normalizers
