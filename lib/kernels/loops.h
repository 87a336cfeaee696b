/* The sweep's fast loops, over batches of vectors.
 *
 * They are one loop, forced inline with the rule and some of the features as
 * constants, so each use compiles to only what it needs. Features that are
 * left to run time are branches that never change within a pass. */
#pragma once

#include "kernels/sweep.h"

/* Vectors that share one test of the guard. Conversions lengthen each one's
 * chain of instructions, which a wide batch hides if its registers allow. */
enum { BATCH = 2, WIDE_BATCH = VEC_BYTES == 64 ? 4 : BATCH };

/* Where every array is bf16, one load can fill a pair of vectors with no change
 * of lanes: one with its even elements and one with its odd ones. */
enum order { IN_ORDER = 1, IN_PAIRS = 2 }; /* the vectors that go together */

/* Steps whole batches from `i` until one is in doubt. Returns where it got. */
INLINE size_t sweep_batches_of(const struct sweep *s, size_t i, size_t batch,
                               enum order order, bool look_ahead) {
  bits draws = draws_at(s, i, order);
  for (size_t left = (s->run.count - i) / LANES / batch; left; left--) {
    struct elements e[WIDE_BATCH];
    if (look_ahead)
      prefetch(&s->run, s->features, i, batch * LANES, s->lead, AHEAD);
    UNROLL
    for (size_t v = 0; v < batch; v++) {
      const unsigned half = order == IN_ORDER ? 0 : v % 2 ? ODDS : EVENS;
      e[v] = propose(s, s->features | half, i + (v - v % order) * LANES, LANES);
    }
    if (RARELY(!surely_fit(e, batch)))
      break;
    UNROLL
    for (size_t v = 0; v < batch; v += order) {
      if (order == IN_PAIRS)
        commit_pair(s, &e[v], i, draws);
      else
        commit(s, &e[v], i, LANES, draws);
      i += (size_t)order * LANES;
      draws += order * LANES * s->run.slope;
    }
  }
  return i;
}

INLINE size_t sweep_batches(const struct sweep *s, size_t i) {
  return sweep_batches_of(s, i, BATCH, IN_ORDER,
                          s->features & (FORMATS | AVERAGE) || s->lead.weights);
}

INLINE size_t sweep_widely(const struct sweep *s, size_t i) {
  return sweep_batches_of(s, i, WIDE_BATCH, IN_ORDER, true);
}

INLINE size_t sweep_pairs(const struct sweep *s, size_t i) {
  return sweep_batches_of(s, i, WIDE_BATCH, IN_PAIRS, true);
}

/* Batches, and the tail too: tiny tensors are nothing else. */
INLINE size_t sweep_to_end(const struct sweep *s, size_t i) {
  /* Two loops, as these are short enough for one more branch to tell. */
  i = s->lead.weights ? sweep_batches_of(s, i, BATCH, IN_ORDER, true)
                      : sweep_batches_of(s, i, BATCH, IN_ORDER, false);
  while (i < s->run.count && try_elements(s, i, MIN(LANES, s->run.count - i)))
    i += LANES;
  return i;
}

/* Picks the leanest loop that covers the pass. The rule has `arrays` of state,
 * of which it always uses the first `always`. Only a rule that ignores where
 * its elements are can take them in pairs. */
INLINE size_t sweep_fitted(const struct gradstep_pass *pass,
                           const struct run *run, size_t i, rule_fn *rule,
                           const void *coefficients, int always, int arrays,
                           enum order order) {
  const unsigned usual = (FIRST_ARRAY << always) - FIRST_ARRAY;
  const unsigned all = (FIRST_ARRAY << arrays) - FIRST_ARRAY;
  const unsigned one_more = (usual | FIRST_ARRAY << always) & all;
  const unsigned stages = STAGES | (all & ~usual);
  const unsigned scaled = usual | FACTORS;
  const unsigned bf16 = scaled | BF16_WEIGHTS | BF16_GRADIENT;
  const unsigned all_bf16 = bf16 | NO_MASTER | NARROW_STATE;
  unsigned features = possible(pass->features);

#define LOOP(loop, fixed, free)                                                \
  if (possible(fixed) == (fixed) && (features & ~(free)) == (fixed)) {         \
    const struct sweep s = sweep_of(pass, run, rule, coefficients,             \
                                    (fixed) | (features & (free)));            \
    return loop(&s, i);                                                        \
  }
  LOOP(sweep_to_end, usual, 0U)
  LOOP(sweep_to_end, one_more, 0U)
  features |= FACTORS; /* from here on, multiplying by 1 beats a branch */
  LOOP(sweep_to_end, scaled, 0U)
  LOOP(sweep_to_end, scaled | one_more, 0U)
  LOOP(sweep_batches, scaled | AVERAGE | ZERO_GRADIENT, 0U)
  LOOP(sweep_widely, bf16, 0U)
  LOOP(sweep_widely, scaled | BF16_GRADIENT, 0U)
  LOOP(sweep_widely, scaled | F16_WEIGHTS | F16_GRADIENT, 0U)
  LOOP(sweep_widely, scaled | NARROW_STATE, BYTE_STATE)
  LOOP(sweep_widely, bf16 | NARROW_STATE, BYTE_STATE)
  if (order == IN_PAIRS) {
    LOOP(sweep_pairs, all_bf16, 0U)
    LOOP(sweep_pairs, all_bf16 | BYTE_STATE, 0U)
  }
  LOOP(sweep_batches, scaled, stages)
  LOOP(sweep_batches, bf16, stages | NO_MASTER)
  LOOP(sweep_batches, all_bf16, stages | BYTE_STATE)
  LOOP(sweep_batches, scaled, stages | FORMATS | BYTE_STATE)
#undef LOOP
  return i;
}
