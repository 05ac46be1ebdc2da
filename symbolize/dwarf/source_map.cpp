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

std::string explain_corruption(const ElfFile& file) {
  return fmt::format("the debug information in {} is corrupt, so it gives no lines; rebuild or reinstall it",
                     file.path());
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
    const std::optional<uint64_t> offset = table_.unit_at(address);
    if (offset != current_unit_) leave_unit();
    current_unit_ = offset;
    const std::optional<Dwarf_Die> root = offset ? table_.root_of(*offset) : std::nullopt;
    if (const SparseSection* sparse = dwarf_->sparse_info(); sparse != nullptr && sparse->is_corrupt()) {
      if (!std::exchange(has_warned_, true)) warnings_.add(explain_corruption(file_));
      return {};
    }
    if (!root) return {};
    auto unit = units_.find(*offset);
    if (unit == units_.end()) {
      const LineSections sections{dwarf_->section("line"), dwarf_->section("line_str"), dwarf_->section("str")};
      unit = units_.try_emplace(*offset, table_, sections, *root, content_of(*root)).first;
    }
    return unit->second.frames_at(address, wanted, names_);
  }

  void read_ahead() {
    if (dwarf_->sparse_info() != nullptr) table_.find_all();
  }

  uint64_t place_of(ElfAddress address) { return table_.listed_unit_at(address).value_or(UINT64_MAX); }

  bool defines(std::string_view name) {
    if (!defined_) {
      defined_.emplace();
      table_.for_each_root([&](Dwarf_Die root) {
        for_each_child(content_of(root), [&](Dwarf_Die child) {
          if (dwarf_tag(&child) != DW_TAG_subprogram || dwarf_hasattr(&child, DW_AT_declaration) != 0) return;
          if (const char* function = table_.text_of(child, DW_AT_name)) defined_->emplace(function);
        });
      });
    }
    return defined_->contains(absl::string_view(name.data(), name.size()));
  }

  size_t units_held() const { return units_.size(); }

 private:
  /// Of many units, only those that are needed a second time keep their indexes.
  void leave_unit() {
    constexpr size_t kFewUnits = 32;
    table_.release();
    if (!current_unit_ || units_.size() <= kFewUnits || !dropped_.insert(*current_unit_).second) return;
    units_.erase(*current_unit_);
    names_.forget_scopes();
  }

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
    if (!split_units_) split_units_.emplace(find_package_ ? find_package_() : nullptr, file_, table_);
    table_.root_of(dwarf_dieoffset(&root));  // That has let go of it.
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

  std::unique_ptr<DwarfFile> supplement_;
  std::unique_ptr<DwarfFile> dwarf_;
  const ElfFile& file_;
  Warnings& warnings_;
  PackageFinder find_package_;
  std::optional<SplitUnits> split_units_;
  std::optional<absl::flat_hash_set<std::string>> defined_;
  bool has_warned_ = false;
  UnitTable table_{*dwarf_};
  std::map<uint64_t, DwarfUnit> units_;
  std::optional<uint64_t> current_unit_;
  absl::flat_hash_set<uint64_t> dropped_;
  DwarfNames names_{table_};
};

SourceMap::SourceMap(std::unique_ptr<Index> index) : index_(std::move(index)) {}
SourceMap::~SourceMap() = default;

std::unique_ptr<SourceMap> SourceMap::open(const ElfFile& file, const ElfFile* supplement, Warnings& warnings,
                                           PackageFinder find_package, Sparseness sparseness) {
  require_spare_memory();
  auto dwarf = DwarfFile::open(file, DwarfFile::Purpose::kSource, sparseness);
  if (!dwarf) {
    const char* shortage = shortage_behind(errno);
    warnings.add(shortage != nullptr ? fmt::format("{} gives no lines: {}", file.path(), shortage)
                                     : explain_corruption(file));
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

void SourceMap::read_ahead() { index_->read_ahead(); }

bool SourceMap::defines(std::string_view name) { return index_->defines(name); }

uint64_t SourceMap::place_of(ElfAddress address) { return index_->place_of(address); }

size_t SourceMap::units_held() const { return index_->units_held(); }

}  // namespace prof
