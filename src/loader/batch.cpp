#include "tokenmill/loader/batch.h"

#include <fmt/format.h>

#include <utility>
#include "tokenmill/spec/check.h"

namespace tokenmill {
namespace {

using Form = Batch::Item::Form;

// Lets SpecChecker inspect a Batch. spec/check.h describes the interface.
struct BatchAccess {
  // The whole batch or one of its items: exactly one pointer is not null.
  struct Value {
    const Batch* batch;
    const Batch::Item* item;
  };

  static bool is_map(Value value) { return value.batch != nullptr; }
  static std::optional<Value> find(Value map, const SpecDict::Entry& entry) {
    const auto it = std::ranges::find(map.batch->items, entry.key, &Batch::Item::name);
    return it == map.batch->items.end() ? std::nullopt : std::optional(Value{nullptr, &*it});
  }
  static void for_each(Value map, const auto& visit) {
    for (const Batch::Item& item : map.batch->items) visit(item.name, Value{nullptr, &item});
  }
  static std::optional<TensorInfo> get_tensor_info(Value value) {
    if (is_map(value) || value.item->form != Form::kArray) return std::nullopt;
    return TensorInfo{Framework::kNumpy,
                      get_numpy_dtype_name(value.item->dtype, value.item->logical_type),
                      value.item->shape};
  }
  static std::optional<std::string> find_outlier(Value value, const ValueRange& range) {
    return visit_dtype(value.item->dtype, [&]<class T>(T) -> std::optional<std::string> {
      for (const T element : value.item->elements<T>()) {
        const auto number = static_cast<double>(element);
        if (!(number >= range.low && number < range.high) && number != range.ignore)
          return fmt::to_string(element);
      }
      return std::nullopt;
    });
  }
  static bool is_instance(Value value, const TypeSpec& type) {
    return std::ranges::contains(type.names, describe(value));
  }
  static std::string describe(Value value) {
    if (is_map(value)) return "dict";
    switch (value.item->form) {
      case Batch::Item::Form::kArray:
        return "numpy.ndarray";
      case Batch::Item::Form::kNumber:
        return "int";
      case Batch::Item::Form::kTexts:
        return "list";
    }
    std::unreachable();
  }
};

}  // namespace

const Batch::Item& Batch::operator[](std::string_view name) const {
  const auto it = std::ranges::find(items, name, &Item::name);
  if (it == items.end()) throw std::out_of_range("the batch has no " + quote(name));
  return *it;
}

std::vector<Mismatch> Batch::mismatches(const Spec& spec, bool exact_match) const {
  return find_mismatches<BatchAccess>(spec, {this, nullptr}, exact_match);
}

}  // namespace tokenmill
