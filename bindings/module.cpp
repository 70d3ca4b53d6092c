#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "simd/targets.h"
#include "support/bindings.h"
#include "tokenmill/tokenizer/components.h"

NB_MODULE(_core, module) {
  using namespace tokenmill;
  nanobind::set_leak_warnings(false);
  bindings::init_errors(module);
  bindings::init_storage(module);
  bindings::init_normalized_string(module);
  bindings::init_encoding(module);
  bindings::init_truncation_and_padding(module);
  bindings::init_components(module);
  bindings::init_tokenizer(module);
  bindings::init_dataset(module);
  bindings::init_export(module);
  bindings::init_spec(module);
  bindings::init_vocab(module);
  bindings::init_transforms(module);
  bindings::init_tables(module);
  bindings::init_chat(module);
  bindings::init_loader(module);
  bindings::init_recipe(module);
  bindings::init_run_options(module);
  bindings::init_pipeline(module);
  bindings::init_training(module);

  module.def("get_byte_level_alphabet", &get_byte_level_alphabet);
  module.def("list_simd_targets", &simd::get_supported_targets);
  module.def("get_simd_target", &simd::get_active_target);
  module.def("set_simd_target", &simd::set_target);
  simd::set_target_from_environment();
}
