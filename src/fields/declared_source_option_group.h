#pragma once

#include "json/option_list.h"
#include "json/options.h"
#include "tokenmill/fields/field_type.h"

namespace tokenmill {

/// The base of a SourceOptionGroup with the struct `Options`, which has an overload of `declare`
/// (see json/options.h).
template <class Options>
class DeclaredSourceOptionGroup : public SourceOptionGroup {
 public:
  std::vector<std::string_view> parse_options(Json json, SourceOptions& source) const final {
    Options options;
    std::vector<std::string_view> keys = read_options(json, options);
    source.field_options.set(std::move(options));
    return keys;
  }
  void serialize_options(const SourceOptions& source, JsonWriter& out) const final {
    write_options(out, source.field_options.get<Options>());
  }
  [[nodiscard]] OptionDescriptions describe_options(const SourceOptions& source) const final {
    return list_options(source.field_options.get<Options>());
  }
};

}  // namespace tokenmill
