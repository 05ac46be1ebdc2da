#include "core/heap/allocator_entries.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <ranges>

#include "core/base/text.h"
#include "core/binary/symbol_table.h"

namespace prof {
namespace {

using wire::Signature;

constexpr uint8_t kNone = Signature::kNone;

struct Family {
  Signature signature;
  std::string_view names;  ///< Without an allocator's prefix, each followed by a space.
};

constexpr auto kFamilies = std::to_array<Family>({
    {{Signature::kAllocate, 0},
     "malloc valloc pvalloc mallocx zalloc malloc_small zalloc_small malloc_aligned zalloc_aligned malloc_aligned_at "
     "zalloc_aligned_at malloc_skip_new_handler new new_nothrow new_aligned new_aligned_nothrow newarray "
     "newarray_nothrow newarray_aligned newarray_aligned_nothrow "},
    {{Signature::kAllocate, 1},
     "memalign aligned_alloc heap_malloc heap_zalloc heap_malloc_small heap_malloc_aligned heap_zalloc_aligned "
     "heap_malloc_aligned_at heap_zalloc_aligned_at heap_alloc_new "},
    {{Signature::kAllocate, 1, 0}, "calloc mallocn new_n calloc_aligned calloc_aligned_at "},
    {{Signature::kAllocate, 2, 1},
     "heap_calloc heap_mallocn heap_calloc_aligned heap_calloc_aligned_at heap_alloc_new_n "},
    {{Signature::kAllocateInto, 2, kNone, 0}, "posix_memalign "},
    {{Signature::kRelease, kNone, kNone, 0},
     "free cfree dallocx sdallocx free_sized free_aligned_sized free_size free_aligned free_size_aligned "
     "delete delete_nothrow delete_sized delete_aligned delete_aligned_nothrow delete_sized_aligned "
     "deletearray deletearray_nothrow deletearray_sized deletearray_aligned "
     "deletearray_aligned_nothrow deletearray_sized_aligned "},
    {{Signature::kResize, 1, kNone, 0},
     "realloc rallocx rezalloc realloc_aligned rezalloc_aligned realloc_aligned_at new_realloc reallocf "
     "rezalloc_aligned_at "},
    {{Signature::kResize, 2, 1, 0},
     "reallocarray reallocn recalloc new_reallocn recalloc_aligned recalloc_aligned_at aligned_recalloc "
     "aligned_offset_recalloc "},
    {{Signature::kResize, 2, kNone, 1},
     "heap_realloc heap_rezalloc heap_realloc_aligned heap_reallocf heap_rezalloc_aligned heap_realloc_aligned_at "
     "heap_rezalloc_aligned_at "},
    {{Signature::kResize, 3, 2, 1}, "heap_reallocn heap_recalloc heap_recalloc_aligned "},
    {{Signature::kResizeInPlace, 1, kNone, 0}, "xallocx "},
    {{Signature::kCopyText, kNone, kNone, 0}, "strdup "},
    {{Signature::kCopyText, 1, kNone, 0}, "strndup "},
    {{Signature::kCopyText, kNone, kNone, 1}, "heap_strdup "},
    {{Signature::kCopyText, 2, kNone, 1}, "heap_strndup "},
    {{Signature::kReleaseUnseen}, "heap_destroy "},
});

constexpr std::array<std::string_view, 10> kStandard = {"malloc",       "free",     "calloc",        "realloc",
                                                        "reallocarray", "memalign", "aligned_alloc", "posix_memalign",
                                                        "valloc",       "pvalloc"};

/// Each prefix, with a function that shows that it stands for that allocator, and not for something of the program's.
constexpr auto kPrefixes = std::to_array<std::pair<std::string_view, std::string_view>>({{"je_", "je_malloc"},
                                                                                         {"_rjem_", "_rjem_mallocx"},
                                                                                         {"_rjem_", "_rjem_malloc"},
                                                                                         {"mi_", "mi_free"},
                                                                                         {"tc_", "tc_malloc_size"}});

constexpr auto kSanitizers =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"__asan_init", "AddressSanitizer"},
                                                                  {"__tsan_init", "ThreadSanitizer"},
                                                                  {"__msan_init", "MemorySanitizer"},
                                                                  {"__hwasan_init", "HWAddressSanitizer"},
                                                                  {"__lsan_init", "LeakSanitizer"}});

/// The text of a message that each allocator prints.
constexpr auto kTelltales = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"<jemalloc>: ", "jemalloc"}, {"mimalloc: warning: ", "mimalloc"}, {"tcmalloc: large alloc", "tcmalloc"}});

std::optional<Signature> signature_of(std::string_view name) {
  const std::string word = ' ' + std::string(name) + ' ';
  for (const Family& family : kFamilies) {
    if (family.names.starts_with(word.substr(1)) || family.names.find(word) != std::string_view::npos)
      return family.signature;
  }
  return std::nullopt;
}

/// For the replaceable forms of `new` and `delete`: sized or not, aligned or not, throwing or not.
std::optional<Signature> operator_signature(std::string_view name) {
  const bool is_new = name.starts_with("_Znwm") || name.starts_with("_Znam");
  if (!is_new && !name.starts_with("_ZdlPv") && !name.starts_with("_ZdaPv")) return std::nullopt;
  name.remove_prefix(is_new ? 5 : 6);
  for (const std::string_view parameter : {"m", "St11align_val_t", "RKSt9nothrow_t"}) {
    if (name.starts_with(parameter) && (parameter != "m" || !is_new)) name.remove_prefix(parameter.size());
  }
  return name.empty() ? signature_of(is_new ? "new" : "delete") : std::nullopt;
}

/// mimalloc's functions that may throw, each with one that does not. Its `nothrow` ones let a new handler throw.
constexpr auto kMimallocAttempts =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"mi_new", "mi_malloc"},
                                                                  {"_Znwm", "mi_malloc"},
                                                                  {"_Znam", "mi_malloc"},
                                                                  {"mi_new_aligned", "mi_malloc_aligned"},
                                                                  {"_ZnwmSt11align_val_t", "mi_malloc_aligned"},
                                                                  {"_ZnamSt11align_val_t", "mi_malloc_aligned"},
                                                                  {"mi_new_n", "mi_mallocn"},
                                                                  {"mi_new_realloc", "mi_realloc"},
                                                                  {"mi_new_reallocn", "mi_reallocn"},
                                                                  {"mi_heap_alloc_new", "mi_heap_malloc"},
                                                                  {"mi_heap_alloc_new_n", "mi_heap_mallocn"}});

using Definitions = std::map<std::string_view, ElfRange>;

bool may_throw(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return (name.starts_with("_Zn") || has("_new")) && !has("nothrow") && !has("skip_new");
}

/// jemalloc's file of operators has one of these, and lets the program define no operator of its own.
bool is_inside_jemallocs_new(std::string_view name) {
  return starts_with_any(name, {"_ZL9handleOOM", "_Z13fallback_impl"});
}

/// Whether the file's operators are known to be its allocator's. Others may do anything, and get their blocks anywhere.
bool has_allocators_operators(const ElfFile& file, const Definitions& defined) {
  return starts_with_any(base_name(file.path()), {"libjemalloc", "libtcmalloc", "libmimalloc"}) ||
         std::ranges::any_of(defined | std::views::keys, is_inside_jemallocs_new);
}

std::optional<ElfAddress> attempt_for(const std::string& name, const Definitions& defined) {
  const auto* own = std::ranges::find(kMimallocAttempts, name, [](const auto& each) { return each.first; });
  const std::string sibling = own != kMimallocAttempts.end() && defined.contains(own->second)
                                  ? std::string(own->second)
                                  : name + (name.starts_with("_Zn") ? "RKSt9nothrow_t" : "_nothrow");
  const auto found = defined.find(sibling);
  return found == defined.end() ? std::nullopt : std::optional(found->second.start);
}

/// Only glibc's and musl's allocators have them.
bool is_inside_libcs(std::string_view name) {
  return name == "_int_malloc" || name == "__libc_malloc_impl" || name == "__expand_heap";
}

bool is_standard(std::string_view name) { return std::ranges::count(kStandard, name) > 0; }

/// A quick test that nearly every symbol fails.
bool may_matter(std::string_view name) {
  if (name.size() < 4 || name.size() > 48) return false;
  if (name[0] == '_')
    return is_inside_libcs(name) || name.starts_with("_Zn") || name.starts_with("_Zd") || name.starts_with("_rjem_") ||
           name.ends_with("san_init") || is_inside_jemallocs_new(name);
  return name[2] == '_' || name.ends_with("allocx") || is_standard(name) || name == "prctl";
}

std::string_view hidden_allocator(const ElfFile& file) {
  if (file.section(".gopclntab") != nullptr || file.section(".go.buildinfo") != nullptr) return "Go's allocator";
  // CPython has a mimalloc of its own, for those objects that the summary says are missing.
  if (file.section(".symtab") != nullptr || file.section(".PyRuntime") != nullptr) return {};
  const Bytes constants = file.section_bytes(".rodata");
  for (const auto& [text, allocator] : kTelltales) {
    if (contains(constants, text)) return allocator;
  }
  return {};
}

bool is_allocators_after_lto(std::string_view name) {
  return starts_with_any(name, {"je_", "mi_", "_rjem_"}) &&
         (name.find(".lto_priv") != std::string_view::npos || name.find(".llvm.") != std::string_view::npos);
}

/// The allocator in `program` whose functions cannot be found, if there is one.
std::string_view stripped_allocator(const ElfFile& program, const Definitions& defined, bool has_malloc) {
  // A stripped program still exports malloc and free if a library uses them, but not the rest.
  const bool has_all = std::ranges::any_of(std::array{"sdallocx", "tc_free", "mi_free"},
                                           [&](const char* name) { return defined.contains(name); });
  const std::string_view hidden = has_all ? std::string_view{} : hidden_allocator(program);
  const bool is_bare = program.section(".symtab") == nullptr && program.section(".interp") == nullptr;
  return hidden.empty() && !has_malloc && is_bare ? "its C library" : hidden;
}

/// Notes in `survey` what single names show.
Definitions read_definitions(const ElfFile& file, bool is_program, AllocatorSurvey& survey) {
  Definitions defined;
  for_each_function(file, [&](const Symbol& symbol, bool is_defined) {
    if (!may_matter(symbol.name)) return;
    const auto* sanitizer = std::ranges::find(kSanitizers, symbol.name, [](const auto& each) { return each.first; });
    if (sanitizer != kSanitizers.end() && survey.sanitizer.empty()) survey.sanitizer = sanitizer->second;
    if (is_defined) defined.emplace(symbol.name, symbol.range);
    survey.is_libcs |= is_inside_libcs(symbol.name);
    survey.is_optimised_with_callers |= is_program && is_allocators_after_lto(symbol.name);
  });
  return defined;
}

}  // namespace

AllocatorSurvey survey_allocator(const ElfFile& file, bool is_program, bool with_malloc) {
  AllocatorSurvey survey;
  const Definitions defined = read_definitions(file, is_program, survey);
  if (!survey.sanitizer.empty()) return survey;

  const bool owns_operators = has_allocators_operators(file, defined);
  const auto add = [&](std::string_view name, ElfRange range, std::optional<Signature> signature) {
    const auto has_address = [&](const AllocatorEntry& entry) { return entry.range.start == range.start; };
    if (signature && std::ranges::none_of(survey.entries, has_address))
      survey.entries.push_back(
          {std::string(name), range, *signature, may_throw(name),
           owns_operators || !name.starts_with("_Z") ? attempt_for(std::string(name), defined) : std::nullopt});
  };
  const bool has_malloc = defined.contains("malloc") && (defined.contains("free") || survey.is_libcs);
  for (const auto& [name, range] : defined) {
    if (has_malloc && (((is_program || with_malloc) && is_standard(name)) || name.ends_with("allocx")))
      add(name, range, signature_of(name));
    for (const auto& [prefix, proof] : kPrefixes) {
      if (name.starts_with(prefix) && defined.contains(proof))
        add(name, range, signature_of(name.substr(prefix.size())));
    }
  }
  // Any other `new` gets its memory from malloc, and is seen there.
  const bool is_libcs_alone =
      survey.is_libcs && std::ranges::all_of(survey.entries, is_standard, &AllocatorEntry::name);
  const bool is_allocator = !is_libcs_alone && (has_malloc || !survey.entries.empty());
  for (const auto& [name, range] : defined) {
    if (is_allocator) add(name, range, operator_signature(name));
  }
  if (const auto found = defined.find("prctl"); found != defined.end())
    survey.sandboxing = {"prctl", found->second, {Signature::kSandbox}};
  survey.may_hide_new =
      is_allocator && !owns_operators && defined.contains("_Znwm") && file.section(".symtab") == nullptr;
  if (is_program) survey.hidden = stripped_allocator(file, defined, has_malloc);
  survey.is_libcs = is_libcs_alone || starts_with_any(base_name(file.path()), {"libc.", "ld-musl"});
  return survey;
}

}  // namespace prof
