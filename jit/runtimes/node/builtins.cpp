#include "jit/runtimes/node/builtins.h"

#include <ranges>

namespace prof::node {
namespace {

// An isolate lists the entry point of each builtin, and right after that its Code object. Nothing else in it has that
// shape.
std::span<const uint64_t> entry_points_in(std::span<const uint64_t> words) {
  constexpr size_t kFewest = 1000;
  constexpr uint64_t kAlignment = 32;
  constexpr uint64_t kLargestSpread = 16 << 20;
  for (size_t start = 0, end = 0; start < words.size(); start = end + 1) {
    for (end = start; end < words.size() && is_object(words[end]);) ++end;
    const size_t count = end - start;
    if (count < kFewest || count > start) continue;
    const std::span entries = words.subspan(start - count, count);
    const auto [lowest, highest] = std::ranges::minmax(entries);
    if (lowest != 0 && highest - lowest < kLargestSpread &&
        std::ranges::all_of(entries, [](uint64_t entry) { return entry % kAlignment == 0; })) {
      return entries;
    }
  }
  return {};
}

Builtins::Role role_of(std::string_view name) {
  if (name.starts_with("InterpreterEntryTrampoline")) return Builtins::Role::kInterpreter;
  return name == "BaselineOutOfLinePrologue" ? Builtins::Role::kPrologue : Builtins::Role::kOther;
}

}  // namespace

Builtins::Builtin* Builtins::at(ProcessAddress address) {
  for (const Copy& copy : copies_) {
    if (copy.range.contains(address))
      return &*std::prev(std::ranges::upper_bound(table_, address - copy.range.start, {}, &Builtin::offset));
  }
  return nullptr;
}

// It starts with the base for compressed pointers, and then a guard that points back at it.
bool Builtins::is_isolate(uint64_t address) {
  return address != 0 && address % kWord == 0 && memory_.word(address + kWord) == address &&
         memory_.get<uint64_t>(address) == 0;
}

void Builtins::make_table(std::span<const uint64_t> entries, uint64_t lowest) {
  const std::vector<std::string_view> names = source_.names(entries.size());
  if (names.size() != entries.size()) return;
  bool is_among_handlers = true;  // They are listed last.
  for (size_t index = entries.size(); index-- > 0;) {
    is_among_handlers = is_among_handlers && names[index].ends_with("Handler");
    table_.push_back(
        {entries[index] - lowest, names[index], is_among_handlers ? Role::kHandler : role_of(names[index])});
  }
  std::ranges::sort(table_, {}, &Builtin::offset);
}

bool Builtins::add_isolate(uint64_t isolate) {
  constexpr size_t kWordsSearched = 12 << 10;
  constexpr size_t kMostCopies = 256;
  if (std::ranges::count(copies_, isolate, &Copy::isolate) > 0) return true;
  if (refused_ == memory_.epoch() || copies_.size() == kMostCopies) return false;
  std::vector<uint64_t> words(kWordsSearched);
  std::span<const uint64_t> entries;
  if (memory_.read(isolate, {reinterpret_cast<uint8_t*>(words.data()), words.size() * kWord}))
    entries = entry_points_in(words);
  if (!entries.empty() && table_.empty()) make_table(entries, std::ranges::min(entries));
  if (entries.empty() || entries.size() != table_.size()) {
    refused_ = memory_.epoch();
    return false;
  }
  // The last has no known end, and is left out. It is a handler that is hardly ever run.
  const ProcessAddress start{std::ranges::min(entries)};
  const auto add = [&](ProcessAddress from, uint64_t owner) {
    const ProcessRange range{from, from + table_.back().offset};
    if (std::ranges::count(copies_, range, &Copy::range) == 0) copies_.push_back({range, owner});
  };
  // Code from a start-up snapshot calls the original, even in an isolate that has a copy.
  if (copies_.empty()) add(source_.original_of(start), 0);
  add(start, isolate);
  return true;
}

void Builtins::seek(uint64_t likely, const StackMemory& stack) {
  constexpr size_t kMostWords = 4096;
  if (is_isolate(likely) && add_isolate(likely)) return;
  ByteReader words(slice(stack.snapshot(), 0, kMostWords * kWord));
  while (words.remaining() >= kWord) {
    const uint64_t word = words.u64();
    if (is_object(word + kObjectTag) && !stack.range().contains({word}) && is_isolate(word) && add_isolate(word))
      return;
  }
}

void Builtins::check_copies() {
  std::erase_if(copies_, [&](const Copy& copy) {
    return copy.isolate != 0 && !memory_.get<uint8_t>(copy.range.start.value) && !memory_.is_gone();
  });
}

}  // namespace prof::node
