#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/lazy.h"
#include "tokenizer/engine.h"
#include "tokenizer/plan/decode_table.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

/// The immutable state that copies of a Tokenizer share.
struct Tokenizer::CompiledState {
  /// Reuses the engine and decode table of `previous`, which may be null, if they are still valid.
  CompiledState(Definition source_definition, const CompiledState* previous);
  /// Loads `source` through the plan cache. `convert` returns the JSON for a `source` in another
  /// format, and is null if `source` is JSON.
  static std::shared_ptr<const CompiledState> load(std::string_view source, const std::string& name,
                                                   const std::function<std::string()>& convert);

  [[nodiscard]] const DecodeTable& get_decode_table() const {
    return lazy_decode_table->get(*engine, definition.decoder);
  }

  Definition definition;
  std::shared_ptr<const Engine> engine;
  std::shared_ptr<const Lazy<DecodeTable>> lazy_decode_table;
  /// The ids that the post-processor adds around a single text. Nullopt if the post-processor fails
  /// or does more than add a prefix and a suffix.
  std::optional<AffixIds> affix_ids;
};

}  // namespace tokenmill
