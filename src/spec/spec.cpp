#include "tokenmill/spec/spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace tokenmill {
namespace {

using Dimension = TensorSpec::Dimension;

Dimension parse_dimension(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t\n") + 1);
  const auto is_name_char = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c >= 0x80;
  };
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
      std::ranges::all_of(text, is_name_char))
    return {std::string(text)};
  std::int64_t size = 0;
  if (std::from_chars(text.begin(), text.end(), size).ptr != text.end() || size <= 0)
    throw_invalid_spec("a name or a positive size between the commas of a shape", quote(text));
  return {"", size};
}

void check_no_duplicate_dimensions(const std::vector<Dimension>& dimensions) {
  std::set<std::string_view> names;
  for (const auto& [name, size] : dimensions) {
    if (!name.empty() && !names.insert(name).second)
      throw_invalid_spec("distinct names in a shape", quote(name) + " twice");
  }
}

// Adds the dimension names of all tensors in `dict` to `names`. If `only_free` is true, skips
// dimensions with a fixed size.
void collect_dimension_names(const SpecDict& dict, bool only_free, std::set<std::string>& names) {
  for (const auto& entry : dict.entries) {
    if (const auto* inner = std::get_if<SpecDict>(&entry.spec.kind))
      collect_dimension_names(*inner, only_free, names);
    const auto* tensor = std::get_if<TensorSpec>(&entry.spec.kind);
    for (std::size_t axis = 0; tensor != nullptr && axis < tensor->dimensions.size(); ++axis) {
      const auto& [name, size] = tensor->dimensions[axis];
      if (!name.empty() && !(only_free && size)) names.insert(name);
    }
  }
}

}  // namespace

std::string Mismatch::format_message() const {
  const std::string keys = fmt::to_string(fmt::join(path, "."));
  if (kind == Kind::kMissingKey)
    return fmt::format("{}: the key is missing; expected {}; the data has {}", keys, expected,
                       found);
  if (kind == Kind::kBadSpec)
    return fmt::format("bad spec: expected {}, found {}", expected, found);
  return fmt::format("{}{}expected {}, found {}", keys, path.empty() ? "" : ": ", expected, found);
}

void throw_invalid_spec(std::string expected, std::string found) {
  throw SpecError({Mismatch::Kind::kBadSpec, {}, std::move(expected), std::move(found)});
}

std::string ValueRange::describe() const {
  return fmt::format("values in [{}, {}){}", low, high,
                     ignore ? fmt::format(" or {}", *ignore) : "");
}

TensorSpec::TensorSpec(std::string_view shape, std::optional<std::string> dtype,
                       const std::map<std::string, std::optional<std::int64_t>>& sizes)
    : dtype(std::move(dtype)) {
  const bool is_scalar = shape.find_first_not_of(' ') == std::string_view::npos;
  for (std::size_t offset = 0, end = 0; !is_scalar && offset <= shape.size(); offset = end + 1) {
    end = std::min(shape.find(',', offset), shape.size());
    dimensions.push_back(parse_dimension(shape.substr(offset, end - offset)));
  }
  check_no_duplicate_dimensions(dimensions);
  for (const auto& [name, size] : sizes) {
    const auto dimension = std::ranges::find(dimensions, name, &Dimension::name);
    if (name.empty() || dimension == dimensions.end())
      throw_invalid_spec("sizes for names of the shape " + quote(shape), "one for " + quote(name));
    if (size && *size <= 0)
      throw_invalid_spec("a positive integer for " + quote(name), std::to_string(*size));
    dimension->size = size;
  }
}

TensorSpec TensorSpec::rdrop(std::int64_t count) const {
  if (count < 0 || count > std::ssize(dimensions))
    throw_invalid_spec(fmt::format("0 to {} dimensions to drop", dimensions.size()),
                       std::to_string(count));
  TensorSpec shorter = *this;
  shorter.dimensions.resize(dimensions.size() - count);
  return shorter;
}

TensorSpec TensorSpec::append(const TensorSpec& other) const {
  TensorSpec longer = *this;
  longer.dimensions.append_range(other.dimensions);
  check_no_duplicate_dimensions(longer.dimensions);
  return longer;
}

TensorSpec TensorSpec::within(ValueRange values) const {
  if (!(values.low < values.high))
    throw_invalid_spec("a range whose low end is below its high end", values.describe());
  TensorSpec bounded = *this;
  bounded.range = values;
  return bounded;
}

std::string TensorSpec::describe_shape() const {
  std::vector<std::string> labels;
  labels.reserve(dimensions.size());
  for (const auto& [name, size] : dimensions)
    labels.push_back(size ? fmt::format("{}{}{}", name, name.empty() ? "" : "=", *size) : name);
  return fmt::format("({})", fmt::join(labels, ", "));
}

bool TensorSpec::operator==(const TensorSpec& other) const {
  const auto is_same = [](const Dimension& a, const Dimension& b) {
    return a.size == b.size && (a.size || a.name == b.name);
  };
  return std::ranges::equal(dimensions, other.dimensions, is_same) && dtype == other.dtype &&
         framework == other.framework && range == other.range;
}

bool TypeSpec::operator==(const TypeSpec& other) const {
  return std::ranges::is_permutation(names, other.names);
}

const Spec* SpecDict::find(std::string_view key) const {
  const auto it = std::ranges::find(entries, key, &Entry::key);
  return it == entries.end() ? nullptr : &it->spec;
}

void SpecDict::add(std::string key, Spec spec) {
  const auto existing = std::ranges::find(entries, key, &Entry::key);
  if (existing == entries.end()) return entries.push_back({std::move(key), std::move(spec)});
  auto* existing_dict = std::get_if<SpecDict>(&existing->spec.kind);
  auto* added_dict = std::get_if<SpecDict>(&spec.kind);
  if (existing_dict != nullptr && added_dict != nullptr) {
    for (Entry& entry : added_dict->entries)
      existing_dict->add(std::move(entry.key), std::move(entry.spec));
    existing_dict->tie(added_dict->tied_names);
  } else if (existing->spec == Spec()) {
    existing->spec = std::move(spec);
  } else if (spec != Spec() && spec != existing->spec) {
    throw_invalid_spec("one spec for the key " + quote(key), "two");
  }
}

void SpecDict::tie(const std::optional<std::vector<std::string>>& names) {
  std::set<std::string> present_names;
  collect_dimension_names(*this, /*only_free=*/!names, present_names);
  std::set<std::string> tied_set(tied_names.begin(), tied_names.end());
  for (const std::string& name :
       names.value_or(std::vector(present_names.begin(), present_names.end()))) {
    if (!present_names.contains(name))
      throw_invalid_spec("names of dimensions to tie", quote(name));
    tied_set.insert(name);
  }
  tied_names.assign(tied_set.begin(), tied_set.end());
}

bool SpecDict::operator==(const SpecDict& other) const {
  return tied_names == other.tied_names && entries.size() == other.entries.size() &&
         std::ranges::all_of(entries, [&](const Entry& entry) {
           const Spec* other_spec = other.find(entry.key);
           return other_spec != nullptr && *other_spec == entry.spec;
         });
}

std::string Spec::describe() const {
  if (const auto* type = std::get_if<TypeSpec>(&kind))
    return fmt::to_string(fmt::join(type->names, " or "));
  const auto* tensor = std::get_if<TensorSpec>(&kind);
  if (tensor == nullptr) return std::holds_alternative<SpecDict>(kind) ? "a mapping" : "anything";
  return fmt::format(
      "{} array{} with shape {}",
      tensor->framework
          ? fmt::format("a {}", kFrameworkNames[static_cast<std::size_t>(*tensor->framework)])
          : "an",
      tensor->dtype ? " of " + *tensor->dtype : "", tensor->describe_shape());
}

}  // namespace tokenmill
