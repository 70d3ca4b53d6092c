#include "tokenizer/byte_alphabet.h"

#include <cstring>

#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill::byte_alphabet {
namespace {

constexpr std::int16_t kNoByte = -1;

struct AlphabetTables {
  // For each byte: up to two bytes of UTF-8, then their count.
  std::array<std::array<char, 3>, 256> encoded_chars{};
  // For each code point: the byte that it represents, or `kNoByte`. The 68 unprintable bytes map to
  // U+0100 through U+0143, which determines the size.
  std::array<std::int16_t, 0x144> bytes{};
};

// Printable Latin-1 bytes map to themselves, and the other bytes map to U+0100 and up.
constexpr AlphabetTables kAlphabetTables = [] {
  AlphabetTables tables;
  tables.bytes.fill(kNoByte);
  int next_code_point = 0x100;
  for (std::int16_t byte = 0; byte < 256; ++byte) {
    const bool is_printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const int code_point = is_printable ? byte : next_code_point++;
    tables.bytes[code_point] = byte;
    tables.encoded_chars[byte] = {
        static_cast<char>(code_point < 0x80 ? code_point : 0xC0 | (code_point >> 6)),
        static_cast<char>(0x80 | (code_point & 0x3F)),
        static_cast<char>(code_point < 0x80 ? 1 : 2)};
  }
  return tables;
}();

}  // namespace

std::string_view encode_byte(std::uint8_t byte) {
  return {kAlphabetTables.encoded_chars[byte].data(),
          static_cast<std::size_t>(kAlphabetTables.encoded_chars[byte][2])};
}

char* encode_bytes(std::string_view bytes, char* out) {
  for (const std::uint8_t byte : utf8::as_bytes(bytes)) {
    std::memcpy(out, kAlphabetTables.encoded_chars[byte].data(), 2);
    out += kAlphabetTables.encoded_chars[byte][2];
  }
  return out;
}

void encode_in_place(NormalizedString& text) {
  Rewrite rewrite(text);
  const std::string_view bytes = text.get_text();
  for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
    const std::string_view encoded_char = encode_byte(utf8::get_byte(bytes, offset));
    if (encoded_char.size() > 1) rewrite.replace({offset, offset + 1}, encoded_char);
  }
  rewrite.commit();
}

bool append_decoded_bytes(std::string_view token, std::string& bytes) {
  const std::size_t original_size = bytes.size();
  bytes.append(token);
  char* out = &bytes[original_size];
  for (std::size_t offset = 0; offset < token.size();) {
    const char32_t code_point = utf8::decode_next(token, offset);
    if (code_point >= kAlphabetTables.bytes.size() ||
        kAlphabetTables.bytes[code_point] == kNoByte) {
      bytes.resize(original_size);
      return false;
    }
    *out++ = static_cast<char>(kAlphabetTables.bytes[code_point]);
  }
  bytes.resize(out - bytes.data());
  return true;
}

Options::Options(Json json)
    : add_prefix_space(json["add_prefix_space"].boolean()),
      trim_offsets(json["trim_offsets"].boolean()),
      use_regex(json.get("use_regex", true)) {}

void Options::write_json(JsonWriter& out) const {
  write_component(out, "ByteLevel", "add_prefix_space", add_prefix_space, "trim_offsets",
                  trim_offsets, "use_regex", use_regex);
}

}  // namespace tokenmill::byte_alphabet

std::string tokenmill::get_byte_level_alphabet() {
  std::string alphabet;
  for (int byte = 0; byte < 256; ++byte) alphabet += byte_alphabet::encode_byte(byte);
  return alphabet;
}
