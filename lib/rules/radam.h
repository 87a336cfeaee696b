/* RAdam: Liu et al. (2020). With Adam's m, v, c1 and c2,
 *
 *   R = 2 / (1 - beta2) - 1,  rho = R - 2 t beta2^t / c2
 *   r = sqrt((rho - 4) (rho - 2) R / ((R - 4) (R - 2) rho))
 *   w -= lr r (m / c1) sqrt(c2) / (sqrt(v) + eps)   once rho > 5
 *   w -= lr m / c1                                  until then
 */
#pragma once

#include "rules/adam.h"

static const gradstep_setting radam_settings[] = {SHARED_SETTINGS(1e-3, 0, 0),
                                                  MOMENT_SETTINGS};

static const gradstep_array radam_arrays[] = {MOMENT_ARRAYS};

struct radam {
  struct average m, v;
  real root_share, eps, rate;
};

static inline struct radam radam_prepare(const double *s, uint64_t t) {
  const double beta2_t = power(s[BETA2], t), c2 = 1 - beta2_t;
  const double limit = 2 / (1 - s[BETA2]) - 1;
  const double rho = limit - 2 * (double)t * beta2_t / c2;
  const bool adaptive = rho > 5;
  const double factor = adaptive ? sqrt(c2 * (rho - 4) * (rho - 2) * limit /
                                        ((limit - 4) * (limit - 2) * rho))
                                 : 1;
  return (struct radam){.m = average_of(s[BETA1]),
                        .v = average_of(s[BETA2]),
                        .root_share = adaptive, /* else it divides by 1 */
                        .eps = (real)(adaptive ? s[ADAM_EPS] : 1),
                        .rate = (real)(s[LR] * factor / gathered(s[BETA1], t))};
}

INLINE void radam_update(struct radam k, struct elements *e) {
  const vec m = mean(k.m, &e->state[ADAM_M], e->g);
  const vec v = mean_square(k.v, &e->state[ADAM_V], e->g);
  descend(e, k.rate * m, k.root_share * vec_sqrt(v) + k.eps);
}
