#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/translation/vocab.h"
#include "tokenmill/translation/words.h"

namespace tokenmill::translation {

enum class Task : std::uint8_t { kSeq2seq, kLm };

/// The settings, other than vocabularies, that turn words into sequences. The names follow OpenNMT.
struct FieldSettings {
  /// The major version of OpenNMT-py whose behavior to reproduce.
  Profile profile = Profile::kV2;
  Task data_task = Task::kSeq2seq;
  bool share_vocab = false;
  std::string unk_token = "<unk>";
  std::string pad_token = "<blank>";
  std::string bos_token = "<s>";
  std::string eos_token = "</s>";
  /// The first token of a target sequence, by default `bos_token`. Only a language model may set it
  /// to an empty string, and its target then omits the first word.
  std::optional<std::string> decoder_start_token;
  std::optional<std::uint64_t> src_seq_length_trunc;
  std::optional<std::uint64_t> tgt_seq_length_trunc;
  bool copy_attn = false;
  /// If greater than 0, examples have word alignments.
  double lambda_align = 0;

  [[nodiscard]] bool is_lm() const { return data_task == Task::kLm; }
  /// Throws OptionError.
  void validate() const;
  [[nodiscard]] const std::string& get_start_token() const {
    return decoder_start_token ? *decoder_start_token : bos_token;
  }
};

/// The options for building vocabularies from vocabulary files.
struct VocabOptions {
  struct Side {
    std::optional<std::string> vocab;
    /// By default 50000 under profile v2, and 32768 under v3. Under v3 only, 0 means no limit.
    std::optional<std::uint64_t> vocab_size;
    std::uint64_t words_min_frequency = 0;
    std::vector<std::string> specials;
  };
  Side src;
  Side tgt;
  /// Maps each source feature's name to its vocabulary file.
  std::map<std::string, std::string> src_feats_vocab;
  /// The names of features that have no vocabulary file. Their vocabularies are built by counting
  /// their labels.
  std::vector<std::string> src_feats;
  /// An alternative to named features: the number of inline features, as in `word￨label￨label`.
  /// Feature N is named `featN`, and its vocabulary file is `<src_vocab>_featN`.
  std::uint64_t n_src_feats = 0;
  /// By default 1 under v2, and 8 under v3.
  std::optional<std::uint64_t> vocab_size_multiple;

  struct Feature {
    std::string name;
    std::optional<std::string> vocab;
  };
  /// Returns the named features sorted by name, or the inline features by index. Throws
  /// OptionError.
  [[nodiscard]] std::vector<Feature> get_features() const;
};

/// The counts from which vocabularies are built. With `share_vocab`, `src` covers both sides.
struct CorpusCounts {
  TokenCounts src;
  TokenCounts tgt;
  /// In the order of `VocabOptions::get_features`.
  std::vector<TokenCounts> features;
};

/// The vocabularies and sequence settings of a translation or language model, which OpenNMT calls
/// its "fields". Immutable.
struct Fields {
  struct Feature {
    std::string name;
    Vocab vocab;
  };

  /// Builds from vocabulary files. Throws UsageError for conflicting options, and DataError for an
  /// invalid file.
  static Fields build(const VocabOptions& options, const FieldSettings& settings = {});
  /// Builds from `counts` instead of files.
  static Fields build(const CorpusCounts& counts, const VocabOptions& options,
                      const FieldSettings& settings);
  /// Builds from one JSON object with the keys of both VocabOptions and FieldSettings.
  static Fields build(Json options);
  /// Reads the output of `write_json`, or the token lists that OpenNMT-py 3 and eole store.
  static Fields from_json(Json json);
  /// Loads from a JSON file, or from the directory of a dataset that has a words field.
  static Fields load(const std::string& path);

  void write_json(JsonWriter& out) const;
  /// Throws UsageError if the file exists, unless `overwrite`.
  void save(const std::string& path, bool overwrite = false) const;

  /// Returns the words of predicted `ids` up to the end token, without a leading start token or
  /// padding. An id beyond the target vocabulary refers to `copy_vocab`, the words that copy
  /// attention can copy from the source. Throws DataError for an id beyond both vocabularies.
  [[nodiscard]] Words decode(std::span<const TokenId> ids,
                             std::span<const std::string_view> copy_vocab = {}) const;

  [[nodiscard]] bool is_special(std::string_view token) const;
  /// Returns a warning if the model's transforms are known and differ from `names`.
  [[nodiscard]] std::optional<std::string> compare_transforms(
      const std::vector<std::string>& names) const;

  FieldSettings settings;
  Vocab src;
  Vocab tgt;
  /// In the order of `VocabOptions::get_features`.
  std::vector<Feature> features;
  /// The special tokens other than the four in `settings`.
  std::vector<std::string> extra_specials;
  /// The transforms that the model was trained with, if that is known.
  std::optional<std::vector<std::string>> transforms;
};

/// The name of the file in which a dataset with a words field stores its Fields.
inline constexpr std::string_view kFieldsName = "fields.json";

}  // namespace tokenmill::translation
