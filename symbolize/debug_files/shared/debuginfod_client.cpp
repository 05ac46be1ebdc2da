#include "symbolize/debug_files/debuginfod_client.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <memory>

#include "core/base/descriptor.h"
#include "core/base/error.h"

#define PROF_CALL(name) reinterpret_cast<decltype(&(name))>(dlsym(debuginfod_library(), #name))

namespace prof {
namespace {

// It is loaded only now, since it and its TLS stack would double prof's start-up time.
void* debuginfod_library() {
  static void* const handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
  return handle;
}

int report_progress(debuginfod_client* client, long done, long total) {
  return (*static_cast<DebuginfodProgress*>(PROF_CALL(debuginfod_get_user_data)(client)))(done, total) ? 0 : 1;
}

}  // namespace

DebuginfodClient open_debuginfod_client() {
  debuginfod_client* opened = debuginfod_library() == nullptr ? nullptr : PROF_CALL(debuginfod_begin)();
  if (opened == nullptr)
    throw Error("--debuginfod needs libdebuginfod.so.1, which is missing", "install it (Debian: libdebuginfod1)");
  const std::shared_ptr<debuginfod_client> client(opened, PROF_CALL(debuginfod_end));
  PROF_CALL(debuginfod_set_progressfn)(opened, report_progress);
  return [client](const std::string& build_id, DebuginfodProgress progress) -> DebuginfodAnswer {
    PROF_CALL(debuginfod_set_user_data)(client.get(), &progress);
    char* cached = nullptr;
    const int result = PROF_CALL(debuginfod_find_debuginfo)(
        client.get(), reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &cached);
    const std::unique_ptr<char, decltype(&free)> path(cached, free);
    if (result < 0) return {.failure = result == -ENOENT ? "" : errno_text(-result)};
    const Descriptor unused(result);
    return {.path = path.get()};
  };
}

}  // namespace prof
