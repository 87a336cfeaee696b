/* Adagrad: Duchi, Hazan and Singer (2011).
 *
 *   s += g^2
 *   w -= lr / (1 + (t - 1) lr_decay) * g / (sqrt(s) + eps)
 */
#pragma once

#include "rules/rule.h"

enum {
  ADAGRAD_LR_DECAY = OWN_SETTINGS,
  ADAGRAD_INITIAL,
  ADAGRAD_EPS,
  ADAGRAD_EPS_INSIDE
};
static const gradstep_setting adagrad_settings[] = {
    SHARED_SETTINGS(1e-2, 0, 0), AMOUNT("lr_decay", 0),
    AMOUNT("initial_accumulator_value", 0), AMOUNT("eps", 1e-10),
    SWITCH("eps_inside", 0)};

enum { ADAGRAD_SUM };
static const gradstep_array adagrad_arrays[] = {
    ARRAY(.name = "sum", .initial = "initial_accumulator_value",
          .flags = GRADSTEP_MAGNITUDE)};

struct adagrad {
  struct root root;
  real rate;
};

static inline struct adagrad adagrad_prepare(const double *s, uint64_t t) {
  return (struct adagrad){
      .root = root_of(s[ADAGRAD_EPS], s[ADAGRAD_EPS_INSIDE]),
      .rate = (real)(s[LR] / (1 + (double)(t - 1) * s[ADAGRAD_LR_DECAY]))};
}

INLINE void adagrad_update(struct adagrad k, struct elements *e) {
  const vec sum = e->state[ADAGRAD_SUM] += e->g * e->g;
  descend(e, k.rate * e->g, root(k.root, sum));
}
