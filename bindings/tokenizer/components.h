#pragma once

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <memory>

#include "support/convert.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill::bindings {

using Offsets = std::pair<std::size_t, std::size_t>;
using TokenTuple = std::tuple<TokenId, std::string, Offsets>;

/// The Python object for a shared, immutable component.
template <class Kind>
struct ComponentHandle {
  std::shared_ptr<const Kind> component;
};

/// Each of these three functions returns a component that calls the given Python function. Any
/// thread may use the component.
ComponentHandle<Normalizer> make_custom_normalizer(nb::callable normalize);
ComponentHandle<PreTokenizer> make_custom_pre_tokenizer(nb::callable pre_tokenize);
ComponentHandle<Decoder> make_custom_decoder(nb::callable decode_chain);

/// Returns `first`, followed by `*pair` unless `pair` is null.
inline std::vector<Encoding> to_sequences(const Encoding& first, const Encoding* pair) {
  return pair != nullptr ? std::vector{first, *pair} : std::vector{first};
}

}  // namespace tokenmill::bindings
