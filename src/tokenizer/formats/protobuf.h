#pragma once

#include <cstdint>
#include <string_view>

#include "base/varint.h"
#include "tokenmill/base/error.h"

namespace tokenmill::formats {

/// A field of a protocol buffer message. A varint field sets `value`; other fields set `bytes`.
struct ProtoField {
  std::uint64_t number = 0;
  std::uint64_t value = 0;
  std::string_view bytes;
};

/// Calls `visit(field)` for each field of `message`. Throws DataError if `message` is malformed.
template <class Visit>
void for_each_proto_field(std::string_view message, const Visit& visit) {
  constexpr const char* kTruncatedMessage = "the file is truncated or has a different format";
  const auto read_bytes = [&](std::uint64_t size) {
    if (size > message.size()) throw DataError(kTruncatedMessage);
    const std::string_view bytes = message.substr(0, size);
    message.remove_prefix(size);
    return bytes;
  };
  const auto read_varint = [&] {
    if (const auto value = consume_varint(message)) return *value;
    throw DataError(kTruncatedMessage);
  };
  while (!message.empty()) {
    const std::uint64_t tag = read_varint();
    // A tag holds the field number, and the wire type in its low 3 bits.
    ProtoField field{tag >> 3};
    switch (tag & 7) {
      case 0:  // VARINT
        field.value = read_varint();
        break;
      case 1:  // I64
        field.bytes = read_bytes(8);
        break;
      case 2:  // LEN: a size, then that many bytes
        field.bytes = read_bytes(read_varint());
        break;
      case 5:  // I32
        field.bytes = read_bytes(4);
        break;
      default:
        throw DataError("the file has a different format");
    }
    visit(field);
  }
}

}  // namespace tokenmill::formats
