#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/text/normalized_string.h"

/// Byte-level vocabularies represent each byte as a printable character.
namespace tokenmill::byte_alphabet {

/// Returns the UTF-8 encoding of the character that represents `byte`.
std::string_view encode_byte(std::uint8_t byte);

/// Writes the characters that represent `bytes` to `out`, which needs a capacity of twice
/// `bytes.size()`. Returns the end of the output.
char* encode_bytes(std::string_view bytes, char* out);

/// Replaces each byte of `text` with the character that represents it.
void encode_in_place(NormalizedString& text);

/// Appends the bytes that `token` represents to `bytes`. Returns false and appends nothing if
/// `token` has a character outside the alphabet.
bool append_decoded_bytes(std::string_view token, std::string& bytes);

/// The options shared by the ByteLevel pre-tokenizer, post-processor and decoder.
struct Options {
  explicit Options(Json json);
  void write_json(JsonWriter& out) const;

  bool add_prefix_space;
  bool trim_offsets;
  bool use_regex;
};

}  // namespace tokenmill::byte_alphabet
