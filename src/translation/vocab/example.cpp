#include "tokenmill/translation/example.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "tokenmill/base/error.h"

namespace tokenmill::translation {
namespace {

constexpr std::string_view kLabelSeparator = "￨";

// Appends one label to each feature. Returns false if the label count differs from the feature
// count, or if a label is empty.
bool append_labels(std::string_view labels, std::vector<Words>& features) {
  for (Words& feature : features) {
    const std::size_t separator_offset = labels.find(kLabelSeparator);
    if (feature.emplace_back(labels.substr(0, separator_offset)).empty() ||
        (separator_offset == std::string_view::npos) != (&feature == &features.back()))
      return false;
    if (separator_offset != std::string_view::npos)
      labels.remove_prefix(separator_offset + kLabelSeparator.size());
  }
  return true;
}

void extract_inline_features(const ExampleLines& lines, Words& words,
                             std::vector<Words>& features) {
  const bool has_no_labels = !lines.src.contains(kLabelSeparator);
  for (std::string_view& word : words) {
    const std::size_t separator_offset = word.find(kLabelSeparator);
    const std::string_view labels = separator_offset != std::string_view::npos
                                        ? word.substr(separator_offset + kLabelSeparator.size())
                                    : has_no_labels ? lines.default_labels.value_or("")
                                                    : "";
    if (separator_offset == 0 || !append_labels(labels, features))
      throw DataError(fmt::format("the word {} needs {} feature(s), each after a {}", quote(word),
                                  features.size(), kLabelSeparator));
    word = word.substr(0, separator_offset);
  }
}

Example::AlignmentPair parse_alignment_pair(std::string_view word, std::size_t source_length,
                                            std::size_t target_length) {
  Example::AlignmentPair pair{};
  const auto [dash, error] = std::from_chars(word.begin(), word.end(), pair[0]);
  if (error != std::errc() || dash == word.end() || *dash != '-' ||
      std::from_chars(dash + 1, word.end(), pair[1]) !=
          std::from_chars_result{word.end(), std::errc()})
    throw AlignmentError(
        fmt::format("the alignment {} is not source-target, such as 0-1", quote(word)));
  if (pair[0] >= source_length || pair[1] >= target_length)
    throw AlignmentError(fmt::format("the alignment {} is beyond the {} source and {} target words",
                                     quote(word), source_length, target_length));
  return pair;
}

}  // namespace

void Example::clear(std::size_t feature_count, bool with_target) {
  has_target = with_target;
  features.resize(feature_count);
  for (Words& side : words) side.clear();
  for (Words& labels : features) labels.clear();
  align.clear();
}

void Example::read(const ExampleLines& lines) {
  clear(std::max(lines.features.size(), lines.inline_feature_count), lines.tgt.has_value());
  const auto split_line = lines.preserves_whitespace ? split_at_spaces : split_words;
  // Label lines are split with `split_words`, so a source with features must be split the same way
  // to have one word per label.
  (features.empty() ? split_line : split_words)(lines.src, get_src());
  if (lines.tgt) split_line(*lines.tgt, get_tgt());
  if (has_empty_side()) return;
  for (std::size_t feature_index = 0; feature_index < lines.features.size(); ++feature_index)
    split_words(lines.features[feature_index], features[feature_index]);
  if (lines.inline_feature_count > 0) extract_inline_features(lines, get_src(), features);
  if (!lines.align) return;
  Words pairs;
  split_words(*lines.align, pairs);
  for (const std::string_view pair : pairs)
    align.push_back(parse_alignment_pair(pair, get_src().size(), get_sides().back().size()));
}

std::optional<std::size_t> Example::find_misaligned_feature() const {
  for (std::size_t feature_index = 0; feature_index < features.size(); ++feature_index) {
    if (features[feature_index].size() != words[0].size()) return feature_index;
  }
  return std::nullopt;
}

std::string Example::describe_misaligned_feature(std::size_t feature_index,
                                                 std::string_view name) const {
  return fmt::format("the feature {} has {} labels for {} words", quote(name),
                     features[feature_index].size(), words[0].size());
}

void Example::replace_words(std::size_t side, std::span<const TrackedWord> tracked_words) {
  for (Words& labels : std::span(features).first(side == 0 ? features.size() : 0)) {
    const Words old_labels = std::exchange(labels, {});
    if (old_labels.size() != get_src().size()) continue;
    for (const auto& [word, origin] : tracked_words)
      labels.push_back(origin == kNoOrigin ? kNullLabel : old_labels[origin]);
  }
  words[side].resize(tracked_words.size());
  std::ranges::transform(tracked_words, words[side].begin(), &TrackedWord::word);
}

}  // namespace tokenmill::translation
