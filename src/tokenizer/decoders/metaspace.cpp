#include "text/strings.h"
#include "tokenizer/decoders/decoders.h"
#include "tokenizer/metaspace_options.h"

namespace tokenmill::decoders {
namespace {

class Metaspace final : public TokenwiseDecoder {
 public:
  explicit Metaspace(Json json) : options_(json) {}

  void rewrite_token(std::string& token, TokenPosition position) const override {
    const bool was_prepended =
        position.is_first && options_.prepend_scheme != MetaspaceOptions::PrependScheme::kNever;
    replace_all(token, options_.replacement, was_prepended ? "" : " ");
  }
  void write_json(JsonWriter& out) const override { out.value(options_); }

 private:
  MetaspaceOptions options_;
};

}  // namespace

Pointer make_metaspace(Json json) { return std::make_shared<Metaspace>(json); }

}  // namespace tokenmill::decoders
