#include "core/heap/inject/borrowed_thread.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <csignal>

#include "core/base/error.h"
#include "core/machine/stopped_registers.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

using Stop = StoppedProcess::Stop;

/// It has four descriptors that are none, the signal mask, and the code.
constexpr uint64_t kRoom = 240;
constexpr uint64_t kCodeOffset = 4 * sizeof(int) + sizeof(uint64_t);

bool exchange_registers(__ptrace_request request, int32_t tid, RegisterFile& registers) {
  iovec place{registers.data(), sizeof registers};
  return ptrace(request, tid, NT_PRSTATUS, &place) == 0;
}

/// The kernel would not know any more that it has to begin such a sequence again.
bool is_in_restartable_sequence(int32_t tid, uint64_t pc) {
  constexpr auto kGetConfiguration = static_cast<__ptrace_request>(0x420f);
  std::array<uint64_t, 3> configuration{};
  if (ptrace(kGetConfiguration, tid, sizeof configuration, configuration.data()) <= 0) return false;
  const auto word_at = [&](uint64_t address) { return read_value<uint64_t>(tid, {address}).value_or(0); };
  const uint64_t sequence = word_at(configuration[0] + 8);
  return pc - word_at(sequence + 8) < word_at(sequence + 16);
}

/// Where the code of a file, or all of the vDSO's image, leaves that much of its mapping unused.
std::vector<ProcessAddress> spare_rooms(std::span<const Mapping> mappings) {
  std::vector<ProcessAddress> rooms;
  for (const Mapping& mapping : mappings) {
    const ProcessAddress room{mapping.range.end.value - kRoom};
    const auto overlaps = [&](const ElfFile::Segment& segment) {
      return mapping.to_process(segment.range.start) < mapping.range.end &&
             room < mapping.to_process(segment.range.end);
    };
    if (std::ranges::none_of(mapping.elf()->segments(), overlaps)) rooms.push_back(room);
  }
  // After the program come the files that were mapped first, at the top. The latest may be half loaded, or soon go.
  if (!rooms.empty()) std::reverse(rooms.begin() + 1, rooms.end());
  return rooms;
}

}  // namespace

std::unique_ptr<BorrowedThread> BorrowedThread::from(StoppedProcess& process, std::span<const Mapping> mappings) {
  const std::vector<ProcessAddress> rooms = spare_rooms(mappings);
  if (rooms.empty())
    throw Error(fmt::format("process {} has no spare room beside its code", process.pid()), "leave out --inject");
  for (const int32_t tid : process.threads()) {
    RegisterFile saved{};
    const std::optional<StoppedRegisters> place = read_stopped_registers(tid);
    if (!place || process.signal_of(tid) != 0 || !survives_errand(tid) ||
        is_in_restartable_sequence(tid, place->program_counter) || !exchange_registers(PTRACE_GETREGSET, tid, saved))
      continue;
    for (const ProcessAddress room : rooms) {
      const std::optional<std::vector<uint8_t>> code = errand_code(saved, room.value + kCodeOffset);
      if (!code) continue;
      // A thread may be finding its own way back from an earlier prof. To let it do so may also have moved this one.
      RegisterFile again{};
      if (!process.clear({{room + kCodeOffset + 1, room + kRoom}}) ||
          !exchange_registers(PTRACE_GETREGSET, tid, again) || again != saved || process.signal_of(tid) != 0)
        return nullptr;
      return std::unique_ptr<BorrowedThread>(new BorrowedThread(process, tid, saved, room, *code));
    }
  }
  return nullptr;
}

BorrowedThread::BorrowedThread(StoppedProcess& process, int32_t tid, const RegisterFile& saved, ProcessAddress room,
                               Bytes code)
    : process_(process), tid_(tid), saved_(saved), room_(room), overwritten_(kRoom), descriptors_(room) {
  std::vector<uint8_t> content(kCodeOffset, 0xff);
  const bool has_mask = ptrace(PTRACE_GETSIGMASK, tid, sizeof mask_, &mask_) == 0;
  std::memcpy(&content[kCodeOffset - sizeof mask_], &mask_, sizeof mask_);
  content.insert(content.end(), code.begin(), code.end());
  if (!has_mask || content.size() > kRoom || read_process_memory(tid, room, overwritten_) != kRoom ||
      !process.write(room, content)) {
    throw Error(fmt::format("the system will not let prof write to the code of process {}: {}", process.pid(),
                            errno_text(errno)),
                "run prof as root, or leave out --inject");
  }
}

bool BorrowedThread::finish_call() {
  for (int stops = 0; stops < 2;) {
    const Stop stop = process_.step(tid_, PTRACE_SYSCALL);
    if (stop == Stop::kGone || stop == Stop::kNone) return false;
    if (stop == Stop::kCall) ++stops;
    // Any signal that gets through but SIGSTOP is a fault of the errand's, which the program is not to hear of.
    if (stop != Stop::kSignal || process_.signal_of(tid_) == SIGSTOP) continue;
    process_.take_signal(tid_);
    return false;
  }
  return true;
}

// The registers come first, since only their code would restore the mask.
int64_t BorrowedThread::call(const SystemCall& call) {
  RegisterFile registers = errand_registers(saved_, room_.value + kCodeOffset, call, descriptors_.value);
  constexpr uint64_t kAllSignals = UINT64_MAX;
  is_away_ = true;
  const bool is_done = exchange_registers(PTRACE_SETREGSET, tid_, registers) &&
                       ptrace(PTRACE_SETSIGMASK, tid_, sizeof kAllSignals, &kAllSignals) == 0 && finish_call() &&
                       exchange_registers(PTRACE_GETREGSET, tid_, registers);
  if (process_.is_stuck()) {
    throw Error(fmt::format("process {} has stopped running", process_.pid()),
                "if its cgroup is frozen, as by `docker pause`, thaw it");
  }
  return is_done ? result_of_call(registers) : -ESRCH;
}

void BorrowedThread::close_now() {
  if (!is_away_ || process_.is_stuck()) return;
  RegisterFile registers = errand_registers(saved_, room_.value + kCodeOffset, std::nullopt, descriptors_.value);
  exchange_registers(PTRACE_SETREGSET, tid_, registers);
  for (int closed = 0; closed < 4 && descriptors_ != room_ && finish_call();) ++closed;
  descriptors_ = room_;
}

// It is put back at the same kind of stop that it was taken from. So the kernel still restarts its call, or on x86-64
// ends that for a signal that has come meanwhile. One that is stuck finds its own way back, as if prof had died.
BorrowedThread::~BorrowedThread() {
  close_now();
  if (process_.is_stuck()) return;
  if (is_away_) {
    ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr);
    if (process_.step(tid_, PTRACE_CONT) == Stop::kNone) return;
    ptrace(PTRACE_SETSIGMASK, tid_, sizeof mask_, &mask_);
    exchange_registers(PTRACE_SETREGSET, tid_, saved_);
  }
  process_.write(room_, overwritten_);
}

}  // namespace prof
