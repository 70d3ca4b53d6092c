#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "base/scope_exit.h"
#include "support/convert.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"
#include "tokenmill/io/object_store.h"

namespace tokenmill::bindings {
namespace {

using Path = std::filesystem::path;

// `status_tuple` is None or a `Status` of `tokenmill._adapters.remote`.
std::optional<FileStatus> to_file_status(nb::handle status_tuple) {
  if (status_tuple.is_none()) return std::nullopt;
  return FileStatus{
      nb::cast<bool>(status_tuple[0]) ? FileStatus::Kind::kDirectory : FileStatus::Kind::kFile,
      nb::cast<std::uint64_t>(status_tuple[1]), nb::cast<std::string>(status_tuple[2]),
      nb::cast<std::string>(status_tuple[3])};
}

// An ObjectStore that calls the functions of `tokenmill._adapters.remote`.
class PythonStore final : public ObjectStore {
 public:
  std::optional<FileStatus> get_status(const std::string& url) override {
    std::optional<FileStatus> status;
    call_remote([&](nb::handle remote) {
      status = to_file_status(remote.attr("get_status")(to_filesystem_str(url)));
    });
    return status;
  }
  DirectoryListing list(const std::string& url) override {
    DirectoryListing entries;
    call_remote([&](nb::handle remote) {
      for (const nb::handle entry : remote.attr("list_entries")(to_filesystem_str(url)))
        entries.emplace(nb::cast<std::string>(entry[0]), to_file_status(entry[1]));
    });
    return entries;
  }
  void remove(const std::string& url) override {
    call_remote([&](nb::handle remote) { remote.attr("remove")(to_filesystem_str(url)); });
  }
  void read(const std::string& url, std::uint64_t offset, std::span<char> out) override {
    call_remote([&](nb::handle remote) {
      const auto bytes =
          nb::cast<nb::bytes>(remote.attr("read")(to_filesystem_str(url), offset, out.size()));
      to_string_view(bytes).copy(out.data(), out.size());
    });
  }
  bool read_version(const std::string& url, const std::string& version, std::uint64_t offset,
                    std::span<char> out) override {
    bool was_read = false;
    call_remote([&](nb::handle remote) {
      const nb::object bytes =
          remote.attr("read_version")(to_filesystem_str(url), version, offset, out.size());
      was_read = !bytes.is_none();
      if (was_read) to_string_view(nb::cast<nb::bytes>(bytes)).copy(out.data(), out.size());
    });
    return was_read;
  }
  void put(const std::string& url, const std::string& local_path) override {
    call_remote(
        [&](nb::handle remote) { remote.attr("upload")(to_filesystem_str(url), local_path); });
  }

  void reset_active_call_count() { active_call_count_ = 0; }
  // Rejects new calls from other threads, and waits up to 120 s for active ones. A loader thread
  // that acquired the GIL during interpreter shutdown would abort the process.
  void close() {
    closing_thread_ = std::this_thread::get_id();
    constexpr std::chrono::milliseconds kPollInterval(10);
    constexpr auto kMaxPollCount = std::chrono::seconds(120) / kPollInterval;
    for (int poll_count = 0; active_call_count_ > 0 && poll_count < kMaxPollCount; ++poll_count)
      std::this_thread::sleep_for(kPollInterval);
  }

 private:
  template <class Body>
  void call_remote(const Body& body) {
    ++active_call_count_;
    const ScopeExit decrement_count([&] { --active_call_count_; });
    if (const auto closing_thread = closing_thread_.load();
        closing_thread != std::thread::id() && closing_thread != std::this_thread::get_id())
      throw Error("a URL cannot be read while Python exits");
    const nb::gil_scoped_acquire gil;
    try {
      body(nb::module_::import_("tokenmill._adapters.remote"));
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_OSError)) throw;
      throw FileError(nb::cast<std::string>(error.value().attr("strerror")),
                      nb::cast<int>(error.value().attr("errno")));
    }
  }

  std::atomic<int> active_call_count_ = 0;
  std::atomic<std::thread::id> closing_thread_;
};

}  // namespace

void init_storage(nb::module_& module) {
  static PythonStore store;
  set_object_store(store);
  // A forked child does not have the parent's other threads, so their calls are no longer active.
  pthread_atfork(nullptr, nullptr, [] { store.reset_active_call_count(); });
  module.def("close_object_store", [] { store.close(); }, ReleaseGil());
  module.def("is_cancelled", [] { return CancellationScope::get_token().stop_requested(); });
  module.def("get_revision_pins", RevisionScope::get_pins);
  module.def("add_revision_pin", RevisionScope::add_pin);
  module.def("is_url", [](const Path& path) { return is_url(path.native()); });
  module.def("get_file_size", [](const Path& path) -> nb::object {
    const auto status = get_default_storage().get_status(path);
    return status && status->kind == FileStatus::Kind::kFile ? nb::cast(status->size) : nb::none();
  });
  module.def("read_file",
             [](const Path& path) { return to_bytes(get_default_storage().map(path).bytes); });
  module.def("write_file", [](const Path& path, std::string_view text) {
    get_default_storage().write(path, text);
  });
  nb::class_<OutputFile>(module, "OutputFile")
      .def_static("create", [](const Path& path) { return get_default_storage().create(path); })
      .def("append",
           [](OutputFile& self, const nb::bytes& bytes) { self.append(to_string_view(bytes)); })
      .def("commit", &OutputFile::commit, ReleaseGil());
}

}  // namespace tokenmill::bindings
