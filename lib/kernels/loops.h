/* The sweep's fast loops, over batches of vectors.
 *
 * They are one loop, forced inline with the rule and some of the features as
 * constants, so each use compiles to only what it needs. Features that are
 * left to run time are branches that never change within a pass. */
#pragma once

#include "kernels/sweep.h"

/* Vectors that share one test of the guard. Conversions lengthen each one's
 * chain of instructions, which a wide batch hides if its registers allow. */
constexpr bool ROOMY = VEC_BYTES == 64;
constexpr size_t BATCH = 2;
constexpr size_t WIDE_BATCH = ROOMY ? 4 : BATCH;

/* Zen 3, which has only AVX2, is slowed by prefetching as far as Zen 5 needs.
 */
constexpr size_t LOOP_AHEAD = ROOMY ? AHEAD : AHEAD / 8;

/* Where every array is bf16, one load can fill a pair of vectors with no change
 * of lanes: one with its even elements and one with its odd ones. */
enum order { IN_ORDER = 1, IN_PAIRS = 2 }; /* the vectors that go together */

struct loop {
  size_t batch;
  enum order order;
  bool staggered; /* not with AVERAGE, which needs the new weight at once */
  bool prefetches;
  struct lead lead;
};

INLINE void propose_batch(const struct sweep *s, struct loop loop,
                          struct elements *e, size_t i) {
  if (loop.prefetches)
    prefetch(&s->run, s->features, i, loop.batch * LANES, loop.lead,
             LOOP_AHEAD);
  const unsigned features = s->features | (loop.staggered ? STAGGERED : 0);
  UNROLL
  for (size_t v = 0; v < loop.batch; v++) {
    const unsigned half = loop.order == IN_ORDER ? 0 : v % 2 ? ODDS : EVENS;
    e[v] = propose(s, features | half, i + (v - v % loop.order) * LANES, LANES);
  }
}

/* Commits the batch and moves `i` and the draws on, unless it is in doubt. */
INLINE bool settle_batch(const struct sweep *s, struct loop loop,
                         struct elements *e, size_t *i, bits *draws) {
  UNROLL
  for (size_t v = 0; v < loop.batch; v++)
    if (loop.staggered && e[v].descending)
      e[v].w -= PINNED(e[v].dividend / e[v].divisor);
  if (RARELY(!surely_fit(e, loop.batch)))
    return false;
  UNROLL
  for (size_t v = 0; v < loop.batch; v += loop.order) {
    if (loop.order == IN_PAIRS)
      commit_pair(s, &e[v], *i, *draws);
    else
      commit(s, &e[v], *i, LANES, *draws);
    *i += (size_t)loop.order * LANES;
    *draws += loop.order * LANES * s->run.slope;
  }
  return true;
}

/* Steps batches from `i` until one is in doubt. Returns where it got. */
INLINE size_t sweep_batches(const struct sweep *s, struct loop loop, size_t i) {
  const size_t span = loop.batch * LANES;
  size_t left = (s->run.count - i) / span;
  bits draws = draws_at(s, i, loop.order);
  struct elements e[2][WIDE_BATCH];
  if (!loop.staggered) {
    for (; left; left--) {
      propose_batch(s, loop, e[0], i);
      if (!settle_batch(s, loop, e[0], &i, &draws))
        break;
    }
    return i;
  }
  /* A batch's roots go to the divider before the last one's divisions, so it
   * never waits. Two sets of registers take turns, to save copying. */
  if (!left)
    return i;
  propose_batch(s, loop, e[0], i);
  for (; left > 2; left -= 2) {
    UNROLL
    for (int turn = 0; turn < 2; turn++) {
      propose_batch(s, loop, e[!turn], i + span);
      if (!settle_batch(s, loop, e[turn], &i, &draws))
        return i;
    }
  }
  settle_batch(s, loop, e[0], &i, &draws); /* one more may be left */
  return i;
}

/* Batches, and the tail too: tiny tensors are nothing else. */
INLINE size_t sweep_to_end(const struct sweep *s, struct loop loop, size_t i) {
  /* Two loops, as these are short enough for one more branch to tell. */
  struct loop with = loop, without = loop;
  with.prefetches = true;
  without.prefetches = false;
  i = loop.prefetches ? sweep_batches(s, with, i)
                      : sweep_batches(s, without, i);
  while (i < s->run.count && try_elements(s, i, MIN(LANES, s->run.count - i)))
    i += LANES;
  return i;
}

/* What is known of a rule when its loops are compiled. */
struct traits {
  int arrays, always; /* of state; it always uses the first `always` */
  bool divides;
  enum order order; /* pairs need a rule that ignores where its elements are */
};

/* Prefetching slows a short loop over arrays that stay in the last cache,
 * unless the loop waits for the divider anyway. A long loop needs it even
 * there. */
INLINE struct loop prefetching(struct loop loop, const struct stretch *stretch,
                               unsigned features, bool divides) {
  const size_t states = (size_t)__builtin_popcount(features & ARRAYS);
  const bool is_long = features & (FORMATS | AVERAGE);
  const size_t mib = is_long ? 0 : states == 1 && divides ? 4 : 12;
  loop.lead = stretch->lead;
  if (!loop.lead.weights &&
      stretch->model_size > (mib << 20) / (2 + states) / sizeof(real))
    loop.lead = (struct lead){
        (ptrdiff_t)(LOOP_AHEAD * element_size(features & NARROW_WEIGHTS)),
        (ptrdiff_t)(LOOP_AHEAD * element_size(features & NARROW_GRADIENT))};
  loop.prefetches = is_long || loop.lead.weights;
  return loop;
}

/* Picks the leanest loop that covers the pass. */
INLINE size_t sweep_fitted(const struct gradstep_pass *pass,
                           const struct run *run, size_t i, rule_fn *rule,
                           const void *coefficients, struct traits traits) {
  const unsigned usual = (FIRST_ARRAY << traits.always) - FIRST_ARRAY;
  const unsigned all = (FIRST_ARRAY << traits.arrays) - FIRST_ARRAY;
  const unsigned one_more = (usual | FIRST_ARRAY << traits.always) & all;
  const unsigned stages = STAGES | (all & ~usual);
  const unsigned scaled = usual | FACTORS;
  const unsigned bf16 = scaled | BF16_WEIGHTS | BF16_GRADIENT;
  const unsigned all_bf16 = bf16 | NO_MASTER | NARROW_STATE;
  const struct loop plain = {.batch = BATCH, .order = IN_ORDER};
  const struct loop wide = {.batch = WIDE_BATCH, .order = IN_ORDER};
  const struct loop paired = {.batch = WIDE_BATCH, .order = IN_PAIRS};
  const struct loop lean = {.batch = BATCH,
                            .order = IN_ORDER,
                            .staggered =
                                ROOMY && REAL_BITS == 32 && traits.divides};
  unsigned features = possible(pass->features);

#define LOOP(sweep_fn, loop, fixed, free)                                      \
  if (possible(fixed) == (fixed) && (features & ~(free)) == (fixed)) {         \
    const struct sweep s = sweep_of(pass, run, rule, coefficients,             \
                                    (fixed) | (features & (free)));            \
    return sweep_fn(                                                           \
        &s, prefetching(loop, &pass->stretch, s.features, traits.divides), i); \
  }
  LOOP(sweep_to_end, lean, usual, 0U)
  LOOP(sweep_to_end, plain, one_more, 0U)
  features |= FACTORS; /* from here on, multiplying by 1 beats a branch */
  LOOP(sweep_to_end, lean, scaled, 0U)
  LOOP(sweep_to_end, plain, scaled | one_more, 0U)
  LOOP(sweep_batches, plain, scaled | AVERAGE | ZERO_GRADIENT, 0U)
  LOOP(sweep_batches, wide, bf16, 0U)
  LOOP(sweep_batches, wide, scaled | BF16_GRADIENT, 0U)
  LOOP(sweep_batches, wide, scaled | F16_WEIGHTS | F16_GRADIENT, 0U)
  LOOP(sweep_batches, wide, scaled | NARROW_STATE, BYTE_STATE)
  LOOP(sweep_batches, wide, bf16 | NARROW_STATE, BYTE_STATE)
  if (traits.order == IN_PAIRS) {
    LOOP(sweep_batches, paired, all_bf16, 0U)
    LOOP(sweep_batches, paired, all_bf16 | BYTE_STATE, 0U)
  }
  LOOP(sweep_batches, plain, scaled, stages)
  LOOP(sweep_batches, plain, bf16, stages | NO_MASTER)
  LOOP(sweep_batches, plain, all_bf16, stages | BYTE_STATE)
  LOOP(sweep_batches, plain, scaled, stages | FORMATS | BYTE_STATE)
#undef LOOP
  return i;
}
