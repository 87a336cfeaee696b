/* Cuts a pass into runs, and sees each through to its end. */
#pragma once

#include "base/hash.h"
#include "kernels/blocks.h"
#include "kernels/sweep.h"

/* Random draws get a new slope and offset at every multiple of this in the
 * tensor, and state in bytes is unpacked this much at a time. */
enum { WINDOW = 4 * GRADSTEP_BLOCK };

struct rule {
  size_t (*sweep)(const struct gradstep_pass *, const struct run *, size_t i);
  rule_fn *update;
  /* If there is one, it runs first, on runs of at most `longest`, and can
   * call the run off. */
  bool (*before)(struct gradstep_pass *, const struct run *);
  size_t longest;
};

INLINE char *offset(void *array, size_t i, size_t size) {
  return array ? (char *)array + i * size : NULL;
}

INLINE struct run run_at(const struct storage *storage, unsigned features,
                         size_t begin, size_t count) {
  struct run run = {
      .count = count,
      .weights = offset(storage->weights, begin,
                        element_size(features & NARROW_WEIGHTS)),
      .master = offset(storage->parts[MASTER_PART], begin,
                       element_size(features & BF16_WEIGHTS)),
      .average = offset(storage->parts[AVERAGE_PART], begin, sizeof(real))};
  FOR_EACH_ARRAY (a, features & BYTE_STATE ? 0 : features)
    run.state[a] =
        offset(storage->parts[a], begin, element_size(features & NARROW_STATE));
  return run;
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
    struct run run = run_at(storage, features, begin, count);
    run.gradient = gradient;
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
    struct run run =
        run_at(pass->stretch.storage, features, begin, end - begin);
    run.gradient = gradient;
    step_run(pass, rule, &run);
  }
}

/* Rows are scattered, so the hardware can't see the next one coming. */
static void prefetch_row(const struct gradstep_pass *pass, size_t row) {
  enum { CACHE_LINE = 64, ENOUGH_TO_START = 512 };
  const unsigned features = possible(pass->features);
  const struct run run =
      run_at(pass->stretch.storage, features, row * pass->stretch.width, 0);
  const size_t bytes =
      pass->stretch.width * element_size(features & NARROW_WEIGHTS);
  for (size_t at = 0; at < MIN(bytes, ENOUGH_TO_START); at += CACHE_LINE) {
    __builtin_prefetch(run.weights + at);
    for (int a = 0; a < GRADSTEP_MAX_ARRAYS; a++)
      if (run.state[a])
        __builtin_prefetch(run.state[a] + at);
  }
}

NOINLINE void step_rows(struct gradstep_pass *pass, const struct rule *rule) {
  enum { ROWS_AHEAD = 4 };
  const size_t width = pass->stretch.width;
  for (size_t i = pass->stretch.begin; i < pass->stretch.end; i++) {
    if (i + ROWS_AHEAD < pass->stretch.end)
      prefetch_row(pass, pass->stretch.rows[i + ROWS_AHEAD]);
    step_range(
        pass, rule, offset(pass->stretch.gradient, i * width, sizeof(real)),
        pass->stretch.rows[i] * width, (pass->stretch.rows[i] + 1) * width);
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
