#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "data/batch.h"
#include "support/convert.h"
#include "tokenmill/base/error.h"
#include "translation/batching/word_batches.h"

namespace tokenmill::bindings {
namespace {

using translation::encode_examples;
using translation::Fields;
using translation::get_batch_spec;
using translation::Vocab;
using translation::WordExample;
using translation::Words;

// Appends each viewed string to `owners` to keep it alive, because another thread might remove the
// string from the mapping `source`.
WordExample to_word_example(nb::handle source, nb::list& owners) {
  const auto to_line = [&](nb::handle text) {
    if (!nb::isinstance<nb::str>(text)) throw_type_error("a line of words", text);
    owners.append(text);
    return nb::cast<std::string_view>(text);
  };
  if (nb::isinstance<nb::str>(source)) return {to_line(source)};
  if (!nb::hasattr(source, "get"))
    throw_type_error("a line, or a mapping with src and tgt", source);
  const nb::object get = source.attr("get");
  const auto get_optional_line = [&](const char* key) {
    const nb::object text = get(key);
    return text.is_none() ? std::nullopt : std::optional(to_line(text));
  };
  WordExample example{
      to_line(source["src"]), get_optional_line("tgt"), {}, get_optional_line("align")};
  if (const nb::object features = get("src_feats"); !features.is_none()) {
    for (const nb::handle name : features)
      example.src_feats.emplace(to_line(name), to_line(features[name]));
  }
  return example;
}

nb::object encode_word_examples(const Fields& self, nb::handle source) {
  if (nb::isinstance<nb::str>(source) || nb::isinstance<nb::dict>(source))
    throw_type_error("a list of examples", source);
  nb::list owners;
  std::vector<WordExample> examples;
  for (const nb::handle example : source) examples.push_back(to_word_example(example, owners));
  return to_dict(
      without_gil([&] { return std::make_shared<const Batch>(encode_examples(self, examples)); }));
}

nb::dict get_vocabs(const Fields& self) {
  nb::dict vocabs;
  const nb::object source_vocab = nb::cast(self.src, nb::rv_policy::copy);
  vocabs["src"] = source_vocab;
  vocabs["tgt"] =
      self.settings.share_vocab ? source_vocab : nb::cast(self.tgt, nb::rv_policy::copy);
  for (const auto& [name, vocab] : self.features)
    vocabs[to_str(name)] = nb::cast(vocab, nb::rv_policy::copy);
  return vocabs;
}

}  // namespace

void init_vocab(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<Vocab>(
      module, "Vocab",
      "Words and their ids. `vocab[word]` is the unknown token's id if `word` is absent.")
      .def("__len__", &Vocab::size)
      .def("__getitem__", &Vocab::get_id)
      .def("__contains__",
           [](const Vocab& self, std::string_view word) { return self.find(word).has_value(); })
      .def("__iter__",
           [](const Vocab& self) { return nb::iter(to_list(self.get_tokens(), to_str)); })
      .def_prop_ro(
          "tokens", [](const Vocab& self) { return to_list(self.get_tokens(), to_str); },
          "The tokens, ordered by id.")
      .def(
          "map_ids_to",
          [](const Vocab& self, const Vocab& other) {
            return to_numpy<std::int64_t>(self.map_ids_to(other));
          },
          "Return each token's id in another vocabulary, or -1 if it is absent there.");

  nb::class_<Fields>(module, "Fields")
      .def_static(
          "build",
          [](std::string_view options) {
            return Fields::build(JsonDocument(options, "Fields.build").get_root());
          },
          ReleaseGil())
      .def_static(
          "from_json",
          [](std::string_view json) {
            return Fields::from_json(JsonDocument(json, "the checkpoint's vocab").get_root());
          },
          ReleaseGil())
      .def_static(
          "load", [](const Path& path) { return Fields::load(path); }, ReleaseGil())
      .def("to_json", [](const Fields& self) { return to_json(self); })
      .def(
          "save",
          [](const Fields& self, const Path& path, bool overwrite) { self.save(path, overwrite); },
          ReleaseGil())
      .def("get_vocabs", get_vocabs)
      .def("compare_transforms", &Fields::compare_transforms)
      .def("get_spec_json", [](const Fields& self) { return to_json(get_batch_spec(self)); })
      .def("encode", encode_word_examples)
      .def("decode", [](const Fields& self, nb::handle ids,
                        const std::vector<std::string>& copy_vocab) {
        return to_list(self.decode(to_token_ids(ids), Words(copy_vocab.begin(), copy_vocab.end())),
                       to_str);
      });
}

}  // namespace tokenmill::bindings
