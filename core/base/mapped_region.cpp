#include "core/base/mapped_region.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <mutex>

namespace prof {
namespace {

void replace_lost_page(int number, siginfo_t* info, void* /*context*/) {
  char* address = static_cast<char*>(info->si_addr);
  char* page = address - reinterpret_cast<uintptr_t>(address) % page_size();
  if (info->si_code == BUS_ADRERR &&
      mmap(page, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
    return;
  }
  signal(number, SIG_DFL);
  raise(number);
}

void survive_truncation() {
  struct sigaction action {};
  action.sa_sigaction = replace_lost_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace

size_t page_size() { return static_cast<size_t>(getpagesize()); }

size_t in_whole_pages(size_t size) { return size + -size % page_size(); }

void give_back(std::span<const uint8_t> bytes) {
  const size_t before = reinterpret_cast<uintptr_t>(bytes.data()) % page_size();
  madvise(const_cast<uint8_t*>(bytes.data() - before), before + bytes.size(), MADV_DONTNEED);
}

MappedRegion::MappedRegion(int fd, size_t size, int protection, int flags) {
  void* start = mmap(nullptr, size, protection, flags, fd, 0);
  if (start != MAP_FAILED) bytes_ = {static_cast<uint8_t*>(start), size};
}

MappedRegion::~MappedRegion() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

MappedRegion MappedRegion::read_only(int fd, size_t size) {
  static std::once_flag installed;
  std::call_once(installed, survive_truncation);
  return {fd, size, PROT_READ, MAP_PRIVATE};
}

MappedRegion MappedRegion::shared(int fd, size_t size) { return {fd, size, PROT_READ | PROT_WRITE, MAP_SHARED}; }

MappedRegion MappedRegion::anonymous(size_t size) {
  return {-1, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE};
}

MappedRegion MappedRegion::joined(std::vector<MappedRegion> parts) {
  size_t total = 0;
  for (const MappedRegion& part : parts) total += in_whole_pages(part.bytes_.size());
  MappedRegion whole(-1, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  if (!whole) return {};
  uint8_t* place = whole.bytes_.data();
  for (MappedRegion& part : parts) {
    const size_t size = in_whole_pages(part.bytes_.size());
    if (mremap(part.bytes_.data(), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) return {};
    part.bytes_ = {};
    place += size;
  }
  return whole;
}

}  // namespace prof
