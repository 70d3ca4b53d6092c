#include "tokenmill/tokenizer/encoding.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/scope_exit.h"
#include "support/convert.h"

namespace tokenmill::bindings {
namespace {

using TokenLocation = Encoding::TokenLocation;
using OptionalRange = std::optional<std::pair<std::size_t, std::size_t>>;

template <auto column>
nb::list get_integer_column(const Encoding& self) {
  return to_list((self.*column)(), [](std::uint32_t value) { return to_int(value); });
}

nb::object make_offset_pair(TokenLocation location) {
  auto pair = nb::steal(PyTuple_New(2));
  if (!pair.is_valid()) throw nb::python_error();
  // A tuple of two integers cannot be part of a reference cycle, and tracking it in the garbage
  // collector would cost more than creating it.
  PyObject_GC_UnTrack(pair.ptr());
  PyTuple_SET_ITEM(pair.ptr(), 0, to_int(location.begin).release().ptr());
  PyTuple_SET_ITEM(pair.ptr(), 1, to_int(location.end).release().ptr());
  return pair;
}

// Offsets of short tokens near the start of a text recur often, so their tuples are cached.
nb::object get_offset_pair(TokenLocation location) {
  // Indexed by the token's begin offset, and then by its size.
  static std::array<std::array<PyObject*, 16>, 8192> cache;
  const std::uint32_t size = location.end - location.begin;
  if (location.begin >= cache.size() || size >= cache[0].size()) return make_offset_pair(location);
  PyObject*& pair = cache[location.begin][size];
  if (pair == nullptr) pair = make_offset_pair(location).release().ptr();
  return nb::borrow(pair);
}

nb::list get_offsets(const Encoding& self) {
  const std::vector<TokenLocation> locations = self.get_locations();
  // Disable the garbage collector, or it would traverse the growing list every few hundred tuples.
  const ScopeExit restore_gc([was_enabled = PyGC_Disable()] {
    if (was_enabled != 0) PyGC_Enable();
  });
  nb::handle previous_pair;
  return to_list(locations, [&](const TokenLocation& location) {
    // The byte tokens of one character have the same offsets, and share a tuple.
    const bool is_repeated = previous_pair.is_valid() && location.begin == (&location)[-1].begin &&
                             location.end == (&location)[-1].end;
    nb::object pair = is_repeated ? nb::borrow(previous_pair) : get_offset_pair(location);
    previous_pair = pair;
    return pair;
  });
}

nb::object to_word_id(TokenLocation location) {
  return location.word_index == Encoding::kNoWord ? nb::none() : to_int(location.word_index);
}
nb::list get_word_ids(const Encoding& self) { return to_list(self.get_locations(), to_word_id); }

nb::object token_to_word(const Encoding& self, std::optional<std::size_t> token_index) {
  return to_word_id(token_index ? self.token_to_location(*token_index).value_or(TokenLocation{})
                                : TokenLocation{});
}

OptionalRange to_range(std::optional<IndexRange> span) {
  return span ? OptionalRange({span->begin, span->end}) : std::nullopt;
}

void bind_columns(nb::class_<Encoding>& type) {
  type.def_prop_ro("ids", get_integer_column<&Encoding::ids>)
      .def_prop_ro("type_ids", get_integer_column<&Encoding::type_ids>)
      .def_prop_ro("attention_mask", get_integer_column<&Encoding::attention_mask>)
      .def_prop_ro("special_tokens_mask", get_integer_column<&Encoding::special_tokens_mask>)
      .def_prop_ro("tokens", [](const Encoding& self) { return to_list(self.tokens(), to_str); })
      .def_prop_ro("offsets", get_offsets, "The character range of each token in the input.")
      .def_prop_ro("word_ids", get_word_ids)
      .def_prop_ro("words", get_word_ids)
      .def_prop_ro("sequence_ids", &Encoding::sequence_ids)
      .def_prop_ro("n_sequences", &Encoding::get_sequence_count)
      .def_prop_ro(
          "overflowing", [](const Encoding& self) { return self.overflowing(); },
          nb::rv_policy::move, "The tokens that truncation removed, in windows.");
}

void bind_queries(nb::class_<Encoding>& type) {
  const auto sequence_argument = "sequence_index"_a = 0;
  type.def("token_to_sequence", &Encoding::token_to_sequence, "token_index"_a)
      .def(
          "token_to_chars",
          [](const Encoding& self, std::size_t token_index) {
            const auto location = self.token_to_location(token_index);
            return location ? OptionalRange({location->begin, location->end}) : std::nullopt;
          },
          "token_index"_a)
      .def("token_to_word", token_to_word, "token_index"_a)
      .def(
          "word_to_tokens",
          [](const Encoding& self, std::uint32_t word_index, std::size_t sequence_index) {
            return to_range(self.word_to_tokens(word_index, sequence_index));
          },
          "word_index"_a, sequence_argument)
      .def(
          "word_to_chars",
          [](const Encoding& self, std::uint32_t word_index, std::size_t sequence_index) {
            return to_range(self.word_to_chars(word_index, sequence_index));
          },
          "word_index"_a, sequence_argument)
      .def("char_to_token", &Encoding::char_to_token, "char_pos"_a, sequence_argument)
      .def(
          "char_to_word",
          [](const Encoding& self, std::size_t offset, std::size_t sequence_index) {
            return token_to_word(self, self.char_to_token(offset, sequence_index));
          },
          "char_pos"_a, sequence_argument);
}

void bind_mutators(nb::class_<Encoding>& type) {
  type.def_static("merge", &Encoding::merge, "encodings"_a, "growing_offsets"_a = true)
      .def("set_sequence_id", &Encoding::set_sequence_id, "sequence_id"_a)
      .def(
          "pad",
          [](Encoding& self, std::uint32_t length, std::string_view direction, TokenId id,
             std::uint32_t type_id, std::string token) {
            self.pad(length, {id, type_id, std::move(token)}, parse_side(direction));
          },
          "length"_a, "direction"_a = "right", "pad_id"_a = 0, "pad_type_id"_a = 0,
          "pad_token"_a = "[PAD]")
      .def(
          "truncate",
          [](Encoding& self, std::size_t length, std::size_t stride, std::string_view direction) {
            self.truncate(length, stride, parse_side(direction));
          },
          "max_length"_a, "stride"_a = 0, "direction"_a = "right");
}

}  // namespace

void init_encoding(nb::module_& module) {
  nb::class_<Encoding> type(
      module, "Encoding",
      "The tokens of an input. Offsets and token strings are computed on first access.");
  type.def(nb::init<>())
      .def("__len__", &Encoding::size)
      .def("__repr__",
           [](const Encoding& self) {
             return nb::str(
                        "Encoding(num_tokens={}, attributes=[ids, type_ids, tokens, offsets, "
                        "attention_mask, special_tokens_mask, overflowing])")
                 .format(self.size());
           })
      .def("__copy__", [](const Encoding& self) { return self; })
      .def("__deepcopy__", [](const Encoding& self, nb::handle /*memo*/) { return self; })
      .def("__getstate__", [](const Encoding& self) { return to_bytes(to_json(self)); })
      .def("__setstate__", [](Encoding* self, nb::bytes json) {
        new (self) Encoding(
            Encoding::from_json(JsonDocument(to_string_view(json), "Encoding").get_root()));
      });
  bind_columns(type);
  bind_queries(type);
  bind_mutators(type);
}

}  // namespace tokenmill::bindings
