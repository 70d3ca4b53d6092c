#pragma once

#include <memory>
#include <ranges>
#include <span>
#include <utility>

namespace tokenmill {

/// A const span with shared ownership of its memory, which may be a container or part of a larger
/// block.
template <class T>
class SharedSpan : public std::span<const T> {
 public:
  SharedSpan() = default;
  SharedSpan(std::span<const T> items, std::shared_ptr<const void> owner)
      : std::span<const T>(items), owner_(std::move(owner)) {}

  [[nodiscard]] const std::shared_ptr<const void>& get_owner() const { return owner_; }

 private:
  std::shared_ptr<const void> owner_;
};

/// Takes ownership of the container `items` and returns a span over its elements.
template <class Container>
auto make_shared_span(Container items) {
  const auto owner = std::make_shared<const Container>(std::move(items));
  return SharedSpan<std::ranges::range_value_t<Container>>(*owner, owner);
}

}  // namespace tokenmill
