#include "tokenmill/tokenizer/lengths.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "support/convert.h"

namespace tokenmill::bindings {
namespace {

constexpr std::array<std::string_view, 3> kStrategies{"longest_first", "only_first", "only_second"};

void construct_truncation(Truncation* self, std::size_t max_length, std::size_t stride,
                          std::string_view strategy, std::string_view direction) {
  new (self) Truncation{
      max_length, stride,
      static_cast<Truncation::Strategy>(find_choice_index("strategy", strategy, kStrategies)),
      parse_side(direction)};
}

nb::dict get_truncation_options(const Truncation& self) {
  nb::dict options;
  options["max_length"] = self.max_length;
  options["stride"] = self.stride;
  options["strategy"] = kStrategies[static_cast<std::size_t>(self.strategy)];
  options["direction"] = kDirections[static_cast<std::size_t>(self.side)];
  return options;
}

void construct_padding(Padding* self, std::string_view direction, TokenId id, std::uint32_t type_id,
                       std::string token, std::optional<std::uint32_t> length,
                       std::optional<std::uint32_t> multiple_of) {
  new (self) Padding{length, multiple_of, {id, type_id, std::move(token)}, parse_side(direction)};
}

nb::dict get_padding_options(const Padding& self) {
  nb::dict options;
  options["length"] = self.length;
  options["pad_to_multiple_of"] = self.multiple_of;
  options["pad_id"] = self.token.id;
  options["pad_token"] = self.token.text;
  options["pad_type_id"] = self.token.type_id;
  options["direction"] = kDirections[static_cast<std::size_t>(self.side)];
  return options;
}

}  // namespace

void init_truncation_and_padding(nb::module_& module) {
  nb::class_<Truncation>(module, "Truncation")
      .def("__init__", construct_truncation, "max_length"_a, "stride"_a = 0,
           "strategy"_a = kStrategies[0], "direction"_a = "right")
      .def("get_options", get_truncation_options);
  nb::class_<Padding>(module, "Padding")
      .def("__init__", construct_padding, "direction"_a = "right", "pad_id"_a = 0,
           "pad_type_id"_a = 0, "pad_token"_a = "[PAD]", "length"_a = nb::none(),
           "pad_to_multiple_of"_a = nb::none())
      .def("get_options", get_padding_options);
}

}  // namespace tokenmill::bindings
