#include "text/utf8.h"
#include "tokenizer/metaspace_options.h"
#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

namespace tokenmill::pre_tokenizers {
namespace {

class Metaspace final : public SteppedPreTokenizer {
 public:
  explicit Metaspace(Json json) : options_(json) {
    using enum MetaspaceOptions::PrependScheme;
    const char32_t marker = utf8::decode_at(options_.replacement, 0);
    add_step<ReplaceSpacesStep>(marker);
    if (options_.prepend_scheme != kNever)
      add_step<PrefixStep>(marker, options_.prepend_scheme == kFirst);
    if (options_.split)
      add_step<SplitStep>(
          SplitRule{Pattern::from_literal(options_.replacement), {SplitBehavior::kMergedWithNext}});
  }
  void write_json(JsonWriter& out) const override { out.value(options_); }

 private:
  MetaspaceOptions options_;
};

}  // namespace

Pointer make_metaspace(Json json) { return std::make_shared<Metaspace>(json); }

}  // namespace tokenmill::pre_tokenizers
