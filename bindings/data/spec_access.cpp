#include "data/spec_access.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "data/dlpack_exchange.h"
#include "support/convert.h"

namespace tokenmill::bindings {
namespace {

nb::object get_array_helper(const char* name) {
  return nb::module_::import_("tokenmill._adapters.array_frameworks").attr(name);
}

// Caches results by object identity, for the few types or dtypes that a program uses. The cached
// objects are kept alive.
template <class Value>
class IdentityCache {
 public:
  // Returns the cached result for `object`, or calls `compute`. If the cache is full, the result is
  // stored only in `scratch`.
  template <class Compute>
  const Value& get_or_compute(nb::handle object, Value& scratch, const Compute& compute) {
    for (std::size_t index = 0; index < size_; ++index) {
      if (objects_[index] == object.ptr()) return values_[index];
    }
    scratch = compute();
    if (size_ == objects_.size()) return scratch;
    objects_[size_] = object.inc_ref().ptr();
    return values_[size_++] = scratch;
  }

 private:
  std::array<PyObject*, 64> objects_{};
  std::array<Value, 64> values_;
  std::size_t size_ = 0;
};

struct ArrayKind {
  bool is_array = false;
  // True for `numpy.ndarray` and its subclasses.
  bool is_ndarray = false;
  std::optional<Framework> framework;
  const DlpackExchange* exchange = nullptr;
};

ArrayKind detect_array_kind(nb::handle value) {
  const auto name = nb::cast<std::optional<std::string>>(get_array_helper("get_framework")(value));
  // `name` is None for a value that is not an array, and empty for an array of an unknown library.
  if (!name || name->empty()) return {.is_array = name.has_value()};
  const auto framework =
      static_cast<Framework>(find_choice_index("framework", *name, kFrameworkNames));
  // Use DLPack only for the exact type, because a subclass, such as a traced or a sharded tensor,
  // may override `shape`.
  if (PythonAccess::describe(value) == "torch.Tensor")
    return {.is_array = true,
            .framework = framework,
            .exchange = DlpackExchange::from_type(value.type())};
  const nb::object ndarray =
      framework == Framework::kNumpy ? nb::module_::import_("numpy").attr("ndarray") : nb::object();
  return {.is_array = true,
          .is_ndarray =
              ndarray.is_valid() &&
              PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(ndarray.ptr())) != 0,
          .framework = framework};
}

std::shared_ptr<void> to_shared_handle(nb::object object) {
  return {object.release().ptr(),
          [](void* pointer) { nb::handle(static_cast<PyObject*>(pointer)).dec_ref(); }};
}

nb::handle intern_string(const char* name) { return PyUnicode_InternFromString(name); }

}  // namespace

std::optional<nb::object> PythonAccess::find(nb::handle map, const SpecDict::Entry& entry) {
  auto* key = static_cast<PyObject*>(entry.handle.get());
  if (PyDict_CheckExact(map.ptr())) {
    if (PyObject* value = PyDict_GetItemWithError(map.ptr(), key)) return nb::borrow(value);
  } else if (PySequence_Contains(map.ptr(), key) == 1) {
    // Testing membership first avoids inserting the key into a defaultdict.
    return nb::object(map[nb::handle(key)]);
  }
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::nullopt;
}

std::optional<TensorInfo> PythonAccess::get_tensor_info(nb::handle value) {
  static IdentityCache<ArrayKind> kinds;
  static IdentityCache<std::string> dtypes;
  static const nb::handle kShape = intern_string("shape");
  static const nb::handle kDtype = intern_string("dtype");
  const auto get_dtype_name = [&](nb::handle dtype) -> std::string_view {
    return dtypes.get_or_compute(dtype, dtype_, [&] {
      return nb::cast<std::string>(get_array_helper("get_dtype_name")(dtype));
    });
  };
  ArrayKind scratch;
  const ArrayKind& kind =
      kinds.get_or_compute(value.type(), scratch, [&] { return detect_array_kind(value); });
  if (!kind.is_array) return std::nullopt;
  if (kind.is_ndarray) {
    const auto& array = *reinterpret_cast<const NumpyArray*>(value.ptr());
    const std::string_view dtype = get_dtype_name(array.dtype);
    return TensorInfo{kind.framework, dtype, {array.shape, static_cast<std::size_t>(array.rank)}};
  }
  if (nb::dlpack::dltensor view;
      kind.exchange != nullptr && kind.exchange->get_tensor_view(value.ptr(), &view) == 0) {
    const std::string_view dtype = DlpackExchange::get_dtype_name(view.dtype);
    if (!dtype.empty())
      return TensorInfo{kind.framework, dtype, {view.shape, static_cast<std::size_t>(view.ndim)}};
  }
  PyErr_Clear();  // DLPack cannot represent some tensors, such as sparse ones.
  nb::object shape = nb::getattr(value, kShape);
  if (!PyTuple_Check(shape.ptr())) shape = nb::tuple(shape);
  shape_.clear();
  // While a framework traces a computation graph, a size may be None or a symbol.
  for (const nb::handle size : nb::borrow<nb::tuple>(shape))
    shape_.push_back(PyLong_Check(size.ptr()) ? PyLong_AsLongLong(size.ptr())
                                              : TensorInfo::kUnknown);
  return TensorInfo{kind.framework, get_dtype_name(nb::getattr(value, kDtype)), shape_};
}

std::optional<std::string> PythonAccess::find_outlier(nb::handle value, const ValueRange& range) {
  return nb::cast<std::optional<std::string>>(
      get_array_helper("find_out_of_range_value")(value, range.low, range.high, range.ignore));
}

bool PythonAccess::is_instance(nb::handle value, const TypeSpec& type) {
  return nb::isinstance(value, static_cast<PyObject*>(type.handle.get()));
}

std::string PythonAccess::describe(nb::handle value) { return get_type_spec(value).names[0]; }

TypeSpec PythonAccess::make_type_spec(nb::tuple types) {
  TypeSpec spec{.handle = to_shared_handle(types)};
  for (const nb::handle type : types)
    spec.names.push_back(nb::cast<std::string>(get_array_helper("get_type_name")(type)));
  return spec;
}

void PythonAccess::attach_handles(Spec& spec) {
  if (auto* type = std::get_if<TypeSpec>(&spec.kind); type != nullptr && !type->handle)
    type->handle = to_shared_handle(nb::tuple(to_list(
        type->names, [](const std::string& name) { return get_array_helper("find_type")(name); })));
  auto* dict = std::get_if<SpecDict>(&spec.kind);
  if (dict == nullptr) return;
  for (SpecDict::Entry& entry : dict->entries) {
    PyObject* key = to_str(entry.key).release().ptr();
    PyUnicode_InternInPlace(&key);
    entry.handle = to_shared_handle(nb::steal(key));
    attach_handles(entry.spec);
  }
}

}  // namespace tokenmill::bindings
