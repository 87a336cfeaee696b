/* The one loop: load, scale, decay, the rule, average, guard, store, zero.
 *
 * It is forced inline, with the rule and some of the features as constants,
 * so each use compiles to a loop with only what it needs. Features that are
 * left to run time are branches that never change within a pass. */
#pragma once

#include <math.h>

#include "kernels/formats.h"
#include "rules/rule.h"

/* Updates the elements at `i`. */
typedef void rule_fn(const void *coefficients, struct elements *e, size_t i);

/* Everything that the loop reads. It works on a copy, which no store can
 * alias, so all of this can stay in registers. */
struct sweep {
  rule_fn *rule;
  const void *coefficients;
  struct run run;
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
                        .features = possible(features),
                        .scale = (real)stages->scale,
                        .second_scale = (real)stages->second_scale,
                        .clamp = (real)stages->clamp,
                        .l2 = (real)stages->l2,
                        .keep = (real)stages->keep,
                        .average = (real)stages->average};
}

#define FOR_EACH_ARRAY(a, features)                                            \
  UNROLL                                                                       \
  for (int(a) = 0; (a) < GRADSTEP_MAX_ARRAYS; (a)++)                           \
    if ((features)&FIRST_ARRAY << (a))

INLINE struct elements load_elements(const struct sweep *s, size_t i,
                                     size_t n) {
  const unsigned features = s->features;
  struct elements e = {.w = load_weights(&s->run, features, i, n),
                       .g = s->scale *
                            load_values(s->run.gradient, features, i, n),
                       .features = features};
  if (features & CLAMP) /* in the order that lets a NaN through to the guard */
    e.g = vec_min(splat(s->clamp),
                  vec_max(splat(-s->clamp), s->second_scale * e.g));
  if (features & L2_DECAY)
    e.g += s->l2 * e.w;
  e.w *= s->keep;
  FOR_EACH_ARRAY (a, features)
    e.state[a] = load_state(s->run.state[a], features, i, n);
  return e;
}

INLINE bool fits(vec x, real largest, size_t n) {
  const bits live = (bits)(lane_numbers() < (word)n);
  return all_within((vec)((bits)vec_abs(x) & live), splat(largest));
}

/* Whether every result is finite, and stays so in its format. */
INLINE bool all_fit(const struct elements *e, vec average, size_t n) {
  bool fit = fits(e->w, largest_weight(e->features), n);
  if (e->features & AVERAGE)
    fit &= fits(average, REAL_MAX, n);
  FOR_EACH_ARRAY (a, e->features)
    fit &= fits(e->state[a], largest_state(e->features), n);
  return fit;
}

/* The same for a whole vector, by one test of a sum. It can say no wrongly. */
INLINE bool surely_fit(const struct elements *e, vec average) {
  const unsigned features = e->features;
  /* A sum with an infinity or a NaN in it is one too. Narrower formats have
   * finite limits, where terms must not cancel. */
  const bool limited = features & (NARROW_WEIGHTS | NARROW_STATE);
  vec sum = limited ? vec_abs(e->w) : e->w;
  if (features & AVERAGE)
    sum += limited ? vec_abs(average) : average;
  FOR_EACH_ARRAY (a, features)
    sum += limited ? vec_abs(e->state[a]) : e->state[a];
  return all_within(
      limited ? sum : vec_abs(sum),
      splat(MIN(largest_weight(features), largest_state(features))));
}

INLINE bits draws_at(const struct sweep *s, size_t i) {
  return (lane_numbers() + (word)i) * s->run.slope + s->run.offset;
}

/* Steps all `n` elements at `i`, or none of them. */
INLINE bool try_elements(const struct sweep *s, size_t i, size_t n, bits draws,
                         bool exact_guard) {
  const struct run *r = &s->run;
  const unsigned features = s->features;
  struct elements e = load_elements(s, i, n);
  s->rule(s->coefficients, &e, i);

  vec average = {0};
  if (features & AVERAGE)
    average = e.w + s->average * (load_real(r->average, i, n) - e.w);
  if (!LIKELY(exact_guard ? all_fit(&e, average, n) : surely_fit(&e, average)))
    return false;

  store_weights(r, features, i, n, e.w, draws);
  FOR_EACH_ARRAY (a, features)
    store_state(r->state[a], features, i, n, e.state[a], draws);
  if (features & AVERAGE)
    store_real(r->average, i, n, average);
  if (features & ZERO_GRADIENT)
    zero_gradient(r, features, i, n);
  return true;
}

/* Steps whole vectors from `i`. Returns where it stopped: at the tail, or at
 * a vector that the guard doubts. */
INLINE size_t sweep_vectors(const struct sweep *s, size_t i) {
  bits draws = draws_at(s, i);
  const size_t end = s->run.count - (s->run.count - i) % LANES;
  for (; i < end && try_elements(s, i, LANES, draws, false); i += LANES)
    draws += LANES * s->run.slope;
  return i;
}

/* As sweep_vectors, and the tail too: tiny tensors are nothing else. */
INLINE size_t sweep_to_end(const struct sweep *s, size_t i) {
  i = sweep_vectors(s, i);
  const size_t left = s->run.count - i;
  return left && left < LANES && try_elements(s, i, left, draws_at(s, i), true)
             ? s->run.count
             : i;
}

/* Steps up to a vector of elements of any kind, each that can be. One copy of
 * this serves every rule. */
NOINLINE void step_carefully(struct gradstep_pass *pass, const struct run *run,
                             rule_fn *rule, size_t i, size_t n) {
  const struct sweep s =
      sweep_of(pass, run, rule, pass->coefficients, pass->features);
  for (const size_t end = i + n; i < end;) {
    if (try_elements(&s, i, n, draws_at(&s, i), true)) {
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
  const unsigned bf16 = usual | BF16_WEIGHTS | BF16_GRADIENT;
  const unsigned features = possible(pass->features);

#define LOOP(loop, fixed, free)                                                \
  if (possible(fixed) == (fixed) && (features & ~(free)) == (fixed)) {         \
    const struct sweep s = sweep_of(pass, run, rule, coefficients,             \
                                    (fixed) | (features & (free)));            \
    return loop(&s, i);                                                        \
  }
  LOOP(sweep_to_end, usual, 0U)
  LOOP(sweep_to_end, one_more, 0U)
  LOOP(sweep_vectors, usual, stages)
  LOOP(sweep_vectors, bf16, stages)
  LOOP(sweep_vectors, bf16 | NO_MASTER | NARROW_STATE, stages | BYTE_STATE)
  LOOP(sweep_vectors, usual, stages | FORMATS | BYTE_STATE)
#undef LOOP
  return i;
}
