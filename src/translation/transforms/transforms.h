#pragma once

#include "tokenmill/vocab/transform.h"

namespace tokenmill::translation::transforms {

using TransformPointer = std::shared_ptr<const Transform>;

TransformPointer make_filtertoolong(const TransformSetup& setup);
TransformPointer make_filtertooshort(const TransformSetup& setup);
TransformPointer make_prefix(const TransformSetup& setup);
TransformPointer make_suffix(const TransformSetup& setup);
TransformPointer make_sentencepiece(const TransformSetup& setup);
TransformPointer make_bpe(const TransformSetup& setup);
TransformPointer make_tokendrop(const TransformSetup& setup);
TransformPointer make_tokenmask(const TransformSetup& setup);
TransformPointer make_switchout(const TransformSetup& setup);
TransformPointer make_bart(const TransformSetup& setup);
TransformPointer make_filterfeats(const TransformSetup& setup);
TransformPointer make_inferfeats(const TransformSetup& setup);

/// Throws OptionError for a name that is neither built in nor registered.
TransformPointer make_transform(const std::string& name, const TransformSetup& setup);
bool is_built_in(std::string_view name);

/// The `Traits::version`, under profile v3, of a transform that behaves differently under v2. If
/// the manifest of a v3 dataset lacks this version, the dataset was prepared with the v2 behavior,
/// and the loader keeps using that behavior. A profile is the OpenNMT version to reproduce.
inline constexpr std::string_view kV3Version = "v3";

/// Returns `kV3Version` under v3, and an empty string under v2.
std::string get_profile_version(Profile profile);

/// Returns `side.seq_length`, or its default under `profile`.
std::uint64_t get_max_length(const TransformOptions::Side& side, Profile profile);

using TrackedWords = std::vector<Example::TrackedWord>;
/// Returns `words`, each with its own index as its origin.
TrackedWords track_words(const Words& words);

inline constexpr std::string_view kMask = "<mask>";
/// SentencePiece's prefix for a subword that starts a word.
inline constexpr std::string_view kSpacer = "▁";
/// subword-nmt's suffix for a subword that does not end its word.
inline constexpr std::string_view kContinuationMarker = "@@";

/// Returns true if `tokens[index]` starts a word, according to its subword markers.
bool starts_word(const Words& tokens, std::size_t index, TransformOptions::SubwordMarker marker);

/// Draws a random token from the vocabulary of the source (0) or the target (1) that is not
/// special, not vocabulary padding and not `excluded_token`. Returns `excluded_token` if no token
/// qualifies.
std::string_view draw_token(const Fields& fields, std::size_t side, std::string_view excluded_token,
                            Random& random);

}  // namespace tokenmill::translation::transforms
