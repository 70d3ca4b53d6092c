#include "tokenizer/decoders/joiners.h"

#include "text/utf8.h"
#include "tokenizer/models/models.h"

namespace tokenmill::decoders {

std::string join_strings(std::span<const std::string> strings) {
  std::string text;
  for (const std::string& part : strings) text += part;
  return text;
}

void ByteLevel::to_bytes(std::string& token) {
  // A token with characters outside the byte alphabet, such as an added token, is left unchanged.
  if (std::string bytes; byte_alphabet::append_decoded_bytes(token, bytes))
    token = std::move(bytes);
}

void ByteLevel::decode_chain(std::vector<std::string>& tokens) const {
  for (std::string& token : tokens) to_bytes(token);
  tokens = {utf8::replace_invalid(join_strings(tokens))};
}

void ByteFallback::decode_chain(std::vector<std::string>& tokens) const {
  std::vector<std::string> result;
  std::string byte_run;
  const auto flush_byte_run = [&] {
    if (utf8::find_invalid(byte_run)) {
      result.insert(result.end(), byte_run.size(), std::string(kReplacementChar));
    } else if (!byte_run.empty()) {
      result.push_back(byte_run);
    }
    byte_run.clear();
  };
  for (std::string& token : tokens) {
    if (const auto byte = models::ByteTokens::parse_byte(token)) {
      byte_run += static_cast<char>(*byte);
      continue;
    }
    flush_byte_run();
    result.push_back(std::move(token));
  }
  flush_byte_run();
  tokens = std::move(result);
}

}  // namespace tokenmill::decoders
