#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/plan_archive.h"

namespace tokenmill {

/// The file in the user's cache directory for the tables compiled from one tokenizer. Its name is a
/// hash of the tokenizer's content and of the code that compiles it. Failure to read or write the
/// cache is not an error.
class PlanFile {
 public:
  /// Returns nothing if the cache is disabled, or if `source` is too small to benefit from it.
  /// `source` is the tokenizer file's content. `format` is "json" or, for content that must be
  /// converted to JSON, "model", and is part of the file name.
  static std::optional<PlanFile> from_source(std::string_view source, std::string_view format);
  bool operator==(const PlanFile&) const = default;

  /// Returns nothing if the file is missing, corrupt or owned by another user.
  [[nodiscard]] std::optional<PlanArchive> open() const;
  /// If the tokenizer's marker file exists, which records an earlier load, deletes the marker and
  /// returns true. Otherwise creates the marker and returns false. Saving a plan costs more than
  /// compiling it, so saving is not worthwhile for a tokenizer that is loaded only once, as in a
  /// temporary container.
  [[nodiscard]] bool test_and_set_seen_marker() const;
  /// Writes the plan, and evicts the least recently used plans if the cache exceeds its size limit.
  void save(const PlanArchive& recorder) const;

 private:
  PlanFile(std::string directory, std::string name)
      : directory_(std::move(directory)), name_(std::move(name)) {}
  [[nodiscard]] std::string get_path(std::string_view extension) const;
  [[nodiscard]] std::string make_header(std::span<const SharedSpan<char>> parts) const;

  std::string directory_;
  std::string name_;
};

}  // namespace tokenmill
