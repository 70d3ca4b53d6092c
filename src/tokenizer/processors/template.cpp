#include <map>

#include "base/names.h"
#include "tokenizer/component_json.h"
#include "tokenizer/processors/processors.h"
#include "tokenmill/base/error.h"

namespace tokenmill::processors {
namespace {

struct TemplateSpecialToken {
  std::string name;
  std::vector<TokenId> ids;
  std::vector<std::string> tokens;

  explicit TemplateSpecialToken(Json json) : name(json["id"].string()) {
    for (const Json id : json["ids"].items()) ids.push_back(id.unsigned_integer(INT32_MAX));
    for (const Json token : json["tokens"].items()) tokens.emplace_back(token.string());
    if (ids.size() != tokens.size()) json.fail("ids and tokens must have the same length");
  }
  void write_json(JsonWriter& out) const {
    out.object([&] {
      out.member("id", name);
      out.member("ids", ids);
      out.member("tokens", tokens);
    });
  }
};

struct TemplateSpecialTokens {
  std::map<std::string, TemplateSpecialToken, std::less<>> by_name;

  explicit TemplateSpecialTokens(Json json) {
    json.for_each_member([&](std::string_view name, Json item) { by_name.emplace(name, item); });
  }
  void write_json(JsonWriter& out) const {
    out.object([&] {
      for (const auto& [name, special] : by_name) out.member(name, special);
    });
  }
};

constexpr EnumNames<2> kSequences{"A", "B"};

// An element of a template: either a special token or one of the input sequences.
struct TemplateElement {
  std::optional<Encoding> special_encoding;
  std::size_t sequence_index = 0;
  std::string name;
  std::uint32_t type_id;

  TemplateElement(Json json, const TemplateSpecialTokens& special_tokens,
                  std::size_t sequence_count) {
    const auto token = json.find("SpecialToken");
    const Json body = token ? *token : json["Sequence"];
    name = body["id"].string();
    type_id = body["type_id"].as<std::uint32_t>();
    if (!token) {
      sequence_index = body["id"].choice(std::span(kSequences).first(sequence_count));
    } else if (const auto entry = special_tokens.by_name.find(name);
               entry != special_tokens.by_name.end()) {
      special_encoding =
          Encoding::from_special_tokens(entry->second.ids, entry->second.tokens, type_id);
    } else {
      body.fail(quote(name) + " is missing from special_tokens");
    }
  }
  void write_json(JsonWriter& out) const {
    out.object([&] {
      out.key(special_encoding ? "SpecialToken" : "Sequence").object([&] {
        out.member("id", name);
        out.member("type_id", type_id);
      });
    });
  }
};

class Template final : public PostProcessor {
 public:
  explicit Template(Json json) : special_tokens_(json["special_tokens"]) {
    for (const Json element : json["single"].items())
      single_.emplace_back(element, special_tokens_, /*sequence_count=*/1);
    for (const Json element : json["pair"].items())
      pair_.emplace_back(element, special_tokens_, /*sequence_count=*/2);
  }

  void process(std::vector<Encoding>& encodings, bool add_special_tokens) const override {
    if (encodings.empty() || encodings.size() > 2) {
      throw DataError(
          "a template takes 1 or 2 sequences, so it cannot follow a template that adds tokens");
    }
    std::vector<Encoding> element_encodings;
    for (const TemplateElement& element : encodings.size() == 1 ? single_ : pair_) {
      if (!element.special_encoding) {
        element_encodings.emplace_back(encodings[element.sequence_index])
            .set_type_id(element.type_id);
        element_encodings.back().set_sequence_id(element.sequence_index);
      } else if (add_special_tokens) {
        element_encodings.push_back(*element.special_encoding);
      }
    }
    encodings = std::move(element_encodings);
  }

  [[nodiscard]] std::size_t count_added_tokens(bool is_pair) const override {
    std::size_t token_count = 0;
    for (const TemplateElement& element : is_pair ? pair_ : single_)
      token_count += element.special_encoding ? element.special_encoding->size() : 0;
    return token_count;
  }

  void write_json(JsonWriter& out) const override {
    write_component(out, "TemplateProcessing", "single", single_, "pair", pair_, "special_tokens",
                    special_tokens_);
  }

 private:
  TemplateSpecialTokens special_tokens_;
  std::vector<TemplateElement> single_;
  std::vector<TemplateElement> pair_;
};

}  // namespace

Pointer make_template(Json json) { return std::make_shared<Template>(json); }

}  // namespace tokenmill::processors
