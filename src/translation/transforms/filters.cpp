#include "translation/transforms/transforms.h"

namespace tokenmill::translation::transforms {
namespace {

// `Profile::kV3` follows OpenNMT-py 3.5 and its successor, eole, which count the start and end
// tokens that a batch adds to the target.
std::size_t get_target_length(Example& example, Profile profile) {
  return example.get_sides().back().size() + (profile == Profile::kV3 ? 2 : 0);
}

class FilterTooLong final : public Transform {
 public:
  explicit FilterTooLong(const TransformSetup& setup)
      : max_source_length_(get_max_length(setup.options.sides[0], setup.settings.profile)),
        max_target_length_(get_max_length(setup.options.sides[1], setup.settings.profile)),
        profile_(setup.settings.profile) {}

  [[nodiscard]] Traits get_traits() const override {
    return {.version = get_profile_version(profile_)};
  }

  bool apply(Example& example, const Context& /*context*/) const override {
    return example.get_src().size() <= max_source_length_ &&
           get_target_length(example, profile_) <= max_target_length_;
  }

 private:
  std::uint64_t max_source_length_;
  std::uint64_t max_target_length_;
  Profile profile_;
};

// This filter follows eole, in which a language model's example has no target to check.
class FilterTooShort final : public Transform {
 public:
  explicit FilterTooShort(const TransformSetup& setup)
      : min_source_length_(setup.options.sides[0].min_seq_length),
        min_target_length_(setup.options.sides[1].min_seq_length),
        profile_(setup.settings.profile) {}

  [[nodiscard]] Traits get_traits() const override {
    return {.version = get_profile_version(profile_)};
  }

  bool apply(Example& example, const Context& /*context*/) const override {
    return example.get_src().size() >= min_source_length_ &&
           (!example.has_target || get_target_length(example, profile_) >= min_target_length_);
  }

 private:
  std::uint64_t min_source_length_;
  std::uint64_t min_target_length_;
  Profile profile_;
};

class FilterFeats final : public Transform {
 public:
  bool apply(Example& example, const Context& /*context*/) const override {
    return !example.find_misaligned_feature();
  }
};

}  // namespace

std::uint64_t get_max_length(const TransformOptions::Side& side, Profile profile) {
  return side.seq_length.value_or(profile == Profile::kV3 ? 192 : 200);
}

TransformPointer make_filtertoolong(const TransformSetup& setup) {
  return std::make_shared<FilterTooLong>(setup);
}
TransformPointer make_filtertooshort(const TransformSetup& setup) {
  return std::make_shared<FilterTooShort>(setup);
}
TransformPointer make_filterfeats(const TransformSetup& /*setup*/) {
  return std::make_shared<FilterFeats>();
}

}  // namespace tokenmill::translation::transforms
