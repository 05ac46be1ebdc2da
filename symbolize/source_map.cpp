#include "symbolize/source_map.h"

#include <dwarf.h>
#include <fmt/core.h>

#include <map>

#include "symbolize/dwarf_unit.h"

namespace prof {

class SourceMap::Index {
 public:
  Index(std::unique_ptr<DwarfFile> supplement, std::unique_ptr<DwarfFile> dwarf, std::string path, Warnings& warnings)
      : supplement_(std::move(supplement)), dwarf_(std::move(dwarf)), path_(std::move(path)), warnings_(warnings) {}

  SourceFrames frames_at(ElfAddress address, bool inlines, bool lines) {
    std::optional<Dwarf_Die> root = unit_by_aranges(address);
    if (!root) root = unit_by_own_ranges(address);
    if (!root) return {};
    const auto [unit, is_new] = units_.try_emplace(dwarf_dieoffset(&*root), *root);
    if (is_new && !unit->second.missing_part().empty() && !std::exchange(has_warned_, true)) {
      warnings_.add(
          fmt::format("{} needs {}, which is missing or out of date, so inlined frames are lacking; "
                      "keep its .dwo files where they were built",
                      path_, unit->second.missing_part()));
    }
    return unit->second.frames_at(address, inlines, lines, names_);
  }

  size_t units_read() const { return units_.size(); }

 private:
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
  std::string path_;
  Warnings& warnings_;
  bool has_warned_ = false;
  std::optional<DieRanges> unit_ranges_;
  std::map<Dwarf_Off, DwarfUnit> units_;
  DwarfNames names_;
};

SourceMap::SourceMap(std::unique_ptr<Index> index) : index_(std::move(index)) {}
SourceMap::~SourceMap() = default;

std::unique_ptr<SourceMap> SourceMap::open(const ElfFile& file, const ElfFile* supplement, Warnings& warnings) {
  auto dwarf = DwarfFile::open(file, DwarfFile::Purpose::kSource);
  if (!dwarf) {
    warnings.add(fmt::format("the debug information in {} is corrupt, so it gives no lines; rebuild or reinstall it",
                             file.path()));
    return nullptr;
  }
  auto shared = supplement == nullptr ? nullptr : DwarfFile::open(*supplement, DwarfFile::Purpose::kSource);
  if (shared) dwarf_setalt(dwarf->get(), shared->get());
  auto index = std::make_unique<Index>(std::move(shared), std::move(dwarf), file.path(), warnings);
  return std::unique_ptr<SourceMap>(new SourceMap(std::move(index)));
}

SourceFrames SourceMap::frames_at(ElfAddress address, bool inlines, bool lines) {
  return index_->frames_at(address, inlines, lines);
}

size_t SourceMap::units_read() const { return index_->units_read(); }

}  // namespace prof
