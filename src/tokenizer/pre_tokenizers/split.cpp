#include "tokenizer/component_json.h"
#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

namespace tokenmill::pre_tokenizers {
namespace {

class Split final : public SteppedPreTokenizer {
 public:
  explicit Split(Json json)
      : source_(json["pattern"]),
        behavior_(static_cast<SplitBehavior>(json["behavior"].choice(kBehaviors))),
        invert_(json["invert"].boolean()) {
    add_step<SplitStep>(SplitRule{source_.pattern, {behavior_, invert_}});
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "Split", "pattern", source_, "behavior",
                    get_enum_name(behavior_, kBehaviors), "invert", invert_);
  }

 private:
  PatternSource source_;
  SplitBehavior behavior_;
  bool invert_;
};

}  // namespace

Pointer make_split(Json json) { return std::make_shared<Split>(json); }

}  // namespace tokenmill::pre_tokenizers
