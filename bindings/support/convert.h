#pragma once

#include <nanobind/ndarray.h>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "support/bindings.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/dataset/array.h"
#include "tokenmill/formats/arrow.h"
#include "tokenmill/spec/spec.h"
#include "tokenmill/text/text_view.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill::bindings {

/// The leading members of a NumPy array. This layout is part of the C API of NumPy 1 and 2.
struct NumpyArray {
  PyObject head;
  char* data;
  int rank;
  const std::int64_t* shape;
  const std::int64_t* strides;
  PyObject* base;
  PyObject* dtype;
};

[[noreturn]] void throw_type_error(const std::string& expected, nb::handle actual);

bool is_mapping(nb::handle value);

/// Returns a view of a `str` or `bytes`, without copying.
TextView to_text_view(nb::handle text);

/// The texts of an iterable or an Arrow array, kept alive while the GIL is released.
class TextBatchView {
 public:
  explicit TextBatchView(nb::handle source);
  [[nodiscard]] std::span<const TextView> views() const { return arrow_.texts; }

 private:
  nb::object owner_;
  ArrowTexts arrow_;
};

/// The inputs of `encode`, kept alive while the GIL is released.
class EncodeInputs {
 public:
  /// If `is_pretokenized` is true, each sequence is a list of words instead of a `str`.
  explicit EncodeInputs(bool is_pretokenized) : is_pretokenized_(is_pretokenized) {}
  /// `pair` may be None.
  void add(nb::handle sequence, nb::handle pair);
  /// Each item of `batch` is a sequence or a pair of sequences.
  void add_batch(nb::handle batch);

  [[nodiscard]] std::span<const EncodeInput> get_inputs() const { return inputs_; }
  [[nodiscard]] std::size_t get_code_unit_count() const { return code_unit_count_; }

 private:
  nb::tuple retain_as_tuple(nb::handle items, const char* expected);
  void add_sequence(nb::handle sequence);

  bool is_pretokenized_;
  std::vector<nb::object> owners_;
  std::vector<EncodeInput> inputs_;
  std::size_t code_unit_count_ = 0;
};

TokenId to_token_id(nb::handle id);
/// Appends `ids`, a sequence of integers or an array of any integer type, to `out`.
void append_ids(nb::handle ids, Buffer<TokenId>& out);

inline Buffer<TokenId> to_token_ids(nb::handle ids) {
  Buffer<TokenId> out;
  append_ids(ids, out);
  return out;
}

/// Moves `value` to the heap. Returns its address, and a capsule that owns it.
template <class T>
std::pair<T*, nb::capsule> to_capsule(T value) {
  auto* owned = new T(std::move(value));
  return {owned,
          nb::capsule(owned, [](void* pointer) noexcept { delete static_cast<T*>(pointer); })};
}

/// Returns a NumPy array that takes ownership of `buffer`.
template <class Element, class T>
nb::object to_numpy(Buffer<T> buffer) {
  static_assert(sizeof(Element) == sizeof(T));
  buffer.shrink_to_fit();
  const auto [owned, owner] = to_capsule(std::move(buffer));
  return nb::ndarray<nb::numpy, Element>(owned->data(), {owned->size()}, owner).cast();
}

inline std::string_view to_string_view(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}
inline nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

nb::str to_str(std::string_view text);
/// Decodes text that contains a file name, which need not be UTF-8.
nb::str to_filesystem_str(const std::string& path);

/// Returns an instance of Python's SpecError.
nb::object to_spec_error(const Mismatch& mismatch);

nb::dlpack::dtype to_numpy_dtype(Dtype dtype, LogicalType logical_type);
/// Returns `text` as a `str` if `logical_type` is text, and otherwise parses it as JSON.
nb::object decode_text_value(std::string_view text, LogicalType logical_type);

/// Returns a function that passes bytes to the Python callable `write`. Any thread may call the
/// returned function.
std::function<void(std::string_view)> make_write_callback(nb::handle write);

template <class T>
T& get_capsule_value(nb::handle capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return *static_cast<T*>(pointer);
}

/// Returns `value` as an `int`. Ids and offsets repeat, so small values are cached and shared.
inline nb::object to_int(std::uint32_t value) {
  static std::array<PyObject*, std::size_t{1} << 19> cache;
  if (value >= cache.size()) return nb::int_(value);
  if (cache[value] == nullptr) cache[value] = nb::int_(value).release().ptr();
  return nb::borrow(cache[value]);
}

template <class Items, class Convert>
nb::list to_list(const Items& items, const Convert& convert) {
  auto list = nb::steal<nb::list>(PyList_New(std::ssize(items)));
  if (!list.is_valid()) throw nb::python_error();
  PyObject** next_item = PySequence_Fast_ITEMS(list.ptr());
  for (const auto& item : items) *next_item++ = convert(item).release().ptr();
  return list;
}

/// Returns the index of `value` in `names`. Throws a UsageError that names `option` if absent.
std::size_t find_choice_index(std::string_view option, std::string_view value,
                              std::span<const std::string_view> names);

constexpr std::array<std::string_view, 2> kDirections{"left", "right"};

inline Side parse_side(std::string_view direction) {
  return static_cast<Side>(find_choice_index("direction", direction, kDirections));
}

}  // namespace tokenmill::bindings
