/* The one loop: load, scale, decay, the rule, average, guard, store, zero.
 *
 * It is forced inline, with the rule and some of the features as constants,
 * so each use compiles to a loop with only what it needs. Features that are
 * left to run time are branches that never change within a pass. */
#pragma once

#include "kernels/guard.h"

/* Updates the elements at `i`. */
typedef void rule_fn(const void *coefficients, struct elements *e, size_t i);

/* Everything that the loop reads. It works on a copy, which no store can
 * alias, so all of this can stay in registers. */
struct sweep {
  rule_fn *rule;
  const void *coefficients;
  struct run run;
  struct lead lead;
  unsigned features;
  real scale, second_scale, clamp, l2, keep, average;
};

INLINE struct sweep sweep_of(const struct gradstep_pass *pass,
                             const struct run *run, rule_fn *rule,
                             const void *coefficients, unsigned features) {
  const struct stages *stages = &pass->stages;
  return (struct sweep){.rule = rule,
                        .coefficients = coefficients,
                        .run = *run,
                        .lead = pass->stretch.lead,
                        .features = possible(features),
                        .scale = (real)stages->scale,
                        .second_scale = (real)stages->second_scale,
                        .clamp = (real)stages->clamp,
                        .l2 = (real)stages->l2,
                        .keep = (real)stages->keep,
                        .average = (real)stages->average};
}

INLINE struct elements load_elements(const struct sweep *s, size_t i,
                                     size_t n) {
  const unsigned features = s->features;
  struct elements e = {.w = load_weights(&s->run, features, i, n),
                       .g = load_values(s->run.gradient, features, i, n),
                       .features = features};
  if (features & FACTORS)
    e.g *= s->scale;
  /* In the order that lets a NaN through to the guard. */
  if (RARELY(features & CLAMP))
    e.g = vec_min(splat(s->clamp),
                  vec_max(splat(-s->clamp), s->second_scale * e.g));
  if (RARELY(features & L2_DECAY))
    e.g += s->l2 * e.w;
  if (features & FACTORS)
    e.w *= s->keep;
  FOR_EACH_ARRAY (a, features)
    e.state[a] = load_state(s->run.state[a], features, i, n);
  return e;
}

/* What the `n` elements at `i` would become. */
INLINE struct elements propose(const struct sweep *s, size_t i, size_t n) {
  struct elements e = load_elements(s, i, n);
  s->rule(s->coefficients, &e, i);
  if (s->features & AVERAGE)
    e.average = e.w + s->average * (load_real(s->run.average, i, n) - e.w);
  return e;
}

INLINE void commit(const struct sweep *s, const struct elements *e, size_t i,
                   size_t n, bits draws) {
  const struct run *r = &s->run;
  const unsigned features = s->features;
  store_weights(r, features, i, n, e->w, draws);
  FOR_EACH_ARRAY (a, features)
    store_state(r->state[a], features, i, n, e->state[a], draws);
  if (features & AVERAGE)
    store_real(r->average, i, n, e->average);
  if (features & ZERO_GRADIENT)
    zero_gradient(r, features, i, n);
}

INLINE bits draws_at(const struct sweep *s, size_t i) {
  return (lane_numbers() + (word)i) * s->run.slope + s->run.offset;
}

/* Steps all `n` elements at `i`, or none of them. */
INLINE bool try_elements(const struct sweep *s, size_t i, size_t n) {
  const struct elements e = propose(s, i, n);
  if (RARELY(!all_fit(&e, n)))
    return false;
  commit(s, &e, i, n, draws_at(s, i));
  return true;
}

/* Vectors that share one test of the guard. Conversions lengthen each one's
 * chain of instructions, which a wide batch hides if its registers allow. */
enum { BATCH = 2, WIDE_BATCH = VEC_BYTES == 64 ? 4 : BATCH };

/* Steps whole batches from `i` until one is in doubt. Returns where it got. */
INLINE size_t sweep_batches_of(const struct sweep *s, size_t i, size_t batch,
                               bool look_ahead) {
  bits draws = draws_at(s, i);
  for (size_t left = (s->run.count - i) / LANES / batch; left; left--) {
    struct elements e[WIDE_BATCH];
    vec sum = EMPTY_TALLY;
    if (look_ahead)
      prefetch(&s->run, s->features, i, batch * LANES, s->lead, AHEAD);
    UNROLL
    for (size_t v = 0; v < batch; v++) {
      e[v] = propose(s, i + v * LANES, LANES);
      sum = tally(sum, &e[v]);
    }
    if (RARELY(!surely_fit(sum)))
      break;
    UNROLL
    for (size_t v = 0; v < batch; v++) {
      commit(s, &e[v], i, LANES, draws);
      i += LANES;
      draws += LANES * s->run.slope;
    }
  }
  return i;
}

INLINE size_t sweep_batches(const struct sweep *s, size_t i) {
  return sweep_batches_of(s, i, BATCH,
                          s->features & (FORMATS | AVERAGE) || s->lead.weights);
}

INLINE size_t sweep_widely(const struct sweep *s, size_t i) {
  return sweep_batches_of(s, i, WIDE_BATCH, true);
}

/* Batches, and the tail too: tiny tensors are nothing else. */
INLINE size_t sweep_to_end(const struct sweep *s, size_t i) {
  /* Two loops, as these are short enough for one more branch to tell. */
  i = s->lead.weights ? sweep_batches_of(s, i, BATCH, true)
                      : sweep_batches_of(s, i, BATCH, false);
  while (i < s->run.count && try_elements(s, i, MIN(LANES, s->run.count - i)))
    i += LANES;
  return i;
}

/* Steps up to a vector of elements of any kind, each that can be. One copy of
 * this serves every rule. */
NOINLINE void step_carefully(struct gradstep_pass *pass, const struct run *run,
                             rule_fn *rule, size_t i, size_t n) {
  const struct sweep s =
      sweep_of(pass, run, rule, pass->coefficients, pass->features);
  for (const size_t end = i + n; i < end;) {
    if (try_elements(&s, i, n)) {
      i += n;
    } else if (n > 1) {
      n = 1;
    } else {
      pass->rejected++;
      if (s.features & ZERO_GRADIENT)
        zero_gradient(run, s.features, i, 1);
      i++;
    }
  }
}

/* Picks the leanest loop that covers the pass. The rule has `arrays` of state,
 * of which it always uses the first `always`. */
INLINE size_t sweep_fitted(const struct gradstep_pass *pass,
                           const struct run *run, size_t i, rule_fn *rule,
                           const void *coefficients, int always, int arrays) {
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
  LOOP(sweep_widely, all_bf16, 0U)
  LOOP(sweep_widely, all_bf16 | BYTE_STATE, 0U)
  LOOP(sweep_batches, scaled, stages)
  LOOP(sweep_batches, bf16, stages | NO_MASTER)
  LOOP(sweep_batches, all_bf16, stages | BYTE_STATE)
  LOOP(sweep_batches, scaled, stages | FORMATS | BYTE_STATE)
#undef LOOP
  return i;
}
