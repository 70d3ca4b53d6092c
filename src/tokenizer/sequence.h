#pragma once

#include <algorithm>
#include <string_view>

#include "tokenizer/component_json.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill {

/// The base class of the Sequence component of each stage.
template <class Kind>
class ComponentSequence : public Kind {
 public:
  /// `key` is the JSON key that lists `components`.
  ComponentSequence(std::string_view key, Components<Kind> components)
      : key_(key), components_(std::move(components)) {}

  [[nodiscard]] const Components<Kind>& get_components() const { return components_; }
  [[nodiscard]] bool is_deterministic() const final {
    return std::ranges::all_of(components_, &Kind::is_deterministic);
  }
  void write_json(JsonWriter& out) const final {
    write_component(out, "Sequence", key_, components_);
  }

 private:
  std::string_view key_;
  Components<Kind> components_;
};

/// Returns the components that `component` runs, with nested sequences expanded. `component` may be
/// null.
template <class Kind>
Components<Kind> flatten_components(const std::shared_ptr<const Kind>& component) {
  if (!component) return {};
  const auto* sequence = dynamic_cast<const ComponentSequence<Kind>*>(component.get());
  if (sequence == nullptr) return {component};
  Components<Kind> flattened;
  for (const auto& child : sequence->get_components())
    flattened.append_range(flatten_components(child));
  return flattened;
}

/// Removes and returns the first of `components` if it has type `Kind`. Otherwise returns null.
template <class Kind, class Base>
std::shared_ptr<const Kind> pop_front_if_type(
    std::span<const std::shared_ptr<const Base>>& components) {
  auto component =
      components.empty() ? nullptr : std::dynamic_pointer_cast<const Kind>(components[0]);
  if (component) components = components.subspan(1);
  return component;
}

}  // namespace tokenmill
