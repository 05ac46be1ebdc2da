#include "jit/reading/remote_memory.h"

namespace prof {

void RemoteMemory::catch_up(Nanoseconds time) {
  if (time <= epoch_ || is_gone_) return;
  epoch_ = now();
  places_.erase(places_.begin(), places_.end());  // Unlike clear(), this keeps the storage.
  used_ = 0;
}

void RemoteMemory::forget(uint64_t address, size_t size) {
  for (uint64_t offset = 0; offset < address % kLineSize + size && !is_gone_; offset += kLineSize)
    places_.erase(address - address % kLineSize + offset);
}

bool RemoteMemory::fetch(uint64_t address, std::span<uint8_t> out) {
  if (is_gone_) return false;
  if (reader_({address}, out) == out.size()) return true;
  std::array<uint8_t, 1> probe{};
  is_gone_ = reader_(landmark_, probe) == 0;
  return false;
}

const RemoteMemory::Line* RemoteMemory::line_at(uint64_t start) {
  constexpr size_t kMostLines = 16 << 10;
  auto known = places_.find(start);
  if (known == places_.end()) {
    if (std::max(places_.size(), used_) == kMostLines) {
      places_.clear();
      used_ = 0;
    }
    if (used_ == lines_.size()) lines_.emplace_back();
    known = places_.emplace(start, fetch(start, lines_[used_]) ? static_cast<int32_t>(used_++) : -1).first;
  }
  return known->second < 0 ? nullptr : &lines_[static_cast<size_t>(known->second)];
}

bool RemoteMemory::read(uint64_t address, std::span<uint8_t> out) {
  constexpr uint64_t kFirstPage = 4096;
  if (address < kFirstPage || address > UINT64_MAX - out.size()) return false;
  if (out.size() > kLineSize) return fetch(address, out);
  while (!out.empty()) {
    const Line* line = line_at(address - address % kLineSize);
    if (line == nullptr) return false;
    const Bytes part = slice(*line, address % kLineSize, out.size());
    std::ranges::copy(part, out.begin());
    address += part.size();
    out = out.subspan(part.size());
  }
  return true;
}

std::optional<std::vector<uint8_t>> RemoteMemory::bytes(uint64_t address, size_t size) {
  std::vector<uint8_t> copy(size);
  return read(address, copy) ? std::optional(std::move(copy)) : std::nullopt;
}

std::optional<std::string> RemoteMemory::c_string(uint64_t address, size_t longest) {
  std::string text;
  for (std::optional<char> next; text.size() <= longest && (next = get<char>(address + text.size())); text += *next) {
    if (*next == '\0') return text;
  }
  return std::nullopt;
}

}  // namespace prof
