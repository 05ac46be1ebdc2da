#include "core/heap/inject/seccomp.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

namespace prof {
namespace {

/// Empty if it depends on the arguments.
using FilterValue = std::optional<uint32_t>;

/// The accumulator, the index, and then the scratch words.
using FilterState = std::array<FilterValue, 2 + BPF_MEMWORDS>;

FilterValue compute(uint16_t operation, FilterValue left, FilterValue right) {
  if (!left || !right) return std::nullopt;
  switch (operation) {
    case BPF_ADD: return *left + *right;
    case BPF_SUB: return *left - *right;
    case BPF_AND: return *left & *right;
    case BPF_OR: return *left | *right;
    case BPF_XOR: return *left ^ *right;
    case BPF_LSH: return *left << *right % 32;
    case BPF_RSH: return *left >> *right % 32;
    default: return std::nullopt;
  }
}

bool holds(uint16_t test, uint32_t left, uint32_t right) {
  return test == BPF_JEQ   ? left == right
         : test == BPF_JGT ? left > right
         : test == BPF_JGE ? left >= right
                           : (left & right) != 0;
}

CallVerdict verdict_of(FilterValue result) {
  const uint32_t action = result.value_or(SECCOMP_RET_KILL_PROCESS) & SECCOMP_RET_ACTION_FULL;
  if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) return CallVerdict::kAllowed;
  return action == SECCOMP_RET_ERRNO ? CallVerdict::kMayFail : CallVerdict::kMayHarm;
}

}  // namespace

// Filters jump only forwards, so one pass joins all the ways to each instruction before it comes to that.
CallVerdict judge_call(std::span<const sock_filter> filter, uint32_t architecture, long number) {
  std::vector<std::optional<FilterState>> before(filter.size() + 1);
  before[0].emplace();
  CallVerdict worst = CallVerdict::kAllowed;
  for (size_t index = 0; index < filter.size(); ++index) {
    if (!before[index]) continue;
    FilterState state = *before[index];
    const auto go = [&](uint64_t skipped) {
      std::optional<FilterState>& known = before[std::min<uint64_t>(index + 1 + skipped, filter.size())];
      if (!known) known = state;
      for (size_t place = 0; place < state.size(); ++place) {
        if ((*known)[place] != state[place]) (*known)[place].reset();
      }
    };
    const auto [code, if_true, if_false, constant] = filter[index];
    FilterValue& accumulator = state[0];
    FilterValue& scratch = state[2 + constant % BPF_MEMWORDS];
    const FilterValue operand = BPF_SRC(code) == BPF_X ? state[1] : constant;
    FilterValue loaded = BPF_MODE(code) == BPF_IMM ? constant : BPF_MODE(code) == BPF_MEM ? scratch : std::nullopt;
    if (BPF_MODE(code) == BPF_ABS && constant == offsetof(seccomp_data, nr)) loaded = static_cast<uint32_t>(number);
    if (BPF_MODE(code) == BPF_ABS && constant == offsetof(seccomp_data, arch)) loaded = architecture;
    switch (BPF_CLASS(code)) {
      case BPF_LD: accumulator = loaded; break;
      case BPF_LDX: state[1] = loaded; break;
      case BPF_ST: scratch = accumulator; break;
      case BPF_STX: scratch = state[1]; break;
      case BPF_ALU: accumulator = compute(BPF_OP(code), accumulator, operand); break;
      case BPF_MISC: BPF_MISCOP(code) == BPF_TAX ? state[1] = accumulator : accumulator = state[1]; break;
      case BPF_RET: worst = std::max(worst, verdict_of(BPF_RVAL(code) == BPF_A ? accumulator : constant)); continue;
      default:
        const bool is_known = accumulator && operand;
        if (BPF_OP(code) == BPF_JA) {
          go(constant);
        } else {
          if (!is_known || holds(BPF_OP(code), *accumulator, *operand)) go(if_true);
          if (!is_known || !holds(BPF_OP(code), *accumulator, *operand)) go(if_false);
        }
        continue;
    }
    go(0);
  }
  return before.back() ? CallVerdict::kMayHarm : worst;
}

std::optional<std::vector<SeccompFilter>> seccomp_filters_of(int32_t tid) {
  for (std::vector<SeccompFilter> filters;;) {
    const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters.size(), nullptr);
    if (length < 0) return errno == ENOENT ? std::optional(filters) : std::nullopt;
    SeccompFilter filter(static_cast<size_t>(length));
    if (ptrace(PTRACE_SECCOMP_GET_FILTER, tid, filters.size(), filter.data()) != length) return std::nullopt;
    filters.push_back(std::move(filter));
  }
}

}  // namespace prof
