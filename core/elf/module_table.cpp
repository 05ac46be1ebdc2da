#include "core/elf/module_table.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "core/base/error.h"

namespace prof {
namespace {

constexpr size_t kLargestCopy = 2 << 20;

bool is_anonymous(std::string_view path) {
  return !path.starts_with('/') || path.starts_with("//anon") || path.starts_with("/anon_hugepage") ||
         path.starts_with("/dev/zero") || path.starts_with("/SYSV");
}

std::string explain_failure(int error) { return errno_text(error) + (error == EMFILE ? " (raise `ulimit -n`)" : ""); }

using Container = std::shared_ptr<const ContainerRoot>;

/// Each with the container whose file it would be.
std::vector<std::pair<std::string, Container>> ways_through(const std::vector<Container>& containers,
                                                            const MappedFile& mapped) {
  std::vector<std::pair<std::string, Container>> ways;
  for (const std::string& way : ways_to(mapped))
    ways.emplace_back(way, containers.size() == 1 ? containers[0] : nullptr);
  for (const Container& container : containers)
    ways.emplace_back(container->prefix().append(without_deleted_mark(mapped.path)), container);
  if (!mapped.copy.empty()) ways.emplace_back(mapped.copy, nullptr);
  return ways;
}

std::string identity_of(const std::string& path, const MappedFile& mapped) {
  return mapped.build_id.empty() ? fmt::format("{}\n#{}", path, mapped.inode) : path + '\n' + mapped.build_id;
}

const char* why_not_found(const MappedFile& mapped) {
  return mapped.pid == 0 ? "it is gone, or has changed since it was recorded, and so has another build id or inode"
                         : "it was deleted or replaced before prof could open it";
}

}  // namespace

bool starts_as_elf(const Descriptor& file) {
  std::array<char, SELFMAG> magic{};
  return pread(file.get(), magic.data(), magic.size(), 0) == SELFMAG &&
         std::string_view(magic.data(), magic.size()) == ELFMAG;
}

std::string_view without_deleted_mark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  return path.substr(0, path.size() - (path.ends_with(kMark) ? kMark.size() : 0));
}

std::array<std::string, 4> ways_to(const MappedFile& mapped) {
  const std::string path(without_deleted_mark(mapped.path));
  return {fmt::format("/proc/{}/root{}", mapped.pid, path),
          fmt::format("/proc/{}/map_files/{:x}-{:x}", mapped.pid, mapped.range.start.value, mapped.range.end.value),
          path, fmt::format("/proc/{}/exe", mapped.pid)};
}

const Module& ModuleTable::at(uint32_t id) const {
  const std::lock_guard lock(mutex_);
  return *modules_.at(id).module;
}

const Module* ModuleTable::add(const std::string& key, Module module) {
  module.id = next_id_++;
  if (module.elf) module.build_id = module.elf->build_id();
  Entry& entry = modules_[module.id];
  entry.copied_bytes = module.elf && module.elf->is_copy() ? std::min(module.elf->bytes().size(), kLargestCopy) : 0;
  copied_bytes_ += entry.copied_bytes;
  entry.module = std::make_unique<Module>(std::move(module));
  return by_identity_[key] = entry.module.get();
}

std::vector<std::unique_ptr<Module>> ModuleTable::release(Nanoseconds time,
                                                          const std::function<bool(uint32_t id)>& in_use,
                                                          std::span<const int32_t> running) {
  const std::lock_guard lock(mutex_);
  containers_.release(time, running);
  std::vector<std::unique_ptr<Module>> released;
  for (auto& [id, entry] : modules_) {
    if (entry.opened >= time || in_use(id)) continue;
    copied_bytes_ -= entry.copied_bytes;
    released.push_back(std::move(entry.module));
  }
  std::erase_if(modules_, [](const auto& entry) { return !entry.second.module; });
  std::erase_if(by_identity_, [&](const auto& known) { return !modules_.contains(known.second->id); });
  return released;
}

const Module* ModuleTable::open_vdso(const MappedFile& mapped) {
  const bool is_own_kind = mapped.range.end.value > UINT32_MAX && mapped.inode != MappedFile::kGone;
  const std::string key = (is_own_kind ? "vdso\n" : "other vdso\n") + mapped.build_id;
  if (const auto known = by_identity_.find(key); known != by_identity_.end()) return known->second;
  std::unique_ptr<ElfFile> elf = is_own_kind ? ElfFile::open_vdso() : nullptr;
  const auto differs = [&] { return elf && !mapped.build_id.empty() && elf->build_id() != mapped.build_id; };
  if (differs()) elf = ElfFile::open(open_regular_file(mapped.copy), mapped.path);
  if (differs()) elf.reset();
  return add(key, {.path = mapped.path, .elf = std::move(elf), .problem = "prof has no vDSO of that kind"});
}

// `cp new old` keeps the inode, so an open descriptor does not preserve a file. Small files outside the system's
// folders are the ones that get rebuilt during a recording, and they are cheap to copy.
Descriptor ModuleTable::protect_from_overwrite(Descriptor file, const std::string& path) const {
  constexpr size_t kCopyBudget = 32 << 20;
  struct stat status {};
  if (path.starts_with("/usr/") || path.starts_with("/lib") || fstat(file.get(), &status) != 0 ||
      std::cmp_greater(status.st_size, kLargestCopy) || copied_bytes_ > kCopyBudget) {
    return file;
  }
  Descriptor copy = memory_file({});
  off_t position = 0;
  const auto size = static_cast<size_t>(status.st_size);
  if (!copy || sendfile(copy.get(), file.get(), &position, size) != status.st_size) return file;
  return copy;
}

const Module* ModuleTable::open(const MappedFile& mapped) {
  const std::lock_guard lock(mutex_);
  const Module* module = find_or_open(mapped);
  if (module != nullptr) modules_[module->id].opened = now();
  return module;
}

const Module* ModuleTable::find_or_open(const MappedFile& mapped) {
  if (mapped.path == "[vdso]") return open_vdso(mapped);
  if (is_anonymous(mapped.path)) return nullptr;
  const std::string path(without_deleted_mark(mapped.path));

  const auto containers = containers_.candidates_for(mapped.pid);
  const bool by_build_id = !mapped.build_id.empty();
  const std::string identity = identity_of(path, mapped);
  const auto known = by_identity_.find(identity);
  // The files of a recording that is over are taken to stay as they are.
  if (known != by_identity_.end() && (mapped.pid == 0 || (known->second->elf && !known->second->elf->has_changed())))
    return known->second;

  std::string problem = why_not_found(mapped);
  for (const auto& [way, container] : ways_through(containers, mapped)) {
    Descriptor file = open_regular_file(way);
    if (!file && way == path && errno != ENOENT) problem = explain_failure(errno);
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) continue;
    // The device is not compared: overlayfs and btrfs report different ones to stat and in mappings.
    if (!by_build_id && status.st_ino != mapped.inode) continue;
    if (!by_build_id && !starts_as_elf(file)) return nullptr;

    // An inode may be rewritten or reused, so on its own it does not identify the content.
    const std::string key =
        by_build_id ? identity : fmt::format("{}\n{}\n{}", identity, status.st_size, from_timespec(status.st_ctim));
    if (const auto same = by_identity_.find(key); !by_build_id && same != by_identity_.end()) return same->second;
    auto elf = ElfFile::open(protect_from_overwrite(std::move(file), path), path);
    if (!elf && way == path) problem = "it is not a valid ELF file";
    if (elf && (!by_build_id || elf->build_id() == mapped.build_id)) {
      return add(key, {.path = path, .elf = std::move(elf), .container = container});
    }
  }
  if (path.starts_with("/memfd:") && !by_build_id) return nullptr;
  if (known != by_identity_.end() && !known->second->elf) return known->second;
  return add(identity, {.path = path, .build_id = mapped.build_id, .problem = problem});
}

}  // namespace prof
