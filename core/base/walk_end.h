// How a stack walk ended: the vocabulary shared by the unwinder and by stored profiles.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace prof {

enum class WalkEnd : uint8_t {
  kWhole,             ///< It reached the first frame of the thread or fiber.
  kSnapshotEnded,     ///< The stack is deeper than the snapshot.
  kStackUnreadable,   ///< The kernel's copy stopped early, at a page that the program had not touched.
  kOtherStack,        ///< The callers are on another stack.
  kBelowStack,        ///< The frame is described by memory below the stack pointer.
  kNoUnwindInfo,      ///< No CFI, and neither the instructions nor a frame pointer prove a caller.
  kBadUnwindInfo,     ///< The rule cannot be evaluated, or makes no progress.
  kBadReturnAddress,  ///< The rule led to something that no call left there.
  kFileUnavailable,   ///< The code's file could not be opened.
  kUnknownCode,       ///< Code in no file, with no frame that can be proved.
  kException,         ///< An exception was landing, and had overwritten registers that the walk needs.
  kDepthLimit,
  kUnsupportedAbi,  ///< A 32-bit program.
  kOverload,        ///< prof fell behind and kept only the sampled instruction.
  kUnread,          ///< The thread was off the CPU, and woke before its stack could be read.
  kUnstated,        ///< The profile came from a format that does not say.
  kLost,            ///< Not a walk: samples that were dropped.
  kUnsampled,       ///< Not a walk: time that no sample covers.
  kNoSnapshot,      ///< perf kept no stack bytes, and frame pointers prove no further caller.
};

/// As stored in profiles and in --stats. Indexed by WalkEnd.
constexpr std::array<std::string_view, 19> kWalkEndNames = {
    "whole",           "snapshot-ended",     "stack-unreadable", "other-stack",  "below-stack", "no-unwind-info",
    "bad-unwind-info", "bad-return-address", "file-unavailable", "unknown-code", "exception",   "depth-limit",
    "unsupported-abi", "overload",           "unread",           "unstated",     "lost",        "unsampled",
    "no-snapshot"};

constexpr std::string_view name_of(WalkEnd end) { return kWalkEndNames[static_cast<size_t>(end)]; }
constexpr bool is_walk(WalkEnd end) { return end != WalkEnd::kLost && end != WalkEnd::kUnsampled; }
constexpr bool is_incomplete(WalkEnd end) { return is_walk(end) && end != WalkEnd::kWhole; }

/// Where the outer frames of a stack came from, if not from the sample itself.
enum class Stitch : uint8_t {
  kNone,
  kLive,     ///< Read from the running thread, and shown to have been there at the sample.
  kHistory,  ///< Read from it too, but known only as the callers that such a sample has always had.
};

constexpr std::array<std::string_view, 3> kStitchNames = {"", "live", "history"};

}  // namespace prof
