#include <algorithm>

#include "fields/declared_source_option_group.h"
#include "fields/source_affixes_options.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::array kPrefixKeys{"src_prefix", "tgt_prefix"};
constexpr std::array kSuffixKeys{"src_suffix", "tgt_suffix"};

class SourceAffixGroup final : public DeclaredSourceOptionGroup<SourceAffixes> {
 public:
  void check_options_are_read(const SourceOptions& source,
                              std::span<const FieldOptions> fields) const override {
    const auto affixes = source.field_options.get<SourceAffixes>();
    for (std::size_t side = 0; side < affixes.sides.size(); ++side) {
      const auto& [prefix, suffix] = affixes.sides[side];
      if (!prefix && !suffix) continue;
      const std::string column(SourceAffixes::kColumns[side]);
      const char* key = prefix ? kPrefixKeys[side] : kSuffixKeys[side];
      const auto reads_option = [&](const FieldOptions& field) {
        return field.get_type().reads_source_option(field, key);
      };
      if (std::ranges::none_of(fields, reads_option))
        throw OptionError(key, "no text field reads the column " + column);
    }
  }
};

}  // namespace

const SourceOptionGroup& SourceAffixes::get_group() {
  static const SourceAffixGroup group;
  return group;
}

}  // namespace tokenmill
