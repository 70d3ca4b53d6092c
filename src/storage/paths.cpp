#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <random>

#include "base/parallel.h"
#include "storage/file_descriptor.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartialExtension = ".partial";
constexpr std::size_t kPartialRandomDigitCount = 12;

}  // namespace

std::string join_path(std::string_view directory, std::string_view name) {
  // In an object store, "a//b" and "a/b" are different keys.
  while (directory.ends_with("//") && !directory.ends_with("://")) directory.remove_suffix(1);
  return fs::path(directory) / name;
}

bool is_url(std::string_view path) {
  const std::size_t scheme_end = path.find("://");
  return scheme_end != std::string_view::npos && scheme_end > 0 &&
         std::ranges::all_of(path.substr(0, scheme_end), [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '+' || c == '-';
         });
}

std::string to_absolute_path(const std::string& path) {
  return is_url(path) ? path : fs::absolute(path).lexically_normal().string();
}

std::string make_partial_path(const std::string& path) {
  std::random_device rng;
  return fmt::format("{}.{:08x}{:04x}{}", path, rng(), rng() & 0xFFFF, kPartialExtension);
}

std::optional<std::string_view> get_target_name(std::string_view name) {
  constexpr std::size_t kSuffixSize = 1 + kPartialRandomDigitCount + kPartialExtension.size();
  if (name.size() <= kSuffixSize || !name.ends_with(kPartialExtension) ||
      name[name.size() - kSuffixSize] != '.')
    return std::nullopt;
  return name.substr(0, name.size() - kSuffixSize);
}

void remove_partial_files(const std::string& path) {
  if (is_url(path)) return;
  const fs::path target = fs::absolute(path);
  std::error_code error;  // Ignored, since writing the file reports a bad directory.
  for (fs::directory_iterator entry(target.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (get_target_name(entry->path().filename().native()) == target.filename().native())
      unlink(entry->path().c_str());
  }
}

void for_each_request(std::string_view path, std::size_t request_count,
                      const std::function<void(std::size_t)>& body) {
  constexpr std::size_t kMaxConcurrentRequests = 16;
  // The size estimate is SIZE_MAX so that `parallel_for` never reduces the thread count.
  parallel_for(
      request_count, is_url(path) ? kMaxConcurrentRequests : 1,
      [](std::size_t) { return SIZE_MAX; }, body);
}

}  // namespace tokenmill
