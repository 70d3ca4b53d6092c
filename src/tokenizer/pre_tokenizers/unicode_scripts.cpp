#include <algorithm>

#include "text/unicode/unicode_tables.h"
#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

namespace tokenmill::pre_tokenizers {
namespace {

// Returns 0 for a character that is compatible with any script.
std::uint32_t get_script(char32_t code_point) {
  return std::prev(std::ranges::upper_bound(unicode::kScripts, code_point, {},
                                            &unicode::ScriptRun::first))
      ->script;
}

// As in `tokenizers`, text before the first character that has a script is dropped.
class ScriptStep final : public Step {
 public:
  void apply(NormalizedString input, std::vector<Piece>& out) const override {
    const std::string_view text = input.get_text();
    std::uint32_t current_script = 0;
    std::size_t begin = 0;
    for (std::size_t next_offset = 0; next_offset < text.size();) {
      const std::size_t char_offset = next_offset;
      const std::uint32_t script = get_script(utf8::decode_next(text, next_offset));
      if (script == 0 || script == current_script) continue;
      if (current_script != 0) out.push_back({input.slice({begin, char_offset})});
      current_script = script;
      begin = char_offset;
    }
    if (current_script != 0) out.push_back({input.slice({begin, text.size()})});
  }
};

class UnicodeScripts final : public SteppedPreTokenizer {
 public:
  UnicodeScripts() { add_step<ScriptStep>(); }
  void write_json(JsonWriter& out) const override { write_component(out, "UnicodeScripts"); }
};

}  // namespace

Pointer make_unicode_scripts(Json /*json*/) { return std::make_shared<UnicodeScripts>(); }

}  // namespace tokenmill::pre_tokenizers
