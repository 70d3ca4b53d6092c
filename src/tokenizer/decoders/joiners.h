#pragma once

#include <span>
#include <string>

#include "tokenizer/byte_alphabet.h"
#include "tokenizer/decoders/decoders.h"

/// The decoders that concatenate adjacent tokens. The decode table recognizes each by its type.
namespace tokenmill::decoders {

std::string join_strings(std::span<const std::string> strings);

class Fuse final : public Decoder {
 public:
  explicit Fuse(Json /*json*/) {}
  void decode_chain(std::vector<std::string>& tokens) const override {
    tokens = {join_strings(tokens)};
  }
  void write_json(JsonWriter& out) const override { write_component(out, "Fuse"); }
};

class ByteLevel final : public Decoder {
 public:
  explicit ByteLevel(Json json) : options_(json) {}
  static void to_bytes(std::string& token);
  void decode_chain(std::vector<std::string>& tokens) const override;
  void write_json(JsonWriter& out) const override { out.value(options_); }

 private:
  byte_alphabet::Options options_;
};

class ByteFallback final : public Decoder {
 public:
  explicit ByteFallback(Json /*json*/) {}
  /// If a run of byte tokens is not entirely valid UTF-8, each of its bytes decodes to this text.
  static constexpr std::string_view kReplacementChar = "\uFFFD";
  void decode_chain(std::vector<std::string>& tokens) const override;
  void write_json(JsonWriter& out) const override { write_component(out, "ByteFallback"); }
};

template <class Joiner>
Pointer make_joiner(Json json) {
  return std::make_shared<Joiner>(json);
}

}  // namespace tokenmill::decoders
