#include "tokenizer/components.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace tokenmill::bindings {
namespace {

template <class Kind>
nb::class_<ComponentHandle<Kind>> bind_component(nb::module_& module, const char* name) {
  nb::class_<ComponentHandle<Kind>> type(module, name);
  type.def_static(
      "from_json",
      [](std::string_view json, std::string source_name) {
        return ComponentHandle<Kind>{
            Kind::from_json(JsonDocument(json, std::move(source_name)).get_root())};
      },
      ReleaseGil());
  type.def(
      "to_json",
      [](const ComponentHandle<Kind>& self, bool pretty) {
        return to_json(self.component, pretty);
      },
      "pretty"_a = false, ReleaseGil());
  if constexpr (requires { &Kind::from_components; }) {
    type.def_static("from_sequence", [](const std::vector<ComponentHandle<Kind>>& handles) {
      Components<Kind> components;
      for (const ComponentHandle<Kind>& handle : handles) components.push_back(handle.component);
      return ComponentHandle<Kind>{Kind::from_components(std::move(components))};
    });
  }
  return type;
}

std::vector<TokenTuple> tokenize_piece(const ComponentHandle<Model>& self, std::string_view piece) {
  std::vector<Token> tokens;
  if (!piece.empty()) self.component->tokenize(piece, tokens);
  std::vector<TokenTuple> tuples;
  for (const auto [id, offsets, verbatim] : tokens) {
    const auto text = verbatim ? offsets.slice(piece)
                               : self.component->get_vocabulary().find_token(id).value_or("");
    tuples.emplace_back(id, text, Offsets(offsets.begin, offsets.end));
  }
  return tuples;
}

nb::dict get_model_vocab(const ComponentHandle<Model>& self) {
  nb::dict ids;
  for (const auto [token, id] : self.component->get_vocabulary().get_entries())
    ids[to_str(token)] = to_int(id);
  return ids;
}

}  // namespace

void init_components(nb::module_& module) {
  bind_component<Normalizer>(module, "Normalizer")
      .def_static("custom", make_custom_normalizer)
      .def("normalize", [](const ComponentHandle<Normalizer>& self, NormalizedString& text) {
        self.component->normalize(text);
      });
  bind_component<PreTokenizer>(module, "PreTokenizer")
      .def_static("custom", make_custom_pre_tokenizer)
      .def("pre_tokenize",
           [](const ComponentHandle<PreTokenizer>& self, std::vector<Piece> pieces) {
             self.component->pre_tokenize(pieces);
             return pieces;
           });
  bind_component<Model>(module, "Model")
      .def_prop_ro("type",
                   [](const ComponentHandle<Model>& self) { return self.component->get_type(); })
      .def("tokenize", tokenize_piece)
      .def("get_vocab", get_model_vocab)
      .def("token_to_id",
           [](const ComponentHandle<Model>& self, std::string_view token) {
             return self.component->get_vocabulary().find_id(token);
           })
      .def("id_to_token", [](const ComponentHandle<Model>& self, nb::handle id) {
        return self.component->get_vocabulary().find_token(to_token_id(id));
      });
  bind_component<PostProcessor>(module, "PostProcessor")
      .def("count_added_tokens",
           [](const ComponentHandle<PostProcessor>& self, bool is_pair) {
             return self.component->count_added_tokens(is_pair);
           })
      .def(
          "process",
          [](const ComponentHandle<PostProcessor>& self, const Encoding& first,
             const Encoding* pair, bool add_special_tokens) {
            return self.component->apply(to_sequences(first, pair), add_special_tokens);
          },
          "encoding"_a, "pair"_a.none(), "add_special_tokens"_a);
  bind_component<Decoder>(module, "Decoder")
      .def_static("custom", make_custom_decoder)
      .def("decode", [](const ComponentHandle<Decoder>& self, std::vector<std::string> tokens) {
        return self.component->decode(std::move(tokens));
      });
}

}  // namespace tokenmill::bindings
