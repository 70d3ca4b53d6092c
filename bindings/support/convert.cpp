#include "support/convert.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/scope_exit.h"
#include "tokenmill/base/error.h"

namespace tokenmill::bindings {
namespace {

template <class Integer>
TokenId narrow_to_token_id(Integer value) {
  if (!std::in_range<TokenId>(value)) {
    throw std::overflow_error(std::to_string(value) + " is not a token id");
  }
  return static_cast<TokenId>(value);
}

using AnyArray = nb::ndarray<nb::ro, nb::ndim<1>, nb::device::cpu>;

template <class Integer>
bool copy_if_dtype_matches(const AnyArray& array, Buffer<TokenId>& out) {
  if (array.dtype() != nb::dtype<Integer>()) return false;
  const auto view = array.view<const Integer>();
  TokenId* next = out.prepare_append(view.shape(0));
  for (std::size_t index = 0; index < view.shape(0); ++index)
    *next++ = narrow_to_token_id(view(index));
  out.commit_append(next);
  return true;
}

bool copy_if_array(nb::handle ids, Buffer<TokenId>& out) {
  AnyArray array;
  return nb::try_cast(ids, array, /*convert=*/false) &&
         (copy_if_dtype_matches<std::uint32_t>(array, out) ||
          copy_if_dtype_matches<std::int32_t>(array, out) ||
          copy_if_dtype_matches<std::uint16_t>(array, out) ||
          copy_if_dtype_matches<std::int64_t>(array, out));
}

// Nearly every id fits in one PyLong digit, which can be read without a function call.
TokenId read_exact_int_id(PyObject* object) {
  auto* number = reinterpret_cast<PyLongObject*>(object);
#if PY_VERSION_HEX >= 0x030C0000
  if (PyUnstable_Long_IsCompact(number) != 0)
    return narrow_to_token_id(PyUnstable_Long_CompactValue(number));
#else
  if (Py_SIZE(number) == 1) return number->ob_digit[0];
#endif
  return to_token_id(object);
}

// Appends the ids and returns true if each item has exactly the type `int`, and not a subclass.
// Reading such an item runs no Python code, so `list` cannot change during the loop.
bool copy_if_exact_ints(nb::handle list, Buffer<TokenId>& out) {
  const std::span items(PySequence_Fast_ITEMS(list.ptr()), PySequence_Fast_GET_SIZE(list.ptr()));
  TokenId* next = out.prepare_append(items.size());
  for (PyObject* const& item : items) {
    constexpr std::ptrdiff_t kPrefetchDistance = 16;
    if (items.data() + items.size() - &item > kPrefetchDistance)
      __builtin_prefetch((&item)[kPrefetchDistance]);
    if (!PyLong_CheckExact(item)) return false;
    *next++ = read_exact_int_id(item);
  }
  out.commit_append(next);
  return true;
}

bool is_collection(nb::handle source) {
  if (nb::isinstance<nb::list>(source) || nb::isinstance<nb::tuple>(source)) return true;
  return !source.is_none() && !nb::isinstance<nb::str>(source) &&
         !nb::isinstance<nb::bytes>(source) && !is_mapping(source);
}

}  // namespace

void throw_type_error(const std::string& expected, nb::handle actual) {
  throw nb::type_error(
      ("expected " + expected + ", found " + nb::inst_name(actual).c_str()).c_str());
}

bool is_mapping(nb::handle value) {
  static const nb::handle mapping =
      nb::object(nb::module_::import_("collections.abc").attr("Mapping")).release();
  return nb::isinstance(value, mapping);
}

std::size_t find_choice_index(std::string_view option, std::string_view value,
                              std::span<const std::string_view> names) {
  if (const auto match = std::ranges::find(names, value); match != names.end())
    return match - names.begin();
  std::string message = std::string(option) + " is " + quote(value) + "; use one of";
  for (const std::string_view name : names) message += " " + quote(name);
  throw UsageError(message);
}

TextView to_text_view(nb::handle text) {
  using Form = TextView::Form;
  PyObject* object = text.ptr();
  if (PyBytes_Check(object))
    return std::string_view(PyBytes_AS_STRING(object), PyBytes_GET_SIZE(object));
  if (!PyUnicode_Check(object)) throw_type_error("str or bytes", text);
  Form form = PyUnicode_IS_ASCII(object) != 0 ? Form::kUtf8 : Form::kLatin1;
  if (PyUnicode_KIND(object) == PyUnicode_2BYTE_KIND) form = Form::kUtf16;
  if (PyUnicode_KIND(object) == PyUnicode_4BYTE_KIND) form = Form::kUtf32;
  return {PyUnicode_DATA(object), static_cast<std::size_t>(PyUnicode_GET_LENGTH(object)), form};
}

nb::str to_str(std::string_view text) {
  // Python's UTF-8 decoder handles one character at a time, so it is faster than
  // `Utf8Metrics::decode` only for short text.
  constexpr std::size_t kMaxShortTextBytes = 64;
  const auto metrics =
      text.size() > kMaxShortTextBytes ? Utf8Metrics::from_text(text) : std::nullopt;
  if (!metrics) return nb::str(text.data(), text.size());
  auto result = nb::steal<nb::str>(
      PyUnicode_New(static_cast<Py_ssize_t>(metrics->char_count), metrics->max_code_point));
  if (!result.is_valid()) throw nb::python_error();
  metrics->decode(text, PyUnicode_DATA(result.ptr()));
  return result;
}

nb::str to_filesystem_str(const std::string& path) {
  auto text = nb::steal<nb::str>(PyUnicode_DecodeFSDefault(path.c_str()));
  if (!text.is_valid()) throw nb::python_error();
  return text;
}

nb::object to_spec_error(const Mismatch& mismatch) {
  nb::object error =
      nb::module_::import_("tokenmill.errors").attr("SpecError")(to_str(mismatch.format_message()));
  error.attr("kind") = to_str(Mismatch::kKindNames[static_cast<std::size_t>(mismatch.kind)]);
  error.attr("path") = nb::tuple(to_list(mismatch.path, to_str));
  error.attr("expected") = to_str(mismatch.expected);
  error.attr("found") = to_str(mismatch.found);
  return error;
}

nb::dlpack::dtype to_numpy_dtype(Dtype dtype, LogicalType logical_type) {
  if (logical_type == LogicalType::kBools || logical_type == LogicalType::kNullMask)
    return nb::dtype<bool>();
  return visit_dtype(dtype, []<class T>(T) { return nb::dtype<T>(); });
}

nb::object decode_text_value(std::string_view text, LogicalType logical_type) {
  try {
    if (logical_type == LogicalType::kText) return to_str(text);
    const nb::object loads = nb::module_::import_("json").attr("loads");
    // A value may be nested 1,024 levels deep, and `json.loads` recurses once per level.
    constexpr int kMaxDepth = 1024;
    const int recursion_limit = Py_GetRecursionLimit();
    const bool may_be_deep = text.size() > kMaxDepth && recursion_limit < 2 * kMaxDepth;
    if (may_be_deep) Py_SetRecursionLimit(recursion_limit + kMaxDepth);
    const ScopeExit restore_limit([&] {
      if (may_be_deep) Py_SetRecursionLimit(recursion_limit);
    });
    return loads(to_str(text));
  } catch (const nb::python_error& error) {
    if (!error.matches(nb::module_::import_("json").attr("JSONDecodeError"))) throw;
  } catch (const std::runtime_error&) {
    PyErr_Clear();  // `text` is not valid UTF-8.
  }
  throw DataError("the stored value " + quote(text) + " is damaged; verify the dataset");
}

std::function<void(std::string_view)> make_write_callback(nb::handle write) {
  return [write](std::string_view bytes) {
    const nb::gil_scoped_acquire gil;
    write(to_bytes(bytes));
  };
}

TextBatchView::TextBatchView(nb::handle source) {
  if (!is_collection(source)) throw_type_error("a list of texts", source);
  const bool is_list = nb::isinstance<nb::list>(source);
  if (!is_list && nb::hasattr(source, "__arrow_c_array__")) {
    owner_ = source.attr("__arrow_c_array__")();
    arrow_.add(get_capsule_value<ArrowSchema>(owner_[0], "arrow_schema"),
               get_capsule_value<ArrowArray>(owner_[1], "arrow_array"));
  } else if (!is_list && nb::hasattr(source, "__arrow_c_stream__")) {
    owner_ = source.attr("__arrow_c_stream__")();
    arrow_.add(get_capsule_value<ArrowArrayStream>(owner_, "arrow_array_stream"));
  } else {
    // Copy the items, because another thread may modify a list.
    const nb::tuple items(source);
    owner_ = items;
    arrow_.texts.reserve(items.size());
    for (const nb::handle item : items) arrow_.texts.push_back(to_text_view(item));
  }
}

nb::tuple EncodeInputs::retain_as_tuple(nb::handle items, const char* expected) {
  if (!is_collection(items)) throw_type_error(expected, items);
  nb::tuple retained(items);
  owners_.push_back(retained);
  return retained;
}

void EncodeInputs::add_sequence(nb::handle sequence) {
  std::vector<TextView>& texts = inputs_.back().sequences.emplace_back();
  const auto add_text = [&](nb::handle text) {
    if (!nb::isinstance<nb::str>(text)) throw_type_error("str", text);
    code_unit_count_ += texts.emplace_back(to_text_view(text)).unit_count;
  };
  if (!is_pretokenized_) return add_text(sequence);
  for (const nb::handle word : retain_as_tuple(sequence, "a list of words")) add_text(word);
}

void EncodeInputs::add(nb::handle sequence, nb::handle pair) {
  inputs_.push_back({.is_pretokenized = is_pretokenized_});
  add_sequence(sequence);
  if (!pair.is_none()) add_sequence(pair);
}

void EncodeInputs::add_batch(nb::handle batch) {
  for (const nb::handle item : retain_as_tuple(batch, "a list of inputs")) {
    if (nb::isinstance<nb::str>(item)) {
      add(item, nb::none());
      continue;
    }
    const nb::tuple elements = retain_as_tuple(item, "str or a pair");
    if (is_pretokenized_ && (elements.empty() || nb::isinstance<nb::str>(elements[0]))) {
      add(elements, nb::none());
      continue;
    }
    if (elements.size() != 2) throw_type_error("one sequence or a pair", item);
    add(elements[0], nb::none());
    add_sequence(elements[1]);
  }
}

TokenId to_token_id(nb::handle id) {
  const long value = PyLong_AsLong(id.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return narrow_to_token_id(value);
}

void append_ids(nb::handle ids, Buffer<TokenId>& out) {
  if (nb::isinstance<nb::str>(ids)) throw_type_error("token ids", ids);
  if (nb::isinstance<nb::list>(ids) ? copy_if_exact_ints(ids, out) : copy_if_array(ids, out))
    return;
  for (const nb::handle item : nb::tuple(ids)) out.push_back(to_token_id(item));
}

}  // namespace tokenmill::bindings
