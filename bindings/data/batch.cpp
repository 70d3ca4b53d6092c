#include "data/batch.h"

#include "support/convert.h"

namespace tokenmill::bindings {
namespace {

nb::object to_python(const Batch::Item& item, nb::handle owner) {
  if (item.form == Batch::Item::Form::kNumber) return nb::int_(item.elements<std::int64_t>()[0]);
  if (item.form == Batch::Item::Form::kTexts) {
    return to_list(item.texts, [&](const std::optional<std::string>& text) {
      return text ? decode_text_value(*text, item.logical_type) : nb::none();
    });
  }
  // The caller is the batch's only reader, so its arrays can be writable.
  const std::vector<std::size_t> shape(item.shape.begin(), item.shape.end());
  return nb::ndarray<nb::numpy>(const_cast<char*>(item.bytes.data()), shape.size(), shape.data(),
                                owner, nullptr, to_numpy_dtype(item.dtype, item.logical_type))
      .cast();
}

}  // namespace

nb::object to_dict(const std::shared_ptr<const Batch>& batch) {
  if (!batch) return nb::none();
  const nb::capsule owner = to_capsule(batch).second;
  nb::dict arrays;
  for (const Batch::Item& item : batch->items) arrays[to_str(item.name)] = to_python(item, owner);
  return arrays;
}

}  // namespace tokenmill::bindings
