// The addresses of the sampled blocks that are still live, so that only their frees are sent.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/heap/shim/kernel.h"

namespace prof::shim {

/// Lock-free, so it is safe in signal handlers and across fork. An address lies in one cache line of one of a series of
/// ever larger tables, each mapped when the ones before have no room for it.
class BlockSet {
 public:
  /// Every free asks this. False is certain.
  bool may_hold(uint64_t address) const { return counts_[filter_index(address)].load(std::memory_order_relaxed) != 0; }

  bool insert(uint64_t address) {
    if (may_hold(address)) erase(address);  // Its last block may have been freed unseen.
    for (unsigned level = 0; level < kLevels; ++level) {
      Bucket* bucket = bucket_of(address, level, true);
      if (bucket == nullptr) return false;
      if (replace(*bucket, 0, address)) return count(address, 1);
    }
    return false;
  }

  bool erase(uint64_t address) {
    for (unsigned level = 0; level < kLevels && address != 0; ++level) {
      Bucket* bucket = bucket_of(address, level, false);
      if (bucket == nullptr) return false;
      if (replace(*bucket, address, 0)) return count(address, -1);
    }
    return false;
  }

  /// Another thread that is using it meanwhile may lose its address, and no more.
  void clear() {
    for (std::atomic<uint8_t>& counter : counts_) counter.store(0, std::memory_order_relaxed);
    for (unsigned level = 0; level < kLevels && tables_[level] != nullptr; ++level)
      syscall(SYS_madvise, tables_[level].load(), sizeof(Bucket) << bits_of(level), MADV_DONTNEED);
  }

 private:
  using Bucket = std::array<std::atomic<uint64_t>, 8>;
  static constexpr unsigned kLevels = 8;
  static constexpr uint64_t kCounts = 1 << 16;

  static unsigned bits_of(unsigned level) { return 9 + 3 * level; }
  /// Neighbouring blocks share a count, so that those of a busy part of the heap stay in the CPU's nearest cache.
  static uint64_t filter_index(uint64_t address) { return static_cast<uint16_t>(address >> 8 ^ address >> 24); }

  // Relaxed throughout: a program that hands a block to another thread orders the two itself.
  static bool replace(Bucket& bucket, uint64_t from, uint64_t to) {
    for (std::atomic<uint64_t>& place : bucket) {
      uint64_t seen = place.load(std::memory_order_relaxed);
      if (seen == from && place.compare_exchange_strong(seen, to, std::memory_order_relaxed)) return true;
    }
    return false;
  }

  /// A count that has reached its limit stays there.
  bool count(uint64_t address, int change) {
    std::atomic<uint8_t>& counter = counts_[filter_index(address)];
    uint8_t seen = counter.load(std::memory_order_relaxed);
    while (seen != UINT8_MAX &&
           !counter.compare_exchange_weak(seen, static_cast<uint8_t>(seen + change), std::memory_order_relaxed)) {
    }
    return true;
  }

  Bucket* bucket_of(uint64_t address, unsigned level, bool may_map) {
    const unsigned bits = bits_of(level);
    Bucket* table = tables_[level].load(std::memory_order_relaxed);
    if (table == nullptr && may_map) {
      const uint64_t size = sizeof(Bucket) << bits;
      auto* fresh = static_cast<Bucket*>(
          map_memory(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE));
      if (fresh == nullptr || tables_[level].compare_exchange_strong(table, fresh)) {
        table = fresh;
      } else {
        syscall(SYS_munmap, fresh, size);
      }
    }
    return table == nullptr ? nullptr : table + (address * 0x9e3779b97f4a7c15 >> (64 - bits));
  }

  std::array<std::atomic<uint8_t>, kCounts> counts_{};
  std::array<std::atomic<Bucket*>, kLevels> tables_{};
};

}  // namespace prof::shim
