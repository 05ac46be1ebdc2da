#include "symbolize/debug_files/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace prof {
namespace {

/// For one file, however steadily it trickles in.
constexpr Nanoseconds kLongestFetch = 600 * kSecond;

void* library() {
  static void* const handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
  return handle;
}

template <class Function>
Function* lookup(const char* name) {
  return reinterpret_cast<Function*>(dlsym(library(), name));
}

}  // namespace

struct Debuginfod::Client {
  debuginfod_client* handle = nullptr;
};

Debuginfod::Debuginfod(const NamingOptions& options, Warnings& warnings) : options_(options), warnings_(warnings) {
  debuginfod_client* handle = library() == nullptr ? nullptr : lookup<decltype(debuginfod_begin)>("debuginfod_begin")();
  if (handle == nullptr) {
    warnings.add("--debuginfod needs libdebuginfod.so.1, which is missing; install it (Debian: libdebuginfod1)");
    return;
  }
  client_ = std::make_unique<Client>(Client{handle});
  lookup<decltype(debuginfod_set_user_data)>("debuginfod_set_user_data")(handle, this);
  lookup<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(
      handle, [](debuginfod_client* client, long done, long total) {
        void* self = lookup<decltype(debuginfod_get_user_data)>("debuginfod_get_user_data")(client);
        return static_cast<Debuginfod*>(self)->goes_on(done, total) ? 0 : 1;
      });
}

Debuginfod::~Debuginfod() {
  if (client_) lookup<decltype(debuginfod_end)>("debuginfod_end")(client_->handle);
}

// Until a download starts, `total` is 0 and `done` merely counts calls.
bool Debuginfod::goes_on(long done, long total) {
  const long bytes = total > 0 || done > (64 << 10) ? done : 0;
  if (std::exchange(done_, bytes) != bytes) last_advance_ = now();
  const std::string amount =
      total > 0 ? fmt::format("{} of {} KiB", bytes >> 10, total >> 10) : "waiting for the server";
  if (now() - last_advance_ > options_.debuginfod_patience) {
    abandoned_ = fmt::format("was silent for {:g} s", to_seconds(options_.debuginfod_patience));
  } else if (now() - started_ > kLongestFetch) {
    abandoned_ = "took over 10 minutes for one file";
  } else if (options_.on_progress &&
             !options_.on_progress(fmt::format("fetching debug information for {}: {}", label_, amount))) {
    abandoned_ = "was interrupted";
  }
  return abandoned_.empty();
}

std::unique_ptr<ElfFile> Debuginfod::fetch(const std::string& build_id, const std::string& label) {
  if (!client_ || !abandoned_.empty()) return nullptr;
  label_ = base_name(label);
  done_ = 0;
  started_ = last_advance_ = now();
  char* cached = nullptr;
  const int result = lookup<decltype(debuginfod_find_debuginfo)>("debuginfod_find_debuginfo")(
      client_->handle, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &cached);
  const std::unique_ptr<char, decltype(&free)> path(cached, free);
  if (result >= 0) {
    auto file = ElfFile::open(Descriptor(result), path.get());
    if (file && file->build_id() == build_id) return file;
    warnings_.add(
        fmt::format("debuginfod sent the wrong file for {}, and it was not used; delete {}", label_, path.get()));
    return nullptr;
  }
  if (abandoned_.empty() && result != -ENOENT) abandoned_ = "failed (" + errno_text(-result) + ")";
  if (!abandoned_.empty()) {
    warnings_.add(fmt::format(
        "debuginfod {}, and was not asked again; check DEBUGINFOD_URLS, or raise --debuginfod-timeout", abandoned_));
  }
  return nullptr;
}

}  // namespace prof
