#include "loader/transforms/sample_transform.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "json/options.h"
#include "loader/option_checks.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {
namespace {

const StoredField* find_token_field(const Source& source) {
  const auto& fields = source.dataset.get_fields();
  const auto field = std::ranges::find(fields, source.array_index, &StoredField::first_array_index);
  require_option(field != fields.end() && source.dataset.open_reader(*field)->get_token_layout(),
                 "{}: transforms need a field with a tokenizer", source.dataset.get_directory());
  return &*field;
}

}  // namespace

TokenId TransformContext::find_token_id(std::string_view option,
                                        const std::optional<std::string>& token,
                                        std::span<const std::string_view> default_tokens) const {
  const std::vector<std::string_view> candidates =
      token ? std::vector<std::string_view>{*token} : std::vector(std::from_range, default_tokens);
  for (const std::string_view candidate : candidates) {
    if (const auto id = tokenizer.token_to_id(candidate)) return *id;
  }
  throw UsageError(fmt::format("transforms: the tokenizer has no {}; set {} to one of its tokens",
                               fmt::join(candidates, " or "), option));
}

const TransformType& get_transform_type(const TransformOptions& transform) {
  std::vector<std::string_view> names;
  names.reserve(kTransformTypes.size());
  for (const TransformType* type : kTransformTypes) names.push_back(type->name);
  return *kTransformTypes[rethrow_as_usage_error(
      [&] { return JsonDocument(transform.text, "transforms").get_root()["type"].choice(names); })];
}

std::vector<std::unique_ptr<SampleTransform>> create_sample_transforms(
    const LoaderOptions& options, std::span<const Source> sources) {
  std::vector<std::unique_ptr<SampleTransform>> transforms;
  if (options.transforms.empty()) return transforms;
  std::vector<const StoredField*> fields;
  for (const Source& source : sources) fields.push_back(find_token_field(source));
  const TransformContext context{options, sources, fields,
                                 sources[0].dataset.load_tokenizer(fields[0]->name)};
  for (const TransformOptions& transform : options.transforms) {
    const JsonDocument document(transform.text, "transforms");
    transforms.push_back(get_transform_type(transform).create(document.get_root(), context));
  }
  return transforms;
}

}  // namespace tokenmill
