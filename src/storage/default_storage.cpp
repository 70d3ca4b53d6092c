#include <algorithm>

#include "storage/url_storage.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Paths are written to manifests and messages, so they must contain no secret. The error omits the
// URL for the same reason.
void check_no_credentials(std::string_view url) {
  const std::string_view after_scheme = url.substr(url.find("://") + 3);
  const std::size_t at_sign_offset = after_scheme.find('@');
  const std::string_view user_info =
      after_scheme.substr(0, at_sign_offset == std::string_view::npos ? 0 : at_sign_offset);
  const bool is_http = url.starts_with("http");
  // An "@" does not imply a login: Azure URLs have "container@account", and Hugging Face Hub URLs
  // have "name@revision". A secret key after the ":" may contain a slash.
  const bool has_login = user_info.find(':') < user_info.find('/') ||
                         (is_http && !user_info.empty() && !user_info.contains('/'));
  // In "year=202?/month=1" the question mark is a glob wildcard.
  const std::string_view query =
      after_scheme.substr(std::min(after_scheme.find('?'), after_scheme.size()));
  if (has_login || (is_http && !query.empty()) || query.find('=') < query.find('/'))
    throw UsageError(std::string(url.substr(0, url.size() - after_scheme.size())) +
                     "...: a URL with a login or a query would be stored and shown; put "
                     "credentials in the environment, or in the client's own files");
}

// Calls `method` on the local or the URL storage, depending on `path`.
template <class Call, class... Arguments>
auto dispatch_by_path(Call method, const std::string& path, const Arguments&... arguments) {
  constexpr std::string_view kFileScheme = "file://";
  if (path.starts_with(kFileScheme))
    return (get_local_storage().*method)(path.substr(kFileScheme.size()), arguments...);
  if (const std::size_t scheme_end = path.find("://");
      scheme_end != std::string::npos && path.find("::") < scheme_end)
    throw UsageError("a chained URL, with \"::\", is not supported; use only its last component");
  if (!is_url(path)) return (get_local_storage().*method)(path, arguments...);
  check_no_credentials(path);
  return (get_url_storage().*method)(path, arguments...);
}

class DefaultStorage final : public Storage {
 public:
  std::optional<FileStatus> get_status(const std::string& path) override {
    return dispatch_by_path(&Storage::get_status, path);
  }
  DirectoryListing list(const std::string& path) override {
    return dispatch_by_path(&Storage::list, path);
  }
  std::unique_ptr<ByteStream> open(const std::string& path, std::uint64_t offset) override {
    return dispatch_by_path(&Storage::open, path, offset);
  }
  SharedBytes map(const std::string& path) override {
    return dispatch_by_path(&Storage::map, path);
  }
  RandomAccessFile open_random_access(const std::string& path, const FileStatus& status) override {
    return dispatch_by_path(&Storage::open_random_access, path, status);
  }
  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return dispatch_by_path(&Storage::create, path);
  }
  void remove(const std::string& path) override { dispatch_by_path(&Storage::remove, path); }
  std::shared_ptr<void> lock(const std::string& path, bool is_shared) override {
    return dispatch_by_path(&Storage::lock, path, is_shared);
  }
};

}  // namespace

Storage& get_default_storage() {
  static DefaultStorage storage;
  return storage;
}

}  // namespace tokenmill
