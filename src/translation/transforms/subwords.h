#pragma once

#include <ankerl/unordered_dense.h>

#include "translation/transforms/transforms.h"

namespace tokenmill::translation::transforms {

/// The subword model of the source or of the target. Thread-safe.
class Segmenter {
 public:
  /// The subwords that may be used. An empty set allows all.
  using AllowedSubwords = ankerl::unordered_dense::set<std::string>;
  struct Setup {
    /// The content of the model file at `path`.
    std::string_view model;
    const std::string& path;
    const AllowedSubwords& allowed;
    const TransformOptions::Side& options;
  };

  struct Context {
    /// Owns the text of new subwords.
    StringArena& arena;
    /// The random generator for a model that samples segmentations. Null disables sampling.
    Random* random;
    /// If false, `TrackedWord::origin` of each subword is unspecified.
    bool needs_origins;
  };

  virtual ~Segmenter() = default;
  [[nodiscard]] virtual bool is_random() const = 0;
  /// Whether the model encodes whitespace too. If so, `segment` accepts empty words, which stand
  /// for repeated spaces.
  [[nodiscard]] virtual bool encodes_whitespace() const = 0;
  /// Appends the subwords of `words` to `out`. `words` must not be empty. A subword's origin is the
  /// index of its word.
  virtual void segment(const Words& words, const Context& context, TrackedWords& out) const = 0;
  /// Appends the text of `subword` to `text`, with each word boundary that it marks as a space.
  virtual void append_decoded(std::string_view subword, std::string& text) const = 0;
};

/// Returns a transform that segments each side with a model that `load` creates.
TransformPointer make_subwords(const TransformSetup& setup,
                               std::shared_ptr<const Segmenter> (*load)(const Segmenter::Setup&));

}  // namespace tokenmill::translation::transforms
