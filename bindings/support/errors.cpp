#include "support/convert.h"
#include "support/warnings.h"
#include "tokenmill/base/error.h"
#include "tokenmill/recipe/config_docs.h"

namespace tokenmill::bindings {
namespace {

nb::object to_python_message(const std::exception& error) {
  return nb::module_::import_("tokenmill._util.messages")
      .attr("escape_controls")(decode_message(error.what()));
}

nb::object get_error_type(const char* name) {
  return nb::module_::import_("tokenmill.errors").attr(name);
}

void set_python_error(const nb::object& instance) {
  PyErr_SetObject(instance.type().ptr(), instance.ptr());
}

void translate_exception(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const FileError& error) {
    // OSError selects its subclass from the error code.
    set_python_error(nb::handle(PyExc_OSError)(error.code(), to_python_message(error)));
  } catch (const SpecError& error) {
    set_python_error(to_spec_error(*error.mismatch));
  } catch (const YamlError& error) {
    const nb::object instance = get_error_type("YamlError")(to_python_message(error));
    instance.attr("kind") =
        error.kind == YamlError::Kind::kInvalid ? "invalid_yaml" : "duplicate_key";
    instance.attr("line") = error.line;
    set_python_error(instance);
  } catch (const UsageError& error) {
    set_python_error(get_error_type("UsageError")(to_python_message(error)));
  } catch (const Error& error) {
    set_python_error(get_error_type("DataError")(to_python_message(error)));
  }
}

}  // namespace

void init_errors(nb::module_& /*module*/) {
  nb::register_exception_translator(translate_exception);
}

}  // namespace tokenmill::bindings
