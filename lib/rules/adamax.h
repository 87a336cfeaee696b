/* Adamax: Kingma and Ba (2015), section 7.
 *
 *   m = beta1 m + (1 - beta1) g
 *   u = max(beta2 u, |g| + eps)
 *   w -= lr / (1 - beta1^t) * m / u
 */
#pragma once

#include "rules/adam.h"

static const gradstep_setting adamax_settings[] = {SHARED_SETTINGS(2e-3, 0, 0),
                                                   MOMENT_SETTINGS};

enum { ADAMAX_M, ADAMAX_U };
static const gradstep_array adamax_arrays[] = {
    ARRAY(.name = "exp_avg"),
    ARRAY(.name = "exp_inf", .flags = GRADSTEP_MAGNITUDE)};

struct adamax {
  struct average m;
  real beta2, eps, rate;
};

static inline struct adamax adamax_prepare(const double *s, uint64_t t) {
  return (struct adamax){.m = average_of(s[BETA1]),
                         .beta2 = (real)s[BETA2],
                         .eps = (real)s[ADAM_EPS],
                         .rate = (real)(s[LR] / gathered(s[BETA1], t))};
}

INLINE void adamax_update(struct adamax k, struct elements *e) {
  vec *u = &e->state[ADAMAX_U];
  *u = vec_max(k.beta2 * *u, vec_abs(e->g) + k.eps);
  descend(e, k.rate * mean(k.m, &e->state[ADAMAX_M], e->g), *u);
}
