#include "tokenizer/plan/plan_file.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>

#include "base/checksum.h"
#include "storage/cache_directory.h"
#include "storage/file_descriptor.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

// Defined in a file that cmake/SourceDigest.cmake generates.
extern const char* const kSourceDigest;

namespace {

constexpr std::string_view kPlanExtension = ".plan";
// A one-byte marker file, for a tokenizer that has been loaded once.
constexpr std::string_view kSeenMarkerExtension = ".seen";
constexpr std::size_t kPlanHeaderSize = 64;
constexpr std::uint64_t kMaxPlanCacheBytes = std::uint64_t{1} << 30;
// Passed to `evict_oldest_files` as a size in bytes, since each marker is one byte.
constexpr std::uint64_t kMaxSeenMarkerCount = 256;

}  // namespace

std::optional<PlanFile> PlanFile::from_source(std::string_view source, std::string_view format) {
  constexpr std::size_t kMinSourceBytes = std::size_t{128} << 10;
  auto directory = source.size() < kMinSourceBytes ? std::nullopt : get_cache_directory("plans");
  if (!directory) return std::nullopt;
  return PlanFile(*std::move(directory), fmt::format("{}-{}-{}-{}", Checksum::compute(source),
                                                     format, kSourceDigest, geteuid()));
}

std::string PlanFile::get_path(std::string_view extension) const {
  return join_path(directory_, name_).append(extension);
}

// The checksum covers the name, so that a plan under another tokenizer's name counts as corrupt.
std::string PlanFile::make_header(std::span<const SharedSpan<char>> parts) const {
  Checksum checksum;
  checksum.add(name_);
  for (const SharedSpan<char>& part : parts) checksum.add({part.data(), part.size()});
  return fmt::format("{:<{}}", "tokenmill plan " + checksum.to_hex(), kPlanHeaderSize);
}

// The file is read, not memory-mapped. That costs 2 ms, but a mapping could change after the
// checksum is verified, or become invalid when another machine replaces the file.
std::optional<PlanArchive> PlanFile::open() const try {
  const std::string path = get_path(kPlanExtension);
  const FileDescriptor file(path, "open", O_RDONLY | O_NONBLOCK);
  struct stat info{};
  call_syscall(path, "open", [&] { return fstat(file.get_fd(), &info); });
  const auto size = static_cast<std::size_t>(info.st_size);
  if (info.st_uid != geteuid() || size < kPlanHeaderSize || size > kMaxPlanCacheBytes)
    return std::nullopt;
  const auto memory = allocate_table(size);
  auto* bytes = static_cast<char*>(memory.get());
  call_syscall(path, "read", [&] { return read(file.get_fd(), bytes, size); });
  const SharedSpan<char> recording({bytes + kPlanHeaderSize, bytes + size}, memory);
  if (std::string_view(bytes, kPlanHeaderSize) != make_header({&recording, 1})) return std::nullopt;
  // Eviction is by modification time, so this marks the plan as recently used.
  futimens(file.get_fd(), nullptr);
  return PlanArchive::create_replayer(recording);
} catch (const FileError&) {
  return std::nullopt;
}

bool PlanFile::test_and_set_seen_marker() const try {
  const std::string marker_path = get_path(kSeenMarkerExtension);
  // Of many processes that start together, only one can delete the marker and save the plan.
  if (unlink(marker_path.c_str()) == 0) return true;
  create_private_directory(directory_);
  evict_oldest_files(directory_, kSeenMarkerExtension, kMaxSeenMarkerCount);
  FileDescriptor(marker_path, "create", O_WRONLY | O_CREAT | O_EXCL).write(marker_path, "\n");
  return false;
} catch (const FileError&) {
  return false;
}

// No fsync is needed: a file that a crash truncates fails the checksum.
void PlanFile::save(const PlanArchive& recorder) const {
  const std::string path = get_path(kPlanExtension);
  const std::string temporary_path = make_partial_path(path);
  try {
    evict_oldest_files(directory_, kPlanExtension, kMaxPlanCacheBytes);
    const FileDescriptor file(temporary_path, "create", O_WRONLY | O_CREAT | O_EXCL, 0600);
    file.write(temporary_path, make_header(recorder.get_chunks()));
    for (const SharedSpan<char>& part : recorder.get_chunks())
      file.write(temporary_path, {part.data(), part.size()});
    call_syscall(path, "write", [&] { return std::rename(temporary_path.c_str(), path.c_str()); });
  } catch (const FileError&) {
    unlink(temporary_path.c_str());
  }
}

}  // namespace tokenmill
