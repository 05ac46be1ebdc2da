// What to copy of an interpreter's frames at the instant of a sample, as data, and the steps that follow it. The BPF
// program, the heap's shim and prof itself all compile this, so it is C, and it leaves the loops to them.
//
// The copy is a *capture*: a whole row of words about the thread, and then for each frame, from the innermost, as
// many words of a row as the recipe has.
#pragma once

#ifndef __bpf__
#include <stdbool.h>
#include <stdint.h>
#endif

enum {
  kRowWords = 14,
  kMostCapturedFrames = 1024,
  kMostSearchSteps = 8192,
  kNoWord = 15,
  /// In the first row: the recipe's mark, plus one if the thread's state is only a guess.
  kMarkWord = kRowWords - 1,
};

/// One word of a row, from the earlier ones: what lies at `base + (index << shift) + offset`. It is 0 if that cannot be
/// read, or if its base is 0.
struct RecipeWord {
  int64_t offset;
  uint8_t base;   ///< The number of a word, or kNoWord.
  uint8_t index;  ///< Likewise.
  uint8_t shift;
  bool is_address;  ///< It is that sum itself.
};

/// Word 0 is given, and needs no entry.
struct RowRecipe {
  struct RecipeWord words[kRowWords];
  uint64_t count;
};

/// How to find a thread's state in a list of lists. All but the first are offsets.
struct StateSearch {
  uint64_t first_list;  ///< The address of a pointer to it. With 0, the thread pointer stands for the state.
  int32_t next_list;
  int32_t first_state;
  int32_t next_state;
  int32_t list;   ///< In a state, the list that it is in.
  int32_t owner;  ///< In a state, its thread's pthread_t.
};

struct Recipe {
  uint64_t mark;  ///< Even, and different for each runtime in a process.
  struct StateSearch search;
  struct RowRecipe thread;  ///< Word 0 is the thread's state.
  struct RowRecipe frame;   ///< Word 0 is the frame's address.
  uint8_t first;            ///< The thread's word that has the address of the innermost frame.
  /// If not 0, the one that has a caller of that frame. For a few instructions at a time the list may lead astray, and
  /// one that ends without that caller is followed by the list from there.
  uint8_t sure_caller;
  uint8_t end;     ///< For an array: the one that has the address past its outermost.
  int32_t stride;  ///< Of an array; 0 for a list.
  int32_t link;    ///< In a list, the offset of the caller's address.
};

/// Where a thread's state was last found, to spare the search. All zero at first.
struct StateHint {
  uint64_t list;
  uint64_t state;
};

/// One capture in the making.
struct RecipeRun {
  uint64_t thread_pointer;  ///< The register, or any address in the C library's record of the thread; 0 if unknown.
  bool is_first_thread;
  bool is_guess;
  struct StateHint at;
  uint64_t oldest_state;
  uint64_t frame;  ///< The next to be copied, or 0.
  uint64_t end;
  uint64_t sure_caller;  ///< Until it has been met.
  uint64_t steps;
  uint64_t landmark;  ///< The frame at the last power of two of those. To meet it again is to go in a circle.
  uint64_t row[16];   ///< The latest. The words past kRowWords stay 0.
};

/// Returns 0 for a word that cannot be read.
typedef uint64_t (*WordReader)(void* context, uint64_t address);

#define RECIPE_STEP static inline __attribute__((always_inline))

RECIPE_STEP uint64_t read_near(WordReader read, void* context, uint64_t base, int32_t offset) {
  return base == 0 ? 0 : read(context, base + (uint64_t)(int64_t)offset);
}

RECIPE_STEP uint64_t word_of(const struct RecipeWord* word, const uint64_t* row, WordReader read, void* context) {
  const uint64_t base = row[word->base & kNoWord];
  const uint64_t address = base + (row[word->index & kNoWord] << (word->shift & 7)) + (uint64_t)word->offset;
  if (base == 0 && word->base != kNoWord) return 0;
  return word->is_address ? address : read(context, address);
}

RECIPE_STEP void fill_row(const struct RowRecipe* recipe, uint64_t first, uint64_t* row, WordReader read,
                          void* context) {
  row[0] = first;
  for (uint64_t number = 1; number < kRowWords && number < recipe->count; ++number)
    row[number] = word_of(&recipe->words[number], row, read, context);
}

// In every C library a thread's record lies within a page of its thread pointer, and further than that from any
// other's.
RECIPE_STEP bool is_own_state(const struct Recipe* recipe, const struct RecipeRun* run, WordReader read,
                              void* context) {
  const uint64_t owner = read_near(read, context, run->at.state, recipe->search.owner);
  return owner != 0 && run->thread_pointer - owner < 4096;
}

/// Makes the row of a state. Returns whether it has frames.
RECIPE_STEP bool enter_state(const struct Recipe* recipe, struct RecipeRun* run, uint64_t state, WordReader read,
                             void* context) {
  fill_row(&recipe->thread, state, run->row, read, context);
  run->row[kMarkWord] = recipe->mark + run->is_guess;
  run->frame = run->row[recipe->first & kNoWord];
  run->end = run->row[recipe->end & kNoWord];
  run->sure_caller = recipe->sure_caller == 0 ? 0 : run->row[recipe->sure_caller & kNoWord];
  run->steps = 0;
  if (run->frame == 0) run->frame = run->sure_caller;
  return run->frame != 0;
}

/// The first step, with the thread's part of `run` set, and its hint in `at`. Returns whether the thread's row is made.
/// If not, search_on() is to be called until it returns true, and then end_search().
RECIPE_STEP bool start_capture(const struct Recipe* recipe, struct RecipeRun* run, WordReader read, void* context) {
  const struct StateSearch* search = &recipe->search;
  run->is_guess = false;
  run->frame = run->oldest_state = 0;
  const bool is_known =
      search->first_list == 0 || (is_own_state(recipe, run, read, context) &&
                                  read_near(read, context, run->at.state, search->list) == run->at.list);
  const uint64_t state = search->first_list == 0 ? run->thread_pointer : run->at.state;
  if (is_known && (enter_state(recipe, run, state, read, context) || search->first_list == 0)) return true;
  run->at.list = read(context, search->first_list);
  run->at.state = read_near(read, context, run->at.list, search->first_state);
  return false;
}

// A thread may have a state in several lists, and frames in only one of them.
RECIPE_STEP bool search_on(const struct Recipe* recipe, struct RecipeRun* run, WordReader read, void* context) {
  const struct StateSearch* search = &recipe->search;
  if (run->at.state == 0) {
    run->at.list = read_near(read, context, run->at.list, search->next_list);
    run->at.state = read_near(read, context, run->at.list, search->first_state);
    return run->at.list == 0;
  }
  if (is_own_state(recipe, run, read, context)) {
    run->is_first_thread = false;  // There is nothing to guess.
    if (enter_state(recipe, run, run->at.state, read, context)) return true;
  }
  run->oldest_state = run->at.state;
  run->at.state = read_near(read, context, run->at.state, search->next_state);
  return false;
}

// The thread pointer of a process's first thread is not always to be had, and that thread mostly has the oldest state.
RECIPE_STEP void end_search(const struct Recipe* recipe, struct RecipeRun* run, WordReader read, void* context) {
  if (run->frame != 0) return;
  run->is_guess = run->is_first_thread;
  enter_state(recipe, run, run->is_guess ? run->oldest_state : 0, read, context);
}

RECIPE_STEP bool has_frame(const struct Recipe* recipe, const struct RecipeRun* run) {
  return run->frame != 0 && (recipe->stride == 0 || run->frame < run->end);
}

RECIPE_STEP void pass_frame(const struct Recipe* recipe, struct RecipeRun* run, WordReader read, void* context) {
  if (recipe->stride != 0) {
    run->frame += (uint64_t)recipe->stride;
    return;
  }
  if (run->frame == run->sure_caller) run->sure_caller = 0;
  if ((run->steps & (run->steps + 1)) == 0) run->landmark = run->frame;
  ++run->steps;
  run->frame = read_near(read, context, run->frame, recipe->link);
  if (run->frame == 0 || run->frame == run->landmark) run->frame = run->sure_caller;
}

/// Makes the row of the next frame, which there must be.
RECIPE_STEP void copy_frame(const struct Recipe* recipe, struct RecipeRun* run, WordReader read, void* context) {
  fill_row(&recipe->frame, run->frame, run->row, read, context);
  pass_frame(recipe, run, read, context);
}

#undef RECIPE_STEP
