// The code that has been read from V8, and the judgment of whether it is what a sample met.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>

#include "jit/runtimes/node/code.h"
#include "jit/runtimes/node/collections.h"
#include "jit/runtimes/node/frames.h"

namespace prof::node {

/// The heap is read after the sample, and by then its addresses may have other owners. Code is given only if it lay
/// there both before and after the sample, if no full collection has come since, or if the frame itself bears it out.
class KnownCode {
 public:
  struct Entry {
    Code code;
    Nanoseconds since = 0;    ///< It lay there by then.
    Nanoseconds checked = 0;  ///< It still did by then.
    Nanoseconds missed = 0;   ///< The last epoch in which it did not.
    Nanoseconds sampled = 0;  ///< It was alive then. What is merely seen to lie there may be waiting to be overwritten.
    Tagged closure = 0;       ///< Of the last frame that it was given for.
    bool has_predecessor = false;
    bool has_successor = false;
    uint8_t searches = 0;  ///< For a regular expression's source,
    uint32_t frame = 0;    ///< and the name that has been found.
  };

  /// All must outlive it.
  KnownCode(const Objects& objects, Functions& functions, CodeReader& reader, const Collections& collections)
      : objects_(objects), functions_(functions), reader_(reader), collections_(collections) {}

  // Each is null in doubt. The result lasts until the next start_sample().
  Entry* machine_code_at(ProcessAddress address, const FrameSlots& slots);
  Entry* bytecode(Tagged array, const FrameSlots& slots);

  /// For Frame::managed, in bytecode or optimized code. It has no line if `offset` is empty.
  uint32_t frame_at(Entry& entry, std::optional<int32_t> offset);
  /// Whether code has been found in the same page of the heap, which no other compiler can then be using.
  bool is_in_code_page(ProcessAddress address) const { return pages_.contains(address.value / kHeapPageSize); }

  /// Its frames are to follow, outermost first.
  void start_sample();
  /// Whether any of those has had code that was not known before.
  bool has_added() const { return has_added_; }
  /// The code of one of those has gone, which is a sign of a collection too.
  void note_lost_caller() { has_lost_caller_ = true; }

 private:
  /// Whether the frame alone shows that it runs the entry's code.
  bool needs_no_heap(const Entry& entry, const FrameSlots& slots) const;
  /// Whether the entry's code must still be there, or have been so when the process ended.
  bool is_undisturbed(Entry& entry, const FrameSlots& slots);
  /// For machine code, by reading it again.
  bool is_still_there(Entry& entry);
  /// Whether it has gone, but must have been there at the time of the sample.
  bool has_just_left(const Entry& entry, const FrameSlots& slots) const;
  /// Whether one of its script's functions has been found among the callers.
  bool is_script_running(const Code& code) const;
  bool is_borne_out(const Entry& entry, const FrameSlots& slots) const;
  /// Null unless the code, which is there now, was so at the time of the sample.
  Entry* if_sampled(Entry& entry, const FrameSlots& slots);
  Entry& add(const CodeHeader& header, bool has_predecessor);
  Entry* listed_at(ProcessAddress address);
  Entry* search(ProcessAddress address, const FrameSlots& slots);

  const Objects& objects_;
  Functions& functions_;
  CodeReader& reader_;
  const Collections& collections_;

  std::vector<uint32_t> running_scripts_;  ///< In this sample.
  bool has_lost_caller_ = false;
  bool has_added_ = false;
  std::deque<Entry> entries_;
  size_t cost_ = 0;
  absl::flat_hash_map<Tagged, Entry*> bytecodes_;
  absl::btree_map<ProcessAddress, Entry*> machine_code_;    ///< Disjoint, by their ends.
  std::vector<Entry*> recent_ = std::vector<Entry*>(8192);  ///< Some of those, by a hash of an address in them.
  absl::flat_hash_set<uint64_t> pages_;
  /// When a search last failed, by a stretch of addresses.
  BoundedCache<uint64_t, Nanoseconds> failures_{4096};
};

}  // namespace prof::node
