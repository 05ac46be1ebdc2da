#include "core/unwind/rules/code_rules.h"

#include "core/unwind/rules/file_rules.h"

namespace prof {

CodeRules::CodeRules(const Architecture& architecture) : rules_(architecture) {}
CodeRules::~CodeRules() = default;

FileRules* CodeRules::file_rules(const Mapping* mapping) {
  const ElfFile* elf = mapping == nullptr ? nullptr : mapping->elf();
  if (elf == nullptr || elf->machine() != architecture().elf_machine) return nullptr;
  const uint32_t id = mapping->module->id;
  if (id >= files_.size()) files_.resize(id + 1);
  if (!files_[id]) files_[id] = std::make_unique<FileRules>(architecture(), *elf, rules_);
  return files_[id].get();
}

AnonymousRules& CodeRules::anonymous_rules(const WalkTarget& target) {
  return anonymous_.try_emplace(target.image, rules_).first->second;
}

Bytes CodeRules::code_at(const WalkTarget& target, uint64_t address, AnonymousRules::Window& window) {
  const Mapping* mapping = target.space.find({address});
  if (mapping != nullptr && mapping->elf() != nullptr) return mapping->elf()->bytes_at(mapping->to_elf({address}));
  return anonymous_rules(target).read({address}, window, target.memory, target.time);
}

bool CodeRules::follows_call(const WalkTarget& target, ProcessAddress address) {
  const Mapping* mapping = address.value == 0 ? nullptr : target.space.find(address - 1);
  if (mapping == nullptr) return false;
  const FileRules* file = file_rules(mapping);
  return file != nullptr ? file->call_before(mapping->to_elf(address)).has_value()
                         : anonymous_rules(target).may_follow_call(address, target.memory, target.time);
}

bool CodeRules::is_planted(const Mapping* mapping, ProcessAddress return_address) {
  FileRules* file = file_rules(mapping);
  return file != nullptr && file->site(mapping->to_elf(return_address), true).is_first_byte();
}

bool CodeRules::may_have_called(const Frame& caller, const Frame& callee) {
  FileRules* file = file_rules(caller.mapping);
  if (file == nullptr || !caller.is_return_address || caller.rule->interrupts) return true;
  // Go makes up a frame in the place of the C code that has called back into it.
  if (file == file_rules(callee.mapping) && file->is_go() && callee.is_return_address &&
      !(file->call_before(caller.elf_pc()) && file->call_before(callee.elf_pc()))) {
    return true;
  }
  std::optional<ElfAddress> in_same_file;
  if (file == file_rules(callee.mapping)) in_same_file = callee.mapping->to_elf(callee.address());
  return caller.rule->kind == Rule::Kind::kOutermost || file->may_lead_to(caller.elf_pc(), in_same_file);
}

void CodeRules::forget_module(uint32_t id) {
  if (id < files_.size() && files_[id]) std::exchange(files_[id], nullptr)->save();
}

void CodeRules::save() {
  for (const std::unique_ptr<FileRules>& file : files_) {
    if (file) file->save();
  }
}

void CodeRules::trim() {
  std::erase_if(anonymous_, [](const auto& image) { return image.second.is_large(); });
  for (const std::unique_ptr<FileRules>& file : files_) {
    if (file) file->drop_analyses();
  }
}

}  // namespace prof
