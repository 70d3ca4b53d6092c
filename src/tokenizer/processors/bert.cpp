// BertProcessing and its extension, RobertaProcessing.

#include "tokenizer/component_json.h"
#include "tokenizer/processors/processors.h"

namespace tokenmill::processors {
namespace {

struct BertSpecialToken {
  explicit BertSpecialToken(Json json)
      : text(json.pair()[0].string()), id(json.pair()[1].unsigned_integer(INT32_MAX)) {}
  [[nodiscard]] Encoding to_encoding(std::uint32_t type_id) const {
    return Encoding::from_special_tokens({id}, {&text, 1}, type_id);
  }
  void write_json(JsonWriter& out) const {
    out.array([&] {
      out.value(text);
      out.value(id);
    });
  }

  std::string text;
  TokenId id;
};

class Bert final : public PostProcessor {
 public:
  explicit Bert(Json json) : sep_(json["sep"]), cls_(json["cls"]) {}

  void process(std::vector<Encoding>& encodings, bool add_special_tokens) const override {
    for (std::size_t index = 0; add_special_tokens && index < encodings.size(); ++index) {
      index == 0 ? encodings[0].add_affixes(cls_encoding_, first_sep_encoding_, 0)
                 : encodings[index].add_affixes({}, second_sep_encoding_, 1);
    }
  }
  [[nodiscard]] std::size_t count_added_tokens(bool is_pair) const override {
    // `cls A sep B sep` for a pair, and `cls A sep` for a single sequence.
    return is_pair ? 3 : 2;
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "BertProcessing", "sep", sep_, "cls", cls_);
  }

 private:
  BertSpecialToken sep_;
  BertSpecialToken cls_;
  Encoding cls_encoding_ = cls_.to_encoding(/*type_id=*/0);
  Encoding first_sep_encoding_ = sep_.to_encoding(/*type_id=*/0);
  Encoding second_sep_encoding_ = sep_.to_encoding(/*type_id=*/1);
};

class Roberta final : public PostProcessor {
 public:
  explicit Roberta(Json json)
      : sep_(json["sep"]),
        cls_(json["cls"]),
        trim_offsets_(json["trim_offsets"].boolean()),
        add_prefix_space_(json["add_prefix_space"].boolean()) {}

  void process(std::vector<Encoding>& encodings, bool add_special_tokens) const override {
    for (std::size_t index = 0; index < encodings.size(); ++index) {
      Encoding& encoding = encodings[index];
      if (trim_offsets_) encoding.trim_offsets(add_prefix_space_);
      encoding.set_type_id(0);
      if (!add_special_tokens) continue;
      for (Encoding& window : encoding.overflowing()) window.set_type_id(0);
      encoding.add_affixes(index == 0 ? cls_encoding_ : sep_encoding_, sep_encoding_,
                           index == 0 ? 0 : 1);
    }
  }
  [[nodiscard]] std::size_t count_added_tokens(bool is_pair) const override {
    // `cls A sep sep B sep` for a pair, and `cls A sep` for a single sequence.
    return is_pair ? 4 : 2;
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "RobertaProcessing", "sep", sep_, "cls", cls_, "trim_offsets",
                    trim_offsets_, "add_prefix_space", add_prefix_space_);
  }

 private:
  BertSpecialToken sep_;
  BertSpecialToken cls_;
  bool trim_offsets_;
  bool add_prefix_space_;
  Encoding cls_encoding_ = cls_.to_encoding(/*type_id=*/0);
  Encoding sep_encoding_ = sep_.to_encoding(/*type_id=*/0);
};

}  // namespace

Pointer make_bert(Json json) { return std::make_shared<Bert>(json); }
Pointer make_roberta(Json json) { return std::make_shared<Roberta>(json); }

}  // namespace tokenmill::processors
