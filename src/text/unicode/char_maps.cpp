#include "text/unicode/char_maps.h"

#include <utf8proc.h>

#include "text/unicode/unicode_tables.h"

namespace tokenmill {

void lowercase(NormalizedString& target) {
  static const CharFinder finder(CharSet(unicode::kChangedByLowercase) & ~CharSet{{0, 0x7F}});
  Rewrite::map_bytes(target, [](char byte) {
    return static_cast<char>(byte + (byte >= 'A' && byte <= 'Z' ? 'a' - 'A' : 0));
  });
  map_chars(target, finder, [](char32_t code_point, std::string_view, char* out) {
    // The only character whose lowercase form is two characters.
    if (code_point == U'İ') return std::ranges::copy(std::string_view("i\u0307"), out).out;
    return out + utf8proc_encode_char(utf8proc_tolower(static_cast<utf8proc_int32_t>(code_point)),
                                      reinterpret_cast<utf8proc_uint8_t*>(out));
  });
}

}  // namespace tokenmill
