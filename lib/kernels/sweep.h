/* The step of one vector: load, scale, decay, the rule, average, guard, store,
 * zero. */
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

INLINE struct elements load_elements(const struct sweep *s, unsigned features,
                                     size_t i, size_t n) {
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
INLINE struct elements propose(const struct sweep *s, unsigned features,
                               size_t i, size_t n) {
  struct elements e = load_elements(s, features, i, n);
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

/* The even elements from `i` and the odd ones, with the draws of the former. */
INLINE void commit_pair(const struct sweep *s, const struct elements e[2],
                        size_t i, bits even_draws) {
  const struct run *r = &s->run;
  const bits draws[2] = {even_draws, even_draws + r->slope};
  store_pair(r->weights, i, e[0].w, e[1].w, draws, false);
  FOR_EACH_ARRAY (a, s->features)
    store_pair(r->state[a], i, e[0].state[a], e[1].state[a], draws,
               s->features & BYTE_STATE);
}

INLINE bits draws_at(const struct sweep *s, size_t i, word stride) {
  return (lane_numbers() * stride + (word)i) * s->run.slope + s->run.offset;
}

/* Steps all `n` elements at `i`, or none of them. */
INLINE bool try_elements(const struct sweep *s, size_t i, size_t n) {
  const struct elements e = propose(s, s->features, i, n);
  if (RARELY(!all_fit(&e, n)))
    return false;
  commit(s, &e, i, n, draws_at(s, i, 1));
  return true;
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
