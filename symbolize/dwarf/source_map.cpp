#include "symbolize/dwarf/source_map.h"

#include <absl/container/flat_hash_set.h>
#include <dwarf.h>
#include <fmt/format.h>

#include <map>

#include "core/base/limits.h"
#include "core/binary/shortage.h"
#include "symbolize/dwarf/dwarf_unit.h"
#include "symbolize/dwarf/split_units.h"

namespace prof {
namespace {

/// libdw aborts on some failures to allocate. This also leaves room to write the profile.
void require_spare_memory() {
  if (!has_memory_for(32 << 20)) throw std::bad_alloc();
}

}  // namespace

class SourceMap::Index {
 public:
  Index(std::unique_ptr<DwarfFile> supplement, std::unique_ptr<DwarfFile> dwarf, const ElfFile& file,
        Warnings& warnings, PackageFinder find_package)
      : supplement_(std::move(supplement)),
        dwarf_(std::move(dwarf)),
        file_(file),
        warnings_(warnings),
        find_package_(std::move(find_package)) {}

  SourceFrames frames_at(ElfAddress address, DwarfUnit::Wanted wanted) {
    std::optional<Dwarf_Die> root = unit_by_aranges(address);
    if (!root) root = unit_by_own_ranges(address);
    if (!root) return {};
    auto unit = units_.find(dwarf_dieoffset(&*root));
    if (unit == units_.end()) unit = units_.try_emplace(dwarf_dieoffset(&*root), *root, content_of(*root)).first;
    return unit->second.frames_at(address, wanted, names_);
  }

  bool defines(std::string_view name) {
    if (!defined_) {
      defined_.emplace();
      Dwarf_Die root;
      for (Dwarf_CU* unit = nullptr;
           dwarf_get_units(dwarf_->get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
        if (root.addr == nullptr) continue;
        for (const std::string_view function : functions_defined_in(content_of(root))) defined_->insert(function);
      }
    }
    return defined_->contains(name);
  }

  size_t units_read() const { return units_.size(); }

 private:
  /// The split unit that a skeleton stands for, if it can be had; otherwise `root`.
  Dwarf_Die content_of(Dwarf_Die root) {
    require_spare_memory();
    uint8_t type = 0;
    Dwarf_Die split{};
    errno = 0;
    if (dwarf_cu_info(root.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0 ||
        type != DW_UT_skeleton)
      return root;
    if (split.addr != nullptr) return split;
    if (!split_units_) split_units_.emplace(find_package_ ? find_package_() : nullptr, file_, dwarf_->get());
    if (Dwarf_CU* linked = split_units_->link(root.cu)) {
      dwarf_cu_info(linked, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
      return split;
    }
    if (!std::exchange(has_warned_, true)) warnings_.add(explain_missing_part(root));
    return root;
  }

  std::string explain_missing_part(Dwarf_Die root) const {
    const std::string need = fmt::format("{} needs {}", file_.path(), split_name_of(root));
    if (const char* shortage = shortage_behind(errno))
      return fmt::format("{} for inlined frames, but {}", need, shortage);
    return need + (split_units_->has_package()
                       ? ", which is not in its .dwp package, so inlined frames are lacking; make the package again"
                       : ", which is missing or out of date, so inlined frames are lacking; keep its .dwo files "
                         "where they were built, or put its .dwp package beside it");
  }

  std::optional<Dwarf_Die> unit_by_aranges(ElfAddress address) {
    Dwarf_Die root;
    // Code that the linker discarded keeps ranges that start at 0, so a match needs confirming.
    if (dwarf_addrdie(dwarf_->get(), address.value, &root) == nullptr || !covers(root, address)) return std::nullopt;
    return root;
  }

  /// Clang writes no .debug_aranges. This reads just the first entry of every unit.
  std::optional<Dwarf_Die> unit_by_own_ranges(ElfAddress address) {
    if (!unit_ranges_) {
      unit_ranges_.emplace();
      Dwarf_Die root;
      for (Dwarf_CU* unit = nullptr;
           dwarf_get_units(dwarf_->get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
        if (root.addr != nullptr) unit_ranges_->add(root);
      }
    }
    return unit_ranges_->find(address);
  }

  std::unique_ptr<DwarfFile> supplement_;
  std::unique_ptr<DwarfFile> dwarf_;
  const ElfFile& file_;
  Warnings& warnings_;
  PackageFinder find_package_;
  std::optional<SplitUnits> split_units_;
  std::optional<absl::flat_hash_set<std::string_view>> defined_;
  bool has_warned_ = false;
  std::optional<DieRanges> unit_ranges_;
  std::map<Dwarf_Off, DwarfUnit> units_;
  DwarfNames names_;
};

SourceMap::SourceMap(std::unique_ptr<Index> index) : index_(std::move(index)) {}
SourceMap::~SourceMap() = default;

std::unique_ptr<SourceMap> SourceMap::open(const ElfFile& file, const ElfFile* supplement, Warnings& warnings,
                                           PackageFinder find_package) {
  require_spare_memory();
  auto dwarf = DwarfFile::open(file, DwarfFile::Purpose::kSource);
  if (!dwarf) {
    const char* shortage = shortage_behind(errno);
    warnings.add(
        shortage != nullptr
            ? fmt::format("{} gives no lines: {}", file.path(), shortage)
            : fmt::format("the debug information in {} is corrupt, so it gives no lines; rebuild or reinstall it",
                          file.path()));
    return nullptr;
  }
  auto shared = supplement == nullptr ? nullptr : DwarfFile::open(*supplement, DwarfFile::Purpose::kSource);
  require_spare_memory();
  if (shared) dwarf_setalt(dwarf->get(), shared->get());
  auto index = std::make_unique<Index>(std::move(shared), std::move(dwarf), file, warnings, std::move(find_package));
  return std::unique_ptr<SourceMap>(new SourceMap(std::move(index)));
}

SourceFrames SourceMap::frames_at(ElfAddress address, bool inlines, bool lines, bool is_folded) {
  return index_->frames_at(address, {inlines, lines, is_folded});
}

bool SourceMap::defines(std::string_view name) { return index_->defines(name); }

size_t SourceMap::units_read() const { return index_->units_read(); }

}  // namespace prof
