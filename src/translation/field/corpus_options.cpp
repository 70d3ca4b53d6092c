#include "fields/declared_source_option_group.h"
#include "tokenmill/base/error.h"
#include "tokenmill/translation/words_field.h"
#include "translation/vocab/options.h"

namespace tokenmill::translation {
namespace {

class SourceTransformGroup final : public DeclaredSourceOptionGroup<SourceTransforms> {
 public:
  void check_options_are_read(const SourceOptions& source,
                              std::span<const FieldOptions> fields) const override {
    if (source.field_options.get<SourceTransforms>().transforms &&
        find_words_field(fields) == nullptr)
      throw OptionError("transforms", "transforms require a words field");
  }
};

}  // namespace

const SourceOptionGroup& SourceTransforms::get_group() {
  static const SourceTransformGroup group;
  return group;
}

CorpusOptions CorpusOptions::from_source(const SourceOptions& source) {
  return {source.field_options.get<SourceTransforms>(), source.field_options.get<SourceAffixes>()};
}

void CorpusOptions::store_in(SourceOptions& source) const {
  source.field_options.set(SourceTransforms{transforms});
  source.field_options.set(SourceAffixes{sides});
}

}  // namespace tokenmill::translation
