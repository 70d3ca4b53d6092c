#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/lazy.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/aligned_tokens.h"
#include "tokenizer/plan/plan.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

/// The stages from text to tokens, as both a definition (the components of `tokenizer.json`) and a
/// plan (their compiled form). Tokenizers that differ only in later stages share one engine,
/// including its tables and caches.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  explicit Engine(Definition definition);

  /// Returns whether `definition` has the same stages as this engine, up to and including the
  /// model.
  [[nodiscard]] bool has_same_stages(const Definition& definition) const;

  /// Returns null if a custom pre-tokenizer prevents compilation.
  [[nodiscard]] const Plan* get_plan(PlanArchive& archive = PlanArchive::get_disabled()) const;
  /// Same as `get_plan`, but the plan's model never matches special tokens in text.
  [[nodiscard]] const Plan* get_plan_without_special_tokens() const;

  struct Request {
    /// Whether each text is one word of the sequence. If false, there is exactly one text.
    bool is_pretokenized;
    /// If true, a special token in the text becomes its id. If false, it is ordinary text.
    bool parse_special;
    OffsetUnit offset_unit;
    /// If true, the definition's components encode the text instead of the plan.
    bool use_reference_path;
  };
  [[nodiscard]] std::shared_ptr<const TokenSource> tokenize(std::span<const TextView> views,
                                                            Request request) const;

  [[nodiscard]] std::optional<TokenId> token_to_id(std::string_view token) const;
  [[nodiscard]] std::optional<std::string_view> id_to_token(TokenId id) const;
  [[nodiscard]] std::size_t get_id_limit() const;

  const Definition stages;
  const Segmenter segmenter;

 private:
  struct PlanWithoutSpecialTokens {
    explicit PlanWithoutSpecialTokens(const Engine& engine);
    Definition stages;
    // Unset if the model needs no change to ignore the special tokens.
    std::optional<Plan> plan;
  };

  void align_with_reference_path(std::string_view text, bool parse_special,
                                 AlignedTokens& out) const;
  // Returns the ids of `texts` together with their offsets and word indices.
  [[nodiscard]] AlignedTokens align(std::span<const std::string> texts,
                                    const Request& request) const;

  bool has_plan_;
  bool is_deterministic_;
  mutable EagerOffsetBudget offset_budget_;
  Lazy<Plan> plan_;
  Lazy<PlanWithoutSpecialTokens> plan_without_special_tokens_;
};

}  // namespace tokenmill
