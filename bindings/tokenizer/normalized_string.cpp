// NormalizedString and Piece, for custom normalizers and pre-tokenizers. Offsets are in bytes.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "tokenizer/components.h"

namespace tokenmill::bindings {
namespace {

Offsets to_offsets(IndexRange span) { return {span.begin, span.end}; }

// `replacements` has one string for each character of `self`.
void replace_characters(NormalizedString& self, const std::vector<std::string>& replacements) {
  const std::string_view text = self.get_text();
  Rewrite rewrite(self);
  std::size_t offset = 0;
  for (const std::string& replacement : replacements) {
    if (offset == text.size()) break;
    const IndexRange char_range = self.get_char_range(offset);
    if (replacement != char_range.slice(text)) rewrite.replace(char_range, replacement);
    offset = char_range.end;
  }
  rewrite.commit();
}

void append_suffix(NormalizedString& self, std::string_view suffix) {
  Rewrite rewrite(self);
  rewrite.replace({self.get_text().size(), self.get_text().size()}, suffix);
  rewrite.commit();
}

NormalizedString slice_characters(const NormalizedString& self, std::size_t begin_char_index,
                                  std::size_t end_char_index) {
  const auto skip_characters = [&](std::size_t offset, std::size_t char_count) {
    for (; char_count > 0 && offset < self.get_text().size(); --char_count)
      offset = self.get_char_range(offset).end;
    return offset;
  };
  const std::size_t begin = skip_characters(0, begin_char_index);
  return self.slice({begin, skip_characters(begin, std::max(begin_char_index, end_char_index) -
                                                       begin_char_index)});
}

std::optional<std::vector<TokenTuple>> get_tokens(const Piece& self) {
  if (self.added_token_id)
    return std::vector<TokenTuple>{{*self.added_token_id,
                                    std::string(self.text.get_text()),
                                    {0, self.text.get_text().size()}}};
  if (!self.tokens) return std::nullopt;
  std::vector<TokenTuple> tokens;
  for (const auto& [id, text, offsets] : *self.tokens)
    tokens.emplace_back(id, text, to_offsets(offsets));
  return tokens;
}

void set_tokens(Piece& self, const std::vector<TokenTuple>& tuples) {
  auto tokens = std::make_shared<std::vector<TokenWithText>>();
  for (const auto& [id, text, offsets] : tuples) {
    if (offsets.first > offsets.second)
      throw nb::value_error("a token's end offset must not be less than its begin offset");
    tokens->push_back({id, text, {offsets.first, offsets.second}});
  }
  self.tokens = std::move(tokens);
}

}  // namespace

void init_normalized_string(nb::module_& module) {
  nb::class_<NormalizedString>(module, "NormalizedString")
      .def("__init__",
           [](NormalizedString* self, std::string_view text) {
             new (self) NormalizedString(NormalizedString(text).to_owned());
           })
      .def_prop_ro("text", &NormalizedString::get_text)
      .def_prop_ro("original", &NormalizedString::get_original)
      .def_prop_ro("full_original", &NormalizedString::get_full_original)
      .def_prop_ro(
          "original_range",
          [](const NormalizedString& self) { return to_offsets(self.get_original_range()); })
      .def("get_original_range",
           [](const NormalizedString& self, std::size_t begin, std::size_t end) {
             return to_offsets(self.to_original_range({begin, end}));
           })
      .def("slice", slice_characters)
      .def("replace_characters", replace_characters)
      .def("append", append_suffix);

  nb::class_<Piece>(module, "Piece")
      .def("__init__", [](Piece* self, const NormalizedString& text) { new (self) Piece{text}; })
      .def_rw("text", &Piece::text)
      .def_prop_rw("tokens", get_tokens, set_tokens);
}

}  // namespace tokenmill::bindings
