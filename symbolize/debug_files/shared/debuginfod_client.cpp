#include "symbolize/debug_files/debuginfod_client.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <atomic>
#include <future>
#include <memory>
#include <thread>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/limits.h"

#define PROF_CALL(name) reinterpret_cast<decltype(&(name))>(dlsym(debuginfod_library(), #name))

namespace prof {
namespace {

// It is loaded only now, since it and its TLS stack would double prof's start-up time.
void* debuginfod_library() {
  static void* const handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
  return handle;
}

/// Shared with the thread that fetches, which may outlive everything else.
struct Fetch {
  std::shared_ptr<debuginfod_client> client;
  std::string build_id;
  std::atomic<long> done = 0;
  std::atomic<long> total = 0;
  std::atomic<bool> is_abandoned = false;
  std::promise<DebuginfodAnswer> answer;
};

int note_progress(debuginfod_client* client, long done, long total) {
  Fetch& fetch = *static_cast<Fetch*>(PROF_CALL(debuginfod_get_user_data)(client));
  fetch.done = done;
  fetch.total = total;
  return fetch.is_abandoned ? 1 : 0;
}

void carry_out(const std::shared_ptr<Fetch>& fetch) {
  PROF_CALL(debuginfod_set_user_data)(fetch->client.get(), fetch.get());
  char* cached = nullptr;
  const int result = PROF_CALL(debuginfod_find_debuginfo)(
      fetch->client.get(), reinterpret_cast<const unsigned char*>(fetch->build_id.c_str()), 0, &cached);
  const std::unique_ptr<char, decltype(&free)> path(cached, free);
  const Descriptor file(result);
  fetch->answer.set_value(file ? DebuginfodAnswer{.path = path.get()}
                               : DebuginfodAnswer{.failure = result == -ENOENT ? "" : errno_text(-result)});
}

// The library's newer releases do not call back while a server is silent, and wait minutes for it.
DebuginfodAnswer fetch_aside(const std::shared_ptr<debuginfod_client>& client, const std::string& build_id,
                             const DebuginfodProgress& goes_on) {
  const std::shared_ptr<Fetch> fetch(new Fetch{client, build_id});
  std::future<DebuginfodAnswer> answer = fetch->answer.get_future();
  try {
    std::thread(carry_out, fetch).detach();
  } catch (const std::system_error& refusal) {
    return {.failure = explain(refusal)};
  }
  while (answer.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (goes_on(fetch->done, fetch->total)) continue;
    fetch->is_abandoned = true;
    return {};
  }
  return answer.get();
}

}  // namespace

DebuginfodClient open_debuginfod_client() {
  debuginfod_client* opened = debuginfod_library() == nullptr ? nullptr : PROF_CALL(debuginfod_begin)();
  if (opened == nullptr)
    throw Error("--debuginfod needs libdebuginfod.so.1, which is missing", "install it (Debian: libdebuginfod1)");
  PROF_CALL(debuginfod_set_progressfn)(opened, note_progress);
  return std::bind_front(fetch_aside, std::shared_ptr<debuginfod_client>(opened, PROF_CALL(debuginfod_end)));
}

}  // namespace prof
