#include "tokenmill/tokenizer/tokenizer.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "tokenizer/components.h"
#include "tokenizer/decode_stream.h"
#include "tokenizer/model_directory.h"
#include "tokenizer/saved_settings.h"

namespace tokenmill::bindings {
namespace {

using TokenizerBinding = nb::class_<Tokenizer>;

// Returns a NumPy array with a copy of `ids`. `to_numpy` avoids the copy, but needs several
// allocations, which would dominate the time to encode a short text.
nb::object copy_to_numpy(std::span<const TokenId> ids) {
  // Indices into NumPy's C API table, which are the same in NumPy 1 and 2.
  constexpr std::size_t kArrayTypeIndex = 2;
  constexpr std::size_t kNewFromDescrIndex = 94;
  using NewFromDescr = PyObject* (*)(void* type, PyObject* dtype, int rank, const Py_ssize_t* shape,
                                     void* strides, void* data, int flags, void* parent);
  static void** numpy_api = nullptr;
  static nb::handle dtype;
  if (numpy_api == nullptr) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    dtype = numpy.attr("dtype")("uint32").release();
    numpy_api =
        &get_capsule_value<void*>(numpy.attr("empty").attr("__self__").attr("_ARRAY_API"), nullptr);
  }
  const Py_ssize_t size = std::ssize(ids);
  nb::object array = nb::steal(reinterpret_cast<NewFromDescr>(numpy_api[kNewFromDescrIndex])(
      numpy_api[kArrayTypeIndex], dtype.inc_ref().ptr(), 1, &size, nullptr, nullptr, 0, nullptr));
  if (!array.is_valid()) throw nb::python_error();
  std::ranges::copy(ids,
                    reinterpret_cast<TokenId*>(reinterpret_cast<NumpyArray*>(array.ptr())->data));
  return array;
}

nb::object encode_ids(const Tokenizer& self, nb::handle text, bool add_special_tokens,
                      bool parse_special_tokens, std::size_t thread_count) {
  const TextView view = to_text_view(text);
  const IdOptions options{add_special_tokens, parse_special_tokens, thread_count};
  constexpr std::size_t kMaxShortTextCodeUnits = 16 << 10;
  if (view.unit_count > kMaxShortTextCodeUnits)
    return to_numpy<TokenId>(without_gil([&] { return self.encode_ids(view, options); }));
  // The GIL guards `cached_batch`. The batch is moved out of it while in use, because this function
  // may be entered again before it returns.
  static std::unique_ptr<IdBatch> cached_batch;
  auto batch = cached_batch ? std::move(cached_batch) : std::make_unique<IdBatch>();
  without_gil(view.unit_count, [&] { self.encode_batch_ids({&view, 1}, options, *batch); });
  nb::object ids = copy_to_numpy(batch->ids);
  cached_batch = std::move(batch);
  return ids;
}

nb::tuple encode_batch_ids(const Tokenizer& self, nb::handle source, bool add_special_tokens,
                           bool parse_special_tokens, std::size_t thread_count) {
  const TextBatchView texts(source);
  IdBatch batch;
  {
    const ScopedGilRelease released;
    self.encode_batch_ids(texts.views(), {add_special_tokens, parse_special_tokens, thread_count},
                          batch);
  }
  return nb::make_tuple(to_numpy<TokenId>(std::move(batch.ids)),
                        to_numpy<std::int64_t>(std::move(batch.offsets)));
}

Encoding encode(const Tokenizer& self, nb::handle sequence, nb::handle pair, bool is_pretokenized,
                const EncodingOptions& options) {
  EncodeInputs inputs(is_pretokenized);
  inputs.add(sequence, pair);
  return without_gil(inputs.get_code_unit_count(),
                     [&] { return self.encode(inputs.get_inputs()[0], options); });
}

std::vector<Encoding> encode_batch(const Tokenizer& self, nb::handle batch, bool is_pretokenized,
                                   const EncodingOptions& options) {
  EncodeInputs inputs(is_pretokenized);
  inputs.add_batch(batch);
  // A batch of several inputs may be encoded on other threads, where a custom Python component
  // would wait for the GIL. SIZE_MAX makes `without_gil` always release it.
  return without_gil(inputs.get_inputs().size() > 1 ? SIZE_MAX : inputs.get_code_unit_count(),
                     [&] { return self.encode_batch(inputs.get_inputs(), options); });
}

nb::str decode(const Tokenizer& self, nb::handle source, bool skip_special_tokens) {
  const Buffer<TokenId> ids = to_token_ids(source);
  return to_str(without_gil(ids.size(), [&] { return self.decode(ids, skip_special_tokens); }));
}

// Decodes one slice of the batch at a time, so that ids and text stay in the CPU cache and their
// buffers are reused.
nb::list decode_batch(const Tokenizer& self, nb::handle sequences, bool skip_special_tokens,
                      std::size_t thread_count) {
  constexpr std::size_t kIdsPerSlice = std::size_t{1} << 18;
  nb::list result;
  IdBatch batch;
  const auto decode_pending_ids = [&] {
    const auto texts =
        without_gil([&] { return self.decode_batch(batch, skip_special_tokens, thread_count); });
    for (const std::string& text : texts) result.append(to_str(text));
    batch.clear();
  };
  for (const nb::handle ids : sequences) {
    append_ids(ids, batch.ids);
    batch.finish_text();
    if (batch.ids.size() >= kIdsPerSlice) decode_pending_ids();
  }
  decode_pending_ids();
  return result;
}

void bind_encode_and_decode(TokenizerBinding& type) {
  type.def("encode_ids", encode_ids, "text"_a.none(), "add_special_tokens"_a,
           "parse_special_tokens"_a, "threads"_a)
      .def("encode_batch_ids", encode_batch_ids)
      .def("encode", encode, "sequence"_a.none(), "pair"_a.none(), "is_split"_a, "options"_a)
      .def("encode_batch", encode_batch)
      .def(
          "post_process",
          [](const Tokenizer& self, const Encoding& first, const Encoding* pair,
             const EncodingOptions& options) {
            return self.post_process(to_sequences(first, pair), options);
          },
          "encoding"_a, "pair"_a.none(), "options"_a)
      .def("decode", decode)
      .def("decode_batch", decode_batch)
      .def("token_to_id", &Tokenizer::token_to_id)
      .def("id_to_token",
           [](const Tokenizer& self, nb::handle id) { return self.id_to_token(to_token_id(id)); });
}

void bind_serialization(TokenizerBinding& type) {
  using Path = std::filesystem::path;
  type.def_static(
          "from_file", [](const Path& path) { return Tokenizer::from_file(path); }, ReleaseGil())
      .def_static(
          "from_model_directory",
          [](const Path& path) { return ModelDirectory(path).load_text_tokenizer(); }, ReleaseGil())
      .def_static(
          "from_json", [](std::string_view json) { return Tokenizer::from_json(json); },
          ReleaseGil())
      .def_static(
          "from_tiktoken",
          [](const Path& path, std::string_view pattern,
             const std::optional<std::map<std::string, TokenId>>& special_tokens) {
            return Tokenizer::from_tiktoken(path, pattern, special_tokens);
          },
          "path"_a, "pattern"_a, "special_tokens"_a.none(), ReleaseGil())
      .def(
          "to_json",
          [](const Tokenizer& self, const std::optional<Truncation>& truncation,
             const std::optional<Padding>& padding, bool pretty,
             std::optional<bool> encode_special_tokens) {
            Definition definition = self.get_definition();
            definition.truncation = truncation;
            definition.padding = padding;
            return SavedSettings::format_json(definition, encode_special_tokens, pretty);
          },
          "truncation"_a.none(), "padding"_a.none(), "pretty"_a,
          "encode_special_tokens"_a = nb::none(), ReleaseGil())
      .def_prop_ro("saved_encode_special_tokens", [](const Tokenizer& self) {
        return SavedSettings::find_encode_special_tokens(self.get_definition());
      });
}

// Defines the property `name`, and `with_<name>`, which returns a copy with another component.
template <class Kind>
void bind_component_property(TokenizerBinding& type, const std::string& name,
                             std::shared_ptr<const Kind> Definition::* member) {
  type.def_prop_ro(
      name.c_str(),
      [member](const Tokenizer& self) {
        const auto& component = self.get_definition().*member;
        return component ? std::optional(ComponentHandle<Kind>{component}) : std::nullopt;
      },
      nb::rv_policy::move);
  type.def(("with_" + name).c_str(),
           [member](const Tokenizer& self, const ComponentHandle<Kind>* handle) {
             Definition definition = self.get_definition();
             definition.*member = handle != nullptr ? handle->component : nullptr;
             return self.with(std::move(definition));
           },
           "stage"_a.none());
}

void bind_definition(TokenizerBinding& type) {
  type.def("__init__",
           [](Tokenizer* self, const ComponentHandle<Model>& model) {
             new (self) Tokenizer(Definition{.model = model.component});
           })
      .def_prop_ro(
          "truncation", [](const Tokenizer& self) { return self.get_definition().truncation; },
          nb::rv_policy::move)
      .def_prop_ro(
          "padding", [](const Tokenizer& self) { return self.get_definition().padding; },
          nb::rv_policy::move)
      .def("get_vocab_size", &Tokenizer::get_vocab_size)
      .def("get_added_tokens_json",
           [](const Tokenizer& self) { return to_json(self.get_definition().added_tokens); })
      .def("with_tokens", [](const Tokenizer& self, std::string_view json) {
        std::vector<AddedToken> tokens;
        JsonDocument(json, "added tokens").get_root().for_each_item([&](Json item) {
          tokens.push_back(AddedToken::from_json(item));
        });
        Definition definition = self.get_definition();
        const std::size_t changed_count = definition.add_tokens(tokens);
        return std::pair(self.with(std::move(definition)), changed_count);
      });
  bind_component_property(type, "normalizer", &Definition::normalizer);
  bind_component_property(type, "pre_tokenizer", &Definition::pre_tokenizer);
  bind_component_property(type, "model", &Definition::model);
  bind_component_property(type, "post_processor", &Definition::post_processor);
  bind_component_property(type, "decoder", &Definition::decoder);
}

}  // namespace

void init_tokenizer(nb::module_& module) {
  nb::class_<EncodingOptions>(module, "EncodingOptions")
      .def(
          "__init__",
          [](EncodingOptions* self, bool add_special_tokens, bool parse_special_tokens,
             const std::optional<Truncation>& truncation, const std::optional<Padding>& padding,
             std::size_t thread_count) {
            new (self)
                EncodingOptions{add_special_tokens, parse_special_tokens, truncation, padding,
                                OffsetUnit::kChars, thread_count};
          },
          "add_special_tokens"_a, "parse_special_tokens"_a, "truncation"_a.none(),
          "padding"_a.none(), "threads"_a)
      .def_rw("use_reference_path", &EncodingOptions::use_reference_path);

  module.def("is_sentencepiece_path",
             [](const std::filesystem::path& path) { return is_sentencepiece_path(path); });
  module.def("get_model_file_names",
             [] { return to_list(ModelDirectory::get_file_names(), to_str); });
  TokenizerBinding type(module, "Tokenizer");
  bind_serialization(type);
  bind_definition(type);
  bind_encode_and_decode(type);

  nb::class_<DecodeStream>(module, "DecodeStream")
      .def("__init__",
           [](DecodeStream* self, nb::handle prompt, bool skip_special_tokens) {
             const Buffer<TokenId> ids = to_token_ids(prompt);
             new (self) DecodeStream({ids.begin(), ids.end()}, skip_special_tokens);
           })
      .def("copy", [](const DecodeStream& self) { return self; })
      .def("step",
           [](DecodeStream& self, const Tokenizer& tokenizer, nb::handle ids) {
             // An array or a tensor has a length only if it has a dimension.
             const bool is_scalar = PyLong_Check(ids.ptr()) ||
                                    (PyIndex_Check(ids.ptr()) != 0 && nb::len_hint(ids) == 0);
             return is_scalar ? self.step(tokenizer, std::array{to_token_id(ids)})
                              : self.step(tokenizer, to_token_ids(ids));
           })
      .def("flush", &DecodeStream::flush);
}

}  // namespace tokenmill::bindings
