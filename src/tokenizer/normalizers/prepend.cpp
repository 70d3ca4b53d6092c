#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill::normalizers {
namespace {

class Prepend final : public Normalizer {
 public:
  explicit Prepend(Json json) : prefix_(json["prepend"].string()) {}

  void normalize(NormalizedString& text) const override {
    if (!text.continues_text()) prepend(text, prefix_);
  }
  [[nodiscard]] bool can_split(SplitContext& /*context*/) const override { return true; }
  void write_json(JsonWriter& out) const override {
    write_component(out, "Prepend", "prepend", prefix_);
  }

 private:
  std::string prefix_;
};

}  // namespace

Pointer make_prepend(Json json) { return std::make_shared<Prepend>(json); }

}  // namespace tokenmill::normalizers
