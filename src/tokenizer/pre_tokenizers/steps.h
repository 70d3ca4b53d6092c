#pragma once

#include <span>
#include <string>
#include <vector>

#include "text/regex/split_rule.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill {

/// An operation from which the built-in pre-tokenizers are composed. The reference path runs steps
/// one by one; the plan, which is the compiled form of a tokenizer, inspects their parameters and
/// fuses them.
class Step {
 public:
  virtual ~Step() = default;
  /// Appends the pieces that result from `text`, which is not empty, to `out`.
  virtual void apply(NormalizedString text, std::vector<Piece>& out) const = 0;
};

void run_steps(std::span<const std::shared_ptr<const Step>> steps, std::vector<Piece>& pieces);

class SplitStep final : public Step {
 public:
  explicit SplitStep(SplitRule rule) : rule_(std::move(rule)) {}
  void apply(NormalizedString text, std::vector<Piece>& out) const override;
  [[nodiscard]] const SplitRule& get_rule() const { return rule_; }

 private:
  SplitRule rule_;
};

/// Replaces each space with `marker`.
class ReplaceSpacesStep final : public Step {
 public:
  explicit ReplaceSpacesStep(char32_t marker) : marker_(marker) {}
  void apply(NormalizedString text, std::vector<Piece>& out) const override;
  [[nodiscard]] char32_t get_marker() const { return marker_; }

 private:
  char32_t marker_;
};

/// Prepends `marker` to text that does not start with it. With `is_first_only`, applies only at the
/// start of the input.
class PrefixStep final : public Step {
 public:
  PrefixStep(char32_t marker, bool is_first_only)
      : marker_(marker), is_first_only_(is_first_only) {}
  void apply(NormalizedString text, std::vector<Piece>& out) const override;
  [[nodiscard]] bool is_needed(const NormalizedString& text) const;
  [[nodiscard]] char32_t get_marker() const { return marker_; }
  [[nodiscard]] bool is_first_only() const { return is_first_only_; }

 private:
  char32_t marker_;
  bool is_first_only_;
};

/// Replaces each byte with its character in the byte alphabet.
class EncodeBytesStep final : public Step {
 public:
  void apply(NormalizedString text, std::vector<Piece>& out) const override;
};

/// A pre-tokenizer that is a list of steps.
class SteppedPreTokenizer : public PreTokenizer {
 public:
  void pre_tokenize(std::vector<Piece>& pieces) const final { run_steps(steps_, pieces); }
  [[nodiscard]] std::optional<Steps> get_steps() const final { return steps_; }

 protected:
  template <class Kind, class... Arguments>
  void add_step(Arguments&&... arguments) {
    steps_.push_back(std::make_shared<Kind>(std::forward<Arguments>(arguments)...));
  }

 private:
  Steps steps_;
};

}  // namespace tokenmill
