#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tokenmill/base/random.h"
#include "tokenmill/fields/source_affixes.h"
#include "tokenmill/translation/example.h"
#include "tokenmill/translation/fields.h"

namespace tokenmill::translation {

/// The transforms of one source, which override the transforms of the words field.
struct SourceTransforms {
  static const SourceOptionGroup& get_group();

  std::optional<std::vector<std::string>> transforms;
};

/// All per-source options that a words field reads. "Corpus" is OpenNMT's term for a source.
struct CorpusOptions : SourceTransforms, SourceAffixes {
  static CorpusOptions from_source(const SourceOptions& source);
  void store_in(SourceOptions& source) const;
};

/// The options of the built-in transforms. The names follow OpenNMT.
struct TransformOptions {
  enum class MaskLength : std::uint8_t { kSubword, kWord, kSpanPoisson };
  enum class SubwordMarker : std::uint8_t { kJoiner, kSpacer };
  struct Side {
    /// The maximum token count for `filtertoolong`. By default 200 under `Profile::kV2`, and 192
    /// under `Profile::kV3`.
    std::optional<std::uint64_t> seq_length;
    std::optional<std::string> subword_model;
    std::int64_t subword_nbest = 1;
    double subword_alpha = 0;
    std::optional<std::string> subword_vocab;
    std::uint64_t vocab_threshold = 0;
    /// The minimum token count for `filtertooshort`. eole names it `src_seq_length` or
    /// `tgt_seq_length` in that transform's section.
    std::uint64_t min_seq_length = 48;
  };

  /// The source options, then the target options.
  std::array<Side, 2> sides;
  double tokendrop_temperature = 1;
  double tokenmask_temperature = 1;
  double switchout_temperature = 1;
  double permute_sent_ratio = 0;
  double mask_ratio = 0;
  MaskLength mask_length = MaskLength::kSubword;
  double poisson_lambda = 3;
  std::int64_t replace_length = -1;
  double insert_ratio = 0;
  double random_ratio = 0;
  double rotate_ratio = 0;
  SubwordMarker reversible_tokenization = SubwordMarker::kJoiner;
  /// If true, `inferfeats` gives a punctuation token the labels of its word; if false, the label
  /// `<null>`. `Profile::kV3` always behaves as if this were true.
  bool prior_tokenization = false;
};

}  // namespace tokenmill::translation

namespace tokenmill {

/// One processing step between a line's words and their ids. Must be thread-safe.
class Transform {
 public:
  struct Traits {
    /// Whether the transform uses `Context::random`. If so, the loader applies this transform and
    /// all later ones, instead of `prepare`.
    bool is_random = false;
    /// Whether the transform uses `Context::fields`. If so, the transform is skipped while words
    /// are counted to build the vocabularies.
    bool needs_vocab = false;
    /// Whether the transform adds, removes or moves tokens, which would invalidate a word
    /// alignment.
    bool moves_tokens = false;
    /// The names of the entries of `Context::counts`.
    std::vector<std::string> counter_names;
    /// If the version changes, a dataset prepared with this transform is out of date.
    std::string version;
  };
  struct Context {
    const translation::CorpusOptions& corpus;
    /// Null outside training.
    Random* random;
    /// Null while words are counted.
    const translation::Fields* fields;
    /// One counter for each of `Traits::counter_names`.
    std::span<std::uint64_t> counts;
  };

  virtual ~Transform() = default;
  [[nodiscard]] virtual Traits get_traits() const { return {}; }
  /// Returns the tokens that the vocabulary of the source (0) or the target (1) must contain.
  /// Throws OptionError if the corpus lacks a required option.
  [[nodiscard]] virtual translation::Words get_specials(
      const translation::CorpusOptions& /*corpus*/, std::size_t /*side*/) const {
    return {};
  }
  /// Modifies `example`, and returns false to drop it. Every word must be non-empty and contain no
  /// newline, both before and after the call.
  virtual bool apply(translation::Example& example, const Context& context) const = 0;
  /// Reverses `apply` as far as possible, for an export.
  virtual void undo(translation::Example& /*example*/,
                    const translation::CorpusOptions& /*corpus*/) const {}
};

}  // namespace tokenmill

namespace tokenmill::translation {

struct TransformSetup {
  const TransformOptions& options;
  const FieldSettings& settings;
  /// Returns the content of a file that an option names. The dataset stores a copy of each file
  /// that is read this way.
  std::function<std::string_view(const std::string& path)> read_file;
};
using TransformFactory = std::function<std::shared_ptr<const Transform>(const TransformSetup&)>;

/// Registers a transform under `name` for the recipes and loaders of this process, replacing any
/// earlier registration. Throws UsageError if `name` is built in.
void register_transform(const std::string& name, TransformFactory factory);

}  // namespace tokenmill::translation
