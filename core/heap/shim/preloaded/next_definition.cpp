#include "core/heap/shim/preloaded/next_definition.h"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <span>

namespace prof::shim {
namespace {

/// A sanitizer has its own strcmp, which would start it up.
bool is_same(const char* first, const char* second) {
  for (; *first != '\0' && *first == *second; ++first) ++second;
  return *first == *second;
}

/// The tables by which the loader has already looked up symbols in it.
class Library {
 public:
  explicit Library(const dl_phdr_info& loaded)
      : bias_(loaded.dlpi_addr), segments_(loaded.dlpi_phdr, loaded.dlpi_phnum) {}

  bool holds(uint64_t address) const {
    return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && address - bias_ - segment.p_vaddr < segment.p_memsz;
    });
  }

  Extent extent() const {
    uint64_t end = 0;
    for (const Elf64_Phdr& segment : segments_)
      end = segment.p_type == PT_LOAD ? segment.p_vaddr + segment.p_memsz : end;
    return {bias_, end};
  }

  void* find(const char* name) const {
    uint32_t gnu_hash = 5381;
    for (const char* next = name; *next != '\0'; ++next) gnu_hash = 33 * gnu_hash + static_cast<uint8_t>(*next);
    if (const auto* header = table<uint32_t>(DT_GNU_HASH)) {
      // It has the number of buckets, the first symbol that is in one, and the 64-bit words of a filter.
      const uint32_t* buckets = header + 4 + size_t{2} * header[2];
      const uint32_t* hashes = buckets + header[0];
      for (uint32_t index = header[0] == 0 ? 0 : buckets[gnu_hash % header[0]]; index != 0; ++index) {
        if (void* found = definition(index, name)) return found;
        if ((hashes[index - header[1]] & 1) != 0) break;
      }
    } else if (const auto* old_header = table<uint32_t>(DT_HASH)) {
      for (uint32_t index = 1; index < old_header[1]; ++index) {
        if (void* found = definition(index, name)) return found;
      }
    }
    return nullptr;
  }

 private:
  template <class Entry>
  const Entry* table(int64_t tag) const {
    const auto dynamic = std::ranges::find(segments_, uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    if (dynamic == segments_.end()) return nullptr;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(bias_ + dynamic->p_vaddr); entry->d_tag != DT_NULL;
         ++entry) {
      // glibc has added the bias, unless the table is read-only; musl never does.
      const uint64_t address = entry->d_un.d_ptr;
      if (entry->d_tag == tag) return reinterpret_cast<const Entry*>(holds(address) ? address : address + bias_);
    }
    return nullptr;
  }

  void* definition(uint32_t index, const char* name) const {
    constexpr uint16_t kOldVersion = 0x8000;
    const Elf64_Sym& symbol = table<Elf64_Sym>(DT_SYMTAB)[index];
    if (symbol.st_shndx == SHN_UNDEF || !is_same(table<char>(DT_STRTAB) + symbol.st_name, name)) return nullptr;
    const auto* versions = table<uint16_t>(DT_VERSYM);
    if (versions != nullptr && (versions[index] & kOldVersion) != 0) return nullptr;
    void* address = reinterpret_cast<void*>(bias_ + symbol.st_value);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return address;
    return reinterpret_cast<void* (*)(uint64_t)>(address)(getauxval(AT_HWCAP));
  }

  uint64_t bias_;
  std::span<const Elf64_Phdr> segments_;
};

struct Search {
  const char* name = nullptr;
  bool has_begun = false;
  void* found = nullptr;
};

int search_in(dl_phdr_info* loaded, size_t /*size*/, void* state) {
  Search& search = *static_cast<Search*>(state);
  const Library library(*loaded);
  if (search.has_begun) search.found = library.find(search.name);
  search.has_begun |= library.holds(reinterpret_cast<uint64_t>(&search_in));
  return search.found != nullptr ? 1 : 0;
}

void* carry_out(Search search) {
  dl_iterate_phdr(search_in, &search);
  return search.found;
}

}  // namespace

void* next_definition_of(const char* name) { return carry_out({.name = name}); }
void* first_definition_of(const char* name) { return carry_out({.name = name, .has_begun = true}); }

Extent extent_of_library_at(uint64_t address) {
  Extent found{address};
  const auto look = [](dl_phdr_info* loaded, size_t /*size*/, void* state) {
    Extent& extent = *static_cast<Extent*>(state);
    if (const Library library(*loaded); library.holds(extent.start)) extent = library.extent();
    return extent.size != 0 ? 1 : 0;
  };
  dl_iterate_phdr(look, &found);
  return found;
}

uint64_t libraries_loaded() {
  uint64_t count = 0;
  const auto look = [](dl_phdr_info* loaded, size_t /*size*/, void* state) {
    *static_cast<uint64_t*>(state) = loaded->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(look, &count);
  return count;
}

}  // namespace prof::shim
