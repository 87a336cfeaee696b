/* Lion: Chen et al. (2023), with optax's defaults.
 *
 *   w -= lr sign(beta1 m + (1 - beta1) g)
 *   m = beta2 m + (1 - beta2) g
 */
#pragma once

#include "rules/rule.h"

enum { LION_BETA1 = OWN_SETTINGS, LION_BETA2 };
static const gradstep_setting lion_settings[] = {
    SHARED_SETTINGS(1e-4, 1e-3, 1), DECAY("beta1", 0.9), DECAY("beta2", 0.99)};

enum { LION_M };
static const gradstep_array lion_arrays[] = {ARRAY(.name = "exp_avg")};

struct lion {
  struct average direction, m;
  real lr;
};

static inline struct lion lion_prepare(const double *s, uint64_t) {
  return (struct lion){.direction = average_of(s[LION_BETA1]),
                       .m = average_of(s[LION_BETA2]),
                       .lr = (real)s[LR]};
}

INLINE void lion_update(struct lion k, struct elements *e) {
  vec direction = e->state[LION_M];
  mean(k.direction, &direction, e->g);
  e->w -= vec_select((bits)(direction > 0), splat(k.lr), splat(0)) -
          vec_select((bits)(direction < 0), splat(k.lr), splat(0));
  mean(k.m, &e->state[LION_M], e->g);
}
