#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "tokenmill/tokenizer/encoding.h"
#include "tokenmill/tokenizer/vocabulary.h"

namespace tokenmill {

/// The attributes of a sequence's tokens other than their ids.
struct Alignment {
  Buffer<Encoding::TokenLocation> locations;
  /// The token texts that differ from their vocabulary entries, by token index.
  std::map<std::size_t, std::string> token_text_overrides;
};

/// Decides whether to compute offsets eagerly. Computing offsets with the ids is cheaper than
/// computing them later, and runs in parallel. Reading the offsets of a text adds the text's size
/// in bytes to a budget, and computing offsets eagerly subtracts from that budget. So no offsets
/// are computed for a caller that never reads them.
class EagerOffsetBudget {
 public:
  void add_budget(std::size_t byte_count) {
    budget_bytes_ += static_cast<std::ptrdiff_t>(byte_count);
  }
  bool try_consume(std::size_t byte_count) {
    const auto cost = static_cast<std::ptrdiff_t>(byte_count);
    const bool has_budget = budget_bytes_.load(std::memory_order_relaxed) > cost;
    if (has_budget) budget_bytes_ -= cost;
    return has_budget;
  }

 private:
  std::atomic<std::ptrdiff_t> budget_bytes_ = 0;
};

/// The tokens of one input sequence, which encodings share.
class TokenSource {
 public:
  /// Calls `compute_alignment` when the alignment is first read.
  TokenSource(std::vector<TokenId> ids, std::optional<Vocabulary> vocabulary,
              std::function<Alignment()> compute_alignment)
      : ids_(std::move(ids)),
        vocabulary_(std::move(vocabulary)),
        compute_alignment_(std::move(compute_alignment)) {}
  /// Takes a precomputed `alignment`, and calls `on_first_read` when it is first read.
  TokenSource(std::vector<TokenId> ids, std::optional<Vocabulary> vocabulary, Alignment alignment,
              std::function<void()> on_first_read = nullptr)
      : ids_(std::move(ids)),
        vocabulary_(std::move(vocabulary)),
        eager_alignment_(std::move(alignment)),
        on_read_(std::move(on_first_read)) {}

  [[nodiscard]] const std::vector<TokenId>& get_ids() const { return ids_; }
  [[nodiscard]] const Alignment& get_alignment() const {
    if (on_read_ && !was_read_.test() && !was_read_.test_and_set()) on_read_();
    return compute_alignment_ ? lazy_alignment_.get(compute_alignment_).alignment
                              : eager_alignment_;
  }

  [[nodiscard]] std::string_view get_token_text(std::size_t index) const {
    const auto& overrides = get_alignment().token_text_overrides;
    if (const auto entry = overrides.find(index); entry != overrides.end()) return entry->second;
    return vocabulary_ ? vocabulary_->find_token(ids_[index]).value_or("") : "";
  }

 private:
  struct LazyAlignment {
    explicit LazyAlignment(const std::function<Alignment()>& compute_alignment)
        : alignment(compute_alignment()) {}
    Alignment alignment;
  };

  std::vector<TokenId> ids_;
  std::optional<Vocabulary> vocabulary_;
  Alignment eager_alignment_;
  std::function<void()> on_read_;
  mutable std::atomic_flag was_read_;
  std::function<Alignment()> compute_alignment_;
  Lazy<LazyAlignment> lazy_alignment_;
};

}  // namespace tokenmill
