/* Cuts a pass into runs, and sees each through to its end. */
#pragma once

#include "base/hash.h"
#include "kernels/blocks.h"
#include "kernels/loops.h"

/* Random draws get a new slope and offset at every multiple of this in the
 * tensor, and state in bytes is unpacked this much at a time. */
constexpr size_t WINDOW = 4 * GRADSTEP_BLOCK;

struct rule {
  size_t (*sweep)(const struct gradstep_pass *, const struct run *, size_t i);
  rule_fn *update;
  /* If there is one, it runs first, on runs of at most `longest`, and can
   * call the run off. */
  bool (*before)(struct gradstep_pass *, const struct run *);
  size_t longest;
};

INLINE char *offset(void *array, size_t i, size_t size) {
  return array ? (char *)array + i * size : nullptr;
}

/* Member by member: copying a struct that has just been built stalls. */
INLINE void aim(struct run *run, const struct storage *storage,
                unsigned features, char *gradient, size_t begin, size_t count) {
  run->count = count;
  run->gradient = gradient;
  run->weights =
      offset(storage->weights, begin, element_size(features & NARROW_WEIGHTS));
  run->master = offset(storage->parts[MASTER_PART], begin,
                       element_size(features & BF16_WEIGHTS));
  run->average = offset(storage->parts[AVERAGE_PART], begin, sizeof(real));
  UNROLL
  for (int a = 0; a < GRADSTEP_MAX_ARRAYS; a++)
    run->state[a] = features & BYTE_STATE
                        ? nullptr
                        : offset(storage->parts[a], begin,
                                 element_size(features & NARROW_STATE));
  run->slope = run->offset = 0;
}

INLINE void step_run(struct gradstep_pass *pass, const struct rule *rule,
                     const struct run *run) {
  if (rule->before && !rule->before(pass, run))
    return;
  /* On a long run it pays to reach a vector boundary first. */
  size_t i = 0;
  if (run->count > WINDOW && (uintptr_t)run->weights % VEC_BYTES) {
    i = -(uintptr_t)run->weights /
        element_size(pass->features & NARROW_WEIGHTS) % LANES;
    step_carefully(pass, run, rule->update, 0, i);
  }
  while (i < run->count && (i = rule->sweep(pass, run, i)) < run->count) {
    const size_t n = MIN(LANES, run->count - i);
    step_carefully(pass, run, rule->update, i, n);
    i += n;
  }
}

static void draw(struct run *run, uint64_t key, uint64_t step, size_t index) {
  const uint64_t window = scramble(scramble(key ^ step) + index / WINDOW);
  run->slope = (uint32_t)window;
  run->offset =
      (uint32_t)(window >> 32) + run->slope * (uint32_t)(index % WINDOW);
}

/* Steps a range in windows, for whatever can't take it whole. */
NOINLINE void step_windows(struct gradstep_pass *pass, const struct rule *rule,
                           char *gradient, size_t begin, size_t end) {
  const struct storage *storage = pass->stretch.storage;
  const unsigned features = possible(pass->features);
  const unsigned packed = features & BYTE_STATE ? features : 0;
  const size_t longest = rule->before ? rule->longest : WINDOW;
  alignas(VEC_BYTES) uint16_t unpacked[GRADSTEP_MAX_ARRAYS][WINDOW];

  while (begin < end) {
    const size_t index = storage->first + begin;
    const size_t count = MIN(end - begin, longest - index % longest);
    struct run run;
    aim(&run, storage, features, gradient, begin, count);
    if (features & (NO_MASTER | NARROW_STATE))
      draw(&run, pass->stretch.key, pass->step, index);
    FOR_EACH_ARRAY (a, packed) {
      transcode(storage, a, begin, count, unpacked[a], false);
      run.state[a] = (char *)&unpacked[a][begin % GRADSTEP_BLOCK];
    }
    step_run(pass, rule, &run);
    FOR_EACH_ARRAY (a, packed)
      transcode(storage, a, begin, count, unpacked[a], true);
    gradient += count * element_size(features & NARROW_GRADIENT);
    begin += count;
  }
}

INLINE void step_range(struct gradstep_pass *pass, const struct rule *rule,
                       char *gradient, size_t begin, size_t end) {
  const unsigned features = possible(pass->features);
  if (rule->before || features & (NO_MASTER | NARROW_STATE)) {
    step_windows(pass, rule, gradient, begin, end);
  } else {
    struct run run;
    aim(&run, pass->stretch.storage, features, gradient, begin, end - begin);
    step_run(pass, rule, &run);
  }
}

NOINLINE void step_rows(struct gradstep_pass *pass, const struct rule *rule) {
  /* Rows are scattered, so the hardware can't see the next ones coming. */
  constexpr size_t ROWS_AHEAD = 16;
  constexpr size_t ENOUGH_TO_START = 128;
  const struct stretch *stretch = &pass->stretch;
  const unsigned features = possible(pass->features);
  const size_t width = stretch->width;
  for (size_t i = stretch->begin; i < stretch->end; i++) {
    char *gradient = offset(stretch->gradient, i * width, sizeof(real));
    if (i + ROWS_AHEAD < stretch->end) {
      struct run later;
      aim(&later, stretch->storage, features,
          gradient + ROWS_AHEAD * width * sizeof(real),
          stretch->rows[i + ROWS_AHEAD] * width, width);
      prefetch(&later, features, 0, MIN(width, ENOUGH_TO_START),
               (struct lead){}, 0);
    }
    step_range(pass, rule, gradient, stretch->rows[i] * width,
               (stretch->rows[i] + 1) * width);
  }
}

INLINE void walk(struct gradstep_pass *pass, const struct rule *rule) {
  if (pass->stretch.rows)
    step_rows(pass, rule);
  else
    step_range(pass, rule,
               offset(pass->stretch.gradient, pass->stretch.begin,
                      element_size(pass->features & NARROW_GRADIENT)),
               pass->stretch.begin, pass->stretch.end);
}
