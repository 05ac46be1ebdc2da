#include "core/binary/module_table.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "core/base/error.h"
#include "core/binary/finding/elf_layout.h"
#include "core/binary/finding/file_comparison.h"
#include "core/binary/finding/vanished_file.h"
#include "core/binary/finding/zip_archive.h"
#include "core/binary/shortage.h"

namespace prof {
namespace {

constexpr size_t kLargestCopy = 2 << 20;

bool is_anonymous(std::string_view path) {
  return !path.starts_with('/') || path.starts_with("//anon") || path.starts_with("/anon_hugepage") ||
         path.starts_with("/dev/zero") || path.starts_with("/SYSV");
}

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

bool maps_code_of(const ElfFile& file, const MappedFile& mapped) {
  return std::ranges::any_of(file.segments(), [&](const ElfFile::Segment& segment) {
    return segment.executable && segment.offset < mapped.offset + mapped.range.size() &&
           mapped.offset < segment.offset + segment.range.size();
  });
}

/// An inode may be rewritten or reused between the mapping and its record being read. A time in the future says
/// nothing.
bool was_written_since(const Descriptor& file, const struct stat& status, Nanoseconds time) {
  const auto is_since = [&](Nanoseconds stamp) { return stamp > time && stamp <= now(CLOCK_REALTIME); };
  return time != 0 && is_since(from_timespec(status.st_ctim)) &&
         (is_since(from_timespec(status.st_mtim)) || is_since(creation_time(file.get())));
}

std::string name_in(Bytes archive, Bytes member) {
  for (const ZipMember& listed : zip_members(archive, [](std::string_view) { return true; })) {
    if (listed.stored.data() == member.data()) return "!/" + std::string(listed.name);
  }
  return fmt::format("@{:#x}", member.data() - archive.data());
}

// `cp new old` keeps the inode, so an open descriptor does not preserve a file. Small files outside the system's
// folders are the ones that get rebuilt during a recording, and they are cheap to copy.
Descriptor protect_from_overwrite(Descriptor file, const std::string& path, off_t size, size_t copied_bytes) {
  constexpr size_t kCopyBudget = 32 << 20;
  if (path.starts_with("/usr/") || path.starts_with("/lib") || std::cmp_greater(size, kLargestCopy) ||
      copied_bytes > kCopyBudget)
    return file;
  Descriptor copy = memory_file({});
  off_t position = 0;
  if (!copy || sendfile(copy.get(), file.get(), &position, static_cast<size_t>(size)) != size) return file;
  return copy;
}

}  // namespace

bool starts_as_elf(const Descriptor& file) {
  std::array<char, SELFMAG> magic{};
  return pread(file.get(), magic.data(), magic.size(), 0) == SELFMAG &&
         std::string_view(magic.data(), magic.size()) == ELFMAG;
}

/// Finds the module of one mapping.
class ModuleTable::Search {
 public:
  Search(ModuleTable& table, const MappedFile& mapped)
      : table_(table),
        mapped_(mapped),
        path_(without_deleted_mark(mapped.path)),
        identity_(identity_of(path_, mapped)),
        latest_(known(identity_)) {}

  const Module* run() {
    // The files of a recording that is over are taken to stay as they are.
    if (latest_ != nullptr && mapped_.pid == 0) return latest_;
    if (table_.data_files_.contains(identity_) && is_deleted(mapped_)) return nullptr;
    const auto containers = table_.containers_.candidates_for(mapped_.pid);
    for (const auto& [way, container] : ways_through(containers, mapped_)) {
      // A program may share its build id with a library.
      if (by_build_id() && leads_to_another_program(way, mapped_)) continue;
      if (const Found found = try_way(way, container)) return *found;
    }
    if (mapped_.moved_text) return nullptr;
    if (mapped_.pid != 0 && shortage_ == nullptr) {
      if (const Found found = try_process(containers.size() == 1 ? containers[0] : nullptr)) return *found;
    }
    if (!by_build_id() && (mapped_.is_shared || path_.starts_with("/memfd:"))) return nullptr;
    if (latest_ != nullptr && (!latest_->elf || (by_build_id() && is_intact(latest_)))) return latest_;
    return table_.add(identity_, {.path = path_, .build_id = mapped_.build_id, .problem = problem()});
  }

 private:
  /// Empty if the search has to go on; null if the code is in no ELF file.
  using Found = std::optional<const Module*>;

  bool by_build_id() const { return !mapped_.build_id.empty(); }
  static bool is_intact(const Module* module) {
    return module != nullptr && module->elf && !module->elf->has_changed();
  }

  const Module* known(const std::string& key) const {
    const auto found = table_.by_identity_.find(key);
    return found == table_.by_identity_.end() ? nullptr : found->second;
  }

  std::string problem() const {
    if (shortage_ != nullptr) return shortage_;
    if (!refusal_.empty()) return refusal_;
    return mapped_.pid == 0 ? "it is gone, or has changed since it was recorded, and so has another build id or inode"
                            : "it was deleted or replaced before prof could open it";
  }

  Found note_failure(const std::string& way, std::string reason) {
    if (const char* shortage = shortage_behind(errno)) shortage_ = shortage;
    if (way == path_ && errno != ENOENT) refusal_ = std::move(reason);
    return std::nullopt;
  }

  const Module* note_data() {
    if (is_deleted(mapped_) && !mapped_.moved_text) table_.data_files_.insert(identity_);
    return nullptr;
  }

  // Neither a build id nor an inode identifies the content: an inode may be rewritten or reused, and two builds may
  // share an id.
  std::string key_of(const struct stat& status) const {
    return fmt::format("{}\n{}\n{}\n{}", identity_, status.st_ino, status.st_size, from_timespec(status.st_ctim));
  }

  Found try_way(const std::string& way, const Container& container) {
    struct stat status {};
    if (by_build_id()) {  // A file that is known need not be opened again.
      if (stat(way.c_str(), &status) != 0) return note_failure(way, errno_text(errno));
      const Module* module = known(key_of(status));
      if (module != nullptr && maps_code_of(*module->elf, mapped_)) return table_.by_identity_[identity_] = module;
    }
    Descriptor file = open_regular_file(way);
    if (!file || fstat(file.get(), &status) != 0) return note_failure(way, errno_text(errno));
    // The device is not compared: overlayfs and btrfs report different ones to stat and in mappings.
    if (!by_build_id() && !is_mapped_as(file, status.st_ino, mapped_.inode)) return std::nullopt;
    const std::string key = key_of(status);
    const Module* module = known(key);
    if (module == nullptr && !by_build_id() && !starts_as_elf(file)) {
      if (!may_be_member()) return note_data();
      const MappedRegion archive = MappedRegion::read_only(file.get(), static_cast<size_t>(status.st_size));
      const Module* member = open_member(archive.bytes(), key, container);
      return member != nullptr ? member : note_data();
    }
    if (!by_build_id() && was_written_since(file, status, mapped_.since) && starts_as_elf(file)) return std::nullopt;
    if (module == nullptr) {
      auto elf =
          ElfFile::open(protect_from_overwrite(std::move(file), path_, status.st_size, table_.copied_bytes_), path_);
      if (!elf) return note_failure(way, "it is not a valid ELF file");
      if (by_build_id() && elf->build_id() != mapped_.build_id) return std::nullopt;
      const bool is_copy = by_build_id() && is_intact(latest_) && is_same_content(*latest_->elf, *elf);
      module = is_copy ? table_.by_identity_[key] = latest_
                       : table_.add(key, {.path = path_, .elf = std::move(elf), .container = container});
    }
    if (may_be_member() && !maps_code_of(*module->elf, mapped_))
      return open_member(module->elf->bytes(), key, container);
    return table_.by_identity_[identity_] = module;
  }

  bool may_be_member() const {
    return mapped_.offset.value > 0 && !mapped_.is_shared && !mapped_.moved_text && !path_.starts_with("/memfd:");
  }

  /// For a library that was mapped straight from an archive, or from within a program.
  const Module* open_member(Bytes archive, const std::string& archive_key, const Container& container) {
    const Bytes member = elf_file_around(archive, mapped_.offset, mapped_.range.size());
    if (member.empty()) return nullptr;
    const FileOffset start{static_cast<uint64_t>(member.data() - archive.data())};
    const std::string key = fmt::format("{}\n{}", archive_key, start.value);
    if (const Module* module = known(key)) return module;
    const std::string path = path_ + name_in(archive, member);
    auto elf = ElfFile::open(memory_file(as_text(member)), path);
    if (!elf) note_failure(path_, "it is not a valid ELF file");
    return table_.add(
        key, {.path = path, .elf = std::move(elf), .problem = problem(), .container = container, .start = start});
  }

  Found try_process(const Container& container) {
    const VanishedFile vanished(mapped_);
    if (const Found found = try_way(vanished.descriptor(), container)) return found;
    std::unique_ptr<ElfFile> image = vanished.from_memory();
    if (!image) return !by_build_id() && vanished.is_data() ? Found(note_data()) : std::nullopt;
    if (is_intact(latest_) && has_same_code(*latest_->elf, *image)) return latest_;
    return table_.add(identity_, {.path = path_,
                                  .elf = std::move(image),
                                  .problem = problem(),
                                  .container = container,
                                  .origins = vanished.origins()});
  }

  ModuleTable& table_;
  const MappedFile& mapped_;
  const std::string path_;
  const std::string identity_;
  const Module* const latest_;  ///< Of those with that identity.
  const char* shortage_ = nullptr;
  std::string refusal_;
};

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

void ModuleTable::release(Nanoseconds time, const std::function<bool(const Module&)>& in_use,
                          std::span<const int32_t> running, std::vector<std::shared_ptr<const Module>>& released) {
  const std::lock_guard lock(mutex_);
  containers_.release(time, running);
  data_files_.clear();
  released.reserve(modules_.size());
  for (auto& [id, entry] : modules_) {
    if (entry.opened >= time || in_use(*entry.module)) continue;
    copied_bytes_ -= entry.copied_bytes;
    released.push_back(std::move(entry.module));
  }
  std::erase_if(modules_, [](const auto& entry) { return !entry.second.module; });
  std::erase_if(by_identity_, [&](const auto& known) { return !modules_.contains(known.second->id); });
}

const Module* ModuleTable::open_vdso(const MappedFile& mapped) {
  const bool is_own_kind = mapped.range.end.value > UINT32_MAX && mapped.inode != MappedFile::kGone;
  const std::string key = (is_own_kind ? "vdso\n" : "other vdso\n") + mapped.build_id;
  if (const auto known = by_identity_.find(key); known != by_identity_.end()) return known->second;
  std::unique_ptr<ElfFile> elf = is_own_kind ? ElfFile::open_vdso() : nullptr;
  const char* shortage = is_own_kind && !elf ? shortage_behind(errno) : nullptr;
  const auto differs = [&] { return elf && !mapped.build_id.empty() && elf->build_id() != mapped.build_id; };
  if (differs()) elf = ElfFile::open(open_regular_file(mapped.copy), mapped.path);
  if (differs()) elf.reset();
  return add(key, {.path = mapped.path,
                   .elf = std::move(elf),
                   .problem = shortage != nullptr ? shortage : "prof has no vDSO of that kind"});
}

void ModuleTable::supply(const std::string& path, Bytes image) {
  const std::lock_guard lock(mutex_);
  supplied_[path] = image;
}

const Module* ModuleTable::open_supplied(const std::string& path, Bytes image) {
  if (const auto known = by_identity_.find(path); known != by_identity_.end()) return known->second;
  return add(path, {.path = path, .elf = ElfFile::open(memory_file(as_text(image)), path)});
}

const Module* ModuleTable::open(const MappedFile& mapped) {
  const bool is_vdso = mapped.path == "[vdso]";
  if (!is_vdso && is_anonymous(mapped.path)) return nullptr;
  const std::lock_guard lock(mutex_);
  const auto own = supplied_.find(without_deleted_mark(mapped.path));
  const Module* module = is_vdso                  ? open_vdso(mapped)
                         : own != supplied_.end() ? open_supplied(own->first, own->second)
                                                  : Search(*this, mapped).run();
  if (module != nullptr) modules_[module->id].opened = now();
  return module;
}

}  // namespace prof
