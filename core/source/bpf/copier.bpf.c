// Runs in the kernel at each sample, and copies the thread's stacks and its interpreter's frames. It only reads.
#include <linux/bpf.h>
#include <stdbool.h>

typedef __u8 uint8_t;
typedef __u32 uint32_t;
typedef __u64 uint64_t;
typedef __s32 int32_t;
typedef __s64 int64_t;

#include <bpf/bpf_helpers.h>

#include "core/source/bpf/chunk.h"

// The helpers that read a process's memory ask for it.
char licence[] SEC("license") = "Dual BSD/GPL";

// The registers are counted as in the kernel's pt_regs.
#ifdef PROF_x86_64
enum { kStackPointer = 19, kGoroutineRegister = 1, kRedZone = 128 };
#else
enum { kStackPointer = 31, kGoroutineRegister = 28, kRedZone = 0 };
#endif

enum { kPage = 4096, kChunkSize = 7 * kPage, kRowSize = kRowWords * sizeof(uint64_t), kHints = 4096 };
enum { kUsualStack = 8 << 20, kForkedWithoutExec = 0x40 };

/// All that changes is kept here, where the verifier does not follow it, so that it checks each loop only once.
struct Work {
  uint64_t from;  ///< What is left to copy of a stack.
  uint64_t to;
  bool skips_holes;
  bool has_met_hole;
  bool has_failed;
  struct RecipeRun run;
  struct ChunkHeader chunk;
  uint8_t bytes[kChunkSize];
};

struct Context {
  void* event;
  struct Work* work;
  const struct Recipe* recipe;
};

#define MAP(name, kind, Key, Value, entries) \
  struct {                                   \
    __uint(type, kind);                      \
    __uint(key_size, sizeof(Key));           \
    __uint(value_size, sizeof(Value));       \
    __uint(max_entries, entries);            \
  } name SEC(".maps")

MAP(rings, BPF_MAP_TYPE_PERF_EVENT_ARRAY, uint32_t, uint32_t, 0);
MAP(settings, BPF_MAP_TYPE_ARRAY, uint32_t, struct CopySettings, 1);
MAP(works, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct Work, 1);
MAP(hints, BPF_MAP_TYPE_ARRAY, uint32_t, struct StateHint, kHints);
// The kernel gives each program some random bytes, which a fork keeps and an exec changes. The first map has their
// address, by the sum of where the program's code and first stack start. The second goes by their first word.
MAP(randoms, BPF_MAP_TYPE_HASH, uint64_t, uint64_t, 1024);
MAP(recipes, BPF_MAP_TYPE_HASH, uint64_t, struct Recipe, 1024);

static __always_inline uint64_t read_word(void* unused, uint64_t address) {
  (void)unused;
  uint64_t word;
  bpf_probe_read_user(&word, sizeof word, (const void*)address);  // NOLINT(performance-no-int-to-ptr)
  return word;
}

static __always_inline uint64_t word_at(uint64_t base, int32_t offset) { return read_near(read_word, 0, base, offset); }

static __always_inline uint64_t least(uint64_t one, uint64_t other) { return one < other ? one : other; }

/// For the verifier, which must see a bound on the very register that is then used.
static __always_inline uint64_t at_most(uint64_t value, uint64_t most) {
  asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "r"(most));
  return value;
}

static __always_inline void send(const struct Context* context) {
  struct Work* work = context->work;
  const uint64_t size = sizeof work->chunk + at_most(work->chunk.size, kChunkSize);
  if (!work->has_failed && bpf_perf_event_output(context->event, &rings, BPF_F_CURRENT_CPU, &work->chunk, size) != 0)
    work->has_failed = true;
  work->chunk.size = 0;
  work->chunk.flags &= kStackGoesOn;
}

/// Where the next `room` bytes are to go, which come from `address`.
static __always_inline uint8_t* place_for(const struct Context* context, uint64_t address, uint32_t room) {
  struct ChunkHeader* chunk = &context->work->chunk;
  if (chunk->size > 0 && (chunk->size > kChunkSize - room || chunk->address + chunk->size != address)) send(context);
  if (chunk->size == 0) chunk->address = address;
  return context->work->bytes + at_most(chunk->size, kChunkSize - room);
}

static long copy_page(uint32_t number, const struct Context* context) {
  (void)number;
  struct Work* work = context->work;
  const uint64_t from = work->from;
  if (from >= work->to || work->has_failed) return 1;
  uint8_t* place = place_for(context, from, kPage);
  const uint64_t size = at_most(least(kPage - from % kPage, work->to - from), kPage);
  if (bpf_probe_read_user(place, size, (const void*)from) == 0) {  // NOLINT(performance-no-int-to-ptr)
    work->chunk.size += size;
  } else {
    work->has_met_hole = true;
    if (!work->skips_holes) return 1;
  }
  work->from = from + size;
  return 0;
}

/// Returns whether it got as far as `to`. A page that has never been written to is a hole.
static __always_inline bool copy(struct Context* context, uint64_t from, uint64_t to, bool skips_holes) {
  context->work->from = from;
  context->work->to = to;
  context->work->skips_holes = skips_holes;
  context->work->has_met_hole = false;
  bpf_loop(1 << 12, copy_page, context, 0);
  return context->work->from >= to;
}

static long probe_down(uint32_t number, const struct Context* context) {
  (void)number;
  struct Work* work = context->work;
  uint8_t byte;
  if (work->from <= work->to || bpf_probe_read_user(&byte, 1, (const void*)(work->from - 1)) != 0) return 1;  // NOLINT
  work->from = (work->from - 1) / kPage * kPage;
  return 0;
}

/// From the top down to the first hole, for a stack whose pointer is not known or lies beyond a vast one.
static __always_inline void copy_used(struct Context* context, uint64_t top, uint64_t limit) {
  context->work->from = top;
  context->work->to = top - limit;
  bpf_loop(1 << 12, probe_down, context, 0);
  copy(context, context->work->from, top, false);
}

// Go's records of a goroutine, `g`, and of a thread, `m`.
enum { kStackLow = 0, kStackHigh = 8, kThreadOfGoroutine = 48, kSavedStackPointer = 56, kSystemGoroutine = 0 };

/// 0 unless `g` is a goroutine that has `sp` in its stack. Any program may be asked.
static __always_inline uint64_t go_thread_of(uint64_t g, uint64_t sp) {
  if (g < kPage || g % 8 != 0 || g >> 52 != 0) return 0;
  const uint64_t high = word_at(g, kStackHigh);
  if (high <= sp || high - sp > 1 << 30 || word_at(g, kStackLow) > sp) return 0;
  const uint64_t m = word_at(g, kThreadOfGoroutine);
  return word_at(word_at(m, kSystemGoroutine), kThreadOfGoroutine) == m ? m : 0;
}

// On the system's stack the goroutine has saved its stack pointer. On that of signals it has not.
static __always_inline void copy_goroutine(struct Context* context, uint64_t g, uint64_t m, uint64_t limit) {
  uint64_t current = word_at(m, 192);  // Until Go 1.24.
  if (word_at(current, kThreadOfGoroutine) != m) current = word_at(m, 184);
  if (current == g || word_at(current, kThreadOfGoroutine) != m) return;
  const uint64_t low = word_at(current, kStackLow);
  const uint64_t high = word_at(current, kStackHigh);
  const uint64_t saved = word_at(current, kSavedStackPointer) - 64;  // It may have made a frame or two since.
  const uint64_t from = g == word_at(m, kSystemGoroutine) && saved > low && saved < high ? saved : low;
  copy(context, from, least(high, from + limit), true);
}

static __always_inline uint64_t kernels_word(uint64_t base, uint64_t offset) {
  uint64_t word;
  bpf_probe_read_kernel(&word, sizeof word, (const void*)(base + offset));  // NOLINT(performance-no-int-to-ptr)
  return word;
}

static __always_inline uint64_t user_register(uint64_t number) {
  return kernels_word(bpf_task_pt_regs(bpf_get_current_task_btf()), number * sizeof(uint64_t));
}

// A thread's record lies at the top of its stack, under its thread pointer.
static __always_inline void copy_stacks(struct Context* context, uint64_t first_stack,
                                        const struct CopySettings* most) {
  const uint64_t task = bpf_get_current_task();
  const uint64_t sp = user_register(kStackPointer);
  const uint64_t thread_pointer = context->work->run.thread_pointer;
  // A forked child's first thread is on the stack of whichever made it.
  const bool has_first_stack =
      context->work->run.is_first_thread &&
      ((kernels_word(task, most->layout.flags) & kForkedWithoutExec) == 0 || thread_pointer - sp > most->known);
  // The dynamic loader may move the stack pointer up past its own arguments.
  const uint64_t own_top = has_first_stack ? first_stack + 64 : thread_pointer;
  uint64_t top = own_top;
  uint64_t g = 0;
  uint64_t m = 0;
  if (kRedZone > 0) m = go_thread_of(g = word_at(thread_pointer, -8), sp);
  if (m == 0 && (kRedZone == 0 || top - sp > most->known)) m = go_thread_of(g = user_register(kGoroutineRegister), sp);
  // Go knows only roughly where a system stack ends, and the C library knows if it has made the thread.
  const bool is_on_system_stack = m != 0 && g == word_at(m, kSystemGoroutine);
  if (m != 0 && (!is_on_system_stack || top - sp > most->known || thread_pointer - m < kPage))
    top = word_at(g, kStackHigh) + (is_on_system_stack ? kPage : 0);
  const uint64_t signal_stack = kernels_word(task, most->layout.signal_stack);
  const uint64_t signal_stack_size = kernels_word(task, most->layout.signal_stack_size);
  const bool is_in_handler = sp - signal_stack < signal_stack_size;
  if (is_in_handler) top = signal_stack + signal_stack_size;

  // No other stack lies that near under the first thread's.
  const bool is_known = top - sp <= most->known || (has_first_stack && top == own_top && top - sp < kUsualStack);
  const uint64_t size = is_known ? least(top - sp, most->known) : most->blind;
  // The red zone may reach into a page that is not there.
  const uint64_t below = sp % kPage >= kRedZone || word_at(sp, -kRedZone) != 0 ? kRedZone : sp % kPage;
  if (copy(context, sp - below, sp + size, is_known) && size != top - sp) context->work->chunk.flags |= kStackGoesOn;
  if (m != 0) {
    copy_goroutine(context, g, m, most->known);
  } else if (is_in_handler || (context->work->has_met_hole && size != top - sp && own_top - sp < kUsualStack)) {
    copy_used(context, own_top, most->known);
  }
}

static __always_inline void add_row(const struct Context* context, uint64_t words) {
  struct Work* work = context->work;
  uint8_t* place = place_for(context, work->chunk.address + work->chunk.size, kRowSize);
  bpf_probe_read_kernel(place, kRowSize, work->run.row);
  work->chunk.size += words * sizeof(uint64_t);
  work->chunk.flags |= kCapturedRows;
}

static long search_step(uint32_t number, const struct Context* context) {
  (void)number;
  return search_on(context->recipe, &context->work->run, read_word, 0);
}

static long frame_step(uint32_t number, const struct Context* context) {
  (void)number;
  if (!has_frame(context->recipe, &context->work->run)) return 1;
  copy_frame(context->recipe, &context->work->run, read_word, 0);
  add_row(context, context->recipe->frame.count);
  return 0;
}

static __always_inline void copy_frames(struct Context* context, uint32_t tid) {
  struct RecipeRun* run = &context->work->run;
  const uint32_t place = tid % kHints;
  struct StateHint* hint = bpf_map_lookup_elem(&hints, &place);
  if (hint == 0) return;
  run->at = *hint;
  if (!start_capture(context->recipe, run, read_word, 0)) {
    bpf_loop(kMostSearchSteps, search_step, context, 0);
    end_search(context->recipe, run, read_word, 0);
    *hint = run->at;
  }
  if (context->work->chunk.size > 0) send(context);
  add_row(context, kRowWords);
  bpf_loop(kMostCapturedFrames, frame_step, context, 0);
}

SEC("perf_event")
int prof_copy(void* event) {
  const uint32_t zero = 0;
  struct Work* work = bpf_map_lookup_elem(&works, &zero);
  const struct CopySettings* most = bpf_map_lookup_elem(&settings, &zero);
  if (work == 0 || most == 0) return 1;
  struct Context context = {event, work, 0};
  const uint64_t task = bpf_get_current_task();
  const uint64_t memory = kernels_word(task, most->layout.memory);
  const uint64_t ids = bpf_get_current_pid_tgid();
  work->has_failed = false;
  work->chunk.size = 0;
  work->chunk.flags = kFirstChunk;
  if (memory != 0) {
    const uint64_t first_stack = kernels_word(memory, most->layout.start_stack);
    work->run.thread_pointer = kernels_word(task, most->layout.thread_pointer);
    work->run.is_first_thread = ids >> 32 == (uint32_t)ids;
    copy_stacks(&context, first_stack, most);
    const uint64_t image = kernels_word(memory, most->layout.start_code) + first_stack;
    const uint64_t* random = bpf_map_lookup_elem(&randoms, &image);
    const uint64_t key = random == 0 ? 0 : read_word(0, *random);
    if (key != 0) context.recipe = bpf_map_lookup_elem(&recipes, &key);
    if (context.recipe != 0) copy_frames(&context, (uint32_t)ids);
  }
  work->chunk.flags |= kLastChunk;
  send(&context);
  return 1;  // The kernel is to write its own record too.
}
