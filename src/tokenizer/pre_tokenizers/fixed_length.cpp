#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

namespace tokenmill::pre_tokenizers {
namespace {

class FixedLengthStep final : public Step {
 public:
  explicit FixedLengthStep(std::size_t length) : length_(length) {}

  void apply(NormalizedString input, std::vector<Piece>& out) const override {
    const std::string_view text = input.get_text();
    for (std::size_t end = 0; end < text.size();) {
      const std::size_t begin = end;
      for (std::size_t char_count = 0; char_count < length_ && end < text.size(); ++char_count)
        utf8::decode_next(text, end);
      out.push_back({input.slice({begin, end})});
    }
  }

 private:
  std::size_t length_;
};

class FixedLength final : public SteppedPreTokenizer {
 public:
  explicit FixedLength(Json json) : length_(json.get<std::size_t>("length", 5)) {
    if (length_ == 0) json["length"].fail("must be at least 1, got 0");
    add_step<FixedLengthStep>(length_);
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "FixedLength", "length", length_);
  }

 private:
  std::size_t length_;
};

}  // namespace

Pointer make_fixed_length(Json json) { return std::make_shared<FixedLength>(json); }

}  // namespace tokenmill::pre_tokenizers
