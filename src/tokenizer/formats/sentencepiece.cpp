#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/bits.h"
#include "text/base64.h"
#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenizer/formats/formats.h"
#include "tokenizer/formats/protobuf.h"

namespace tokenmill::formats {
namespace {

// The field numbers and enum values in this file are from sentencepiece_model.proto.
enum class PieceType : std::uint8_t {
  kNormal = 1,
  kUnknown,
  kControl,
  kUserDefined,
  kUnused,
  kByte
};
using enum PieceType;

struct ProtoPiece {
  std::string_view text;
  float score = 0;
  PieceType type = kNormal;

  explicit ProtoPiece(std::string_view message) {
    for_each_proto_field(message, [&](ProtoField field) {
      if (field.number == 1) text = field.bytes;
      if (field.number == 2 && field.bytes.size() == 4) score = load<float>(field.bytes.data());
      if (field.number == 3) type = static_cast<PieceType>(field.value);
    });
    if (text.empty() || utf8::find_invalid(text) || !std::isfinite(score))
      throw DataError("a piece is malformed");
  }
};

struct ModelProto {
  std::vector<ProtoPiece> pieces;
  bool is_bpe = false;
  bool byte_fallback = false;
  std::string_view eos_piece = "</s>";
  std::string_view charsmap;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  bool escape_whitespaces = true;

  explicit ModelProto(std::string_view message) {
    for_each_proto_field(message, [&](ProtoField field) {
      if (field.number == 1) pieces.emplace_back(field.bytes);
      if (field.number == 2) read_trainer_spec(field.bytes);
      if (field.number == 3) read_normalizer_spec(field.bytes);
    });
    if (select_pieces({kUnknown}).size() != 1)
      throw DataError("the model must have exactly one unknown piece");
    if (pieces.size() > Vocabulary::kMaxId) {
      throw DataError(fmt::format("the model has {} pieces, but the limit is {}", pieces.size(),
                                  Vocabulary::kMaxId));
    }
    if (is_bpe && !select_pieces({kUnused}).empty())
      throw DataError("BPE with unused pieces is not supported");
  }

  void read_trainer_spec(std::string_view message) {
    for_each_proto_field(message, [&](ProtoField field) {
      // Field 3 is the model type: 1 is unigram, 2 is BPE, 3 is word and 4 is char. A char model is
      // BPE without merges.
      if (field.number == 3 && field.value == 3) throw DataError("word models are not supported");
      if (field.number == 3) is_bpe = field.value > 1;
      if (field.number == 24 && field.value != 0)
        throw DataError("treat_whitespace_as_suffix is not supported");
      if (field.number == 35) byte_fallback = field.value != 0;
      if (field.number == 47 && !field.bytes.empty()) eos_piece = field.bytes;
    });
  }

  void read_normalizer_spec(std::string_view message) {
    for_each_proto_field(message, [&](ProtoField field) {
      if (field.number == 2) charsmap = field.bytes;
      if (field.number == 3) add_dummy_prefix = field.value != 0;
      if (field.number == 4) remove_extra_whitespaces = field.value != 0;
      if (field.number == 5) escape_whitespaces = field.value != 0;
    });
  }

  [[nodiscard]] std::vector<Vocabulary::Entry> select_pieces(
      std::initializer_list<PieceType> types) const {
    std::vector<Vocabulary::Entry> entries;
    for (TokenId id = 0; id < pieces.size(); ++id) {
      if (std::ranges::count(types, pieces[id].type) > 0) entries.push_back({pieces[id].text, id});
    }
    return entries;
  }
};

void write_user_symbols(const ModelProto& proto, JsonWriter& out) {
  out.key("sentencepiece").object([&] {
    out.key("symbols").array([&] {
      for (const auto& symbol : proto.select_pieces({kUserDefined})) out.value(symbol.token);
    });
  });
}

void write_replace(JsonWriter& out, std::string_view pattern_kind, std::string_view pattern,
                   std::string_view content) {
  out.object([&] {
    out.member("type", "Replace");
    out.key("pattern").object([&] { out.member(pattern_kind, pattern); });
    out.member("content", content);
  });
}

void write_normalizers(const ModelProto& proto, JsonWriter& out) {
  // Text that normalizes to nothing keeps its prefix, unless extra whitespace is removed.
  const auto write_prefix = [&] {
    if (proto.add_dummy_prefix) write_component(out, "Prepend", "prepend", " ");
  };
  if (!proto.remove_extra_whitespaces) write_prefix();
  if (!proto.charsmap.empty()) {
    out.object([&] {
      out.member("type", "Precompiled");
      out.member("precompiled_charsmap", base64::encode(proto.charsmap));
      write_user_symbols(proto, out);
    });
  }
  if (proto.remove_extra_whitespaces) {
    write_replace(out, "Regex", " {2,}", " ");
    write_replace(out, "Regex", proto.escape_whitespaces ? R"(\A |(?<![ ▁])[ ▁]+\z)" : R"(\A | \z)",
                  "");
    write_prefix();
  }
  if (proto.escape_whitespaces) write_replace(out, "String", " ", "▁");
}

void write_decoders(const ModelProto& proto, JsonWriter& out) {
  write_replace(out, "String", "▁", " ");
  if (proto.byte_fallback) write_component(out, "ByteFallback");
  write_component(out, "Fuse");
  if (proto.add_dummy_prefix) write_component(out, "Strip", "content", " ", "start", 1, "stop", 0);
}

void write_bpe(const ModelProto& proto, MergeRules merge_rules, JsonWriter& out) {
  out.member("type", "BPE");
  out.member("unk_token", proto.select_pieces({kUnknown})[0].token);
  out.member("fuse_unk", true);
  out.member("vocab",
             Vocabulary(proto.select_pieces({kNormal, kUnknown, kControl, kUserDefined, kByte})));
  write_merges(
      Vocabulary(proto.select_pieces({kNormal})),
      [&](TokenId id) { return proto.pieces[id].score; }, out.key("merges"), merge_rules);
  if (!proto.select_pieces({kUserDefined}).empty()) write_user_symbols(proto, out);
}

void write_unigram(const ModelProto& proto, JsonWriter& out) {
  out.member("type", "Unigram");
  out.member("unk_id", proto.select_pieces({kUnknown})[0].id);
  float min_score = 0;
  out.key("vocab").array([&] {
    for (const ProtoPiece& piece : proto.pieces) {
      if (piece.type == kNormal) min_score = std::min(min_score, piece.score);
      // A user-defined symbol outscores any other segmentation of its text, and a longer symbol
      // outscores two shorter ones.
      const double score =
          piece.type == kUserDefined
              ? static_cast<float>(0.1 * static_cast<double>(piece.text.size() - 1))
              : piece.score;
      out.array([&] {
        out.value(piece.text);
        out.value(score);
      });
    }
  });
  out.key("sentencepiece").object([&] {
    // SentencePiece scores an unknown character 10 below the lowest score of a normal piece.
    out.member("unknown_score", static_cast<double>(min_score - 10));
    out.key("ignored").array([&] {
      for (const auto& entry : proto.select_pieces({kUnknown, kControl, kUnused, kByte}))
        out.value(entry.id);
    });
  });
}

std::string convert_model_proto(const ModelProto& proto, MergeRules merge_rules) {
  JsonWriter out;
  const auto write_sequence = [&](std::string_view key, std::string_view list_key,
                                  auto write_components) {
    out.key(key).object([&] {
      out.member("type", "Sequence");
      out.key(list_key).array([&] { write_components(proto, out); });
    });
  };
  out.object([&] {
    write_special_tokens(proto.select_pieces({kUnknown, kControl}), out.key("added_tokens"));
    write_sequence("normalizer", "normalizers", write_normalizers);
    write_sequence("decoder", "decoders", write_decoders);
    out.key("model").object([&] {
      proto.is_bpe ? write_bpe(proto, merge_rules, out) : write_unigram(proto, out);
      out.member("byte_fallback", proto.byte_fallback);
    });
  });
  return out.take();
}

}  // namespace

std::string convert_sentencepiece(std::string_view bytes, const std::string& name,
                                  MergeRules merge_rules) {
  try {
    return convert_model_proto(ModelProto(bytes), merge_rules);
  } catch (const DataError& error) {
    throw DataError(
        fmt::format("{}: cannot load this as a SentencePiece model: {}", name, error.what()));
  }
}

std::optional<std::string> find_eos_piece(std::string_view sentencepiece_model) {
  const ModelProto proto(sentencepiece_model);
  if (!std::ranges::contains(proto.select_pieces({kControl}), proto.eos_piece,
                             &Vocabulary::Entry::token))
    return std::nullopt;
  return std::string(proto.eos_piece);
}

std::vector<TokenId> get_normal_piece_ids(std::string_view sentencepiece_model) {
  std::vector<TokenId> ids;
  for (const auto& piece : ModelProto(sentencepiece_model).select_pieces({kNormal}))
    ids.push_back(piece.id);
  return ids;
}

}  // namespace tokenmill::formats
