/* AdaDelta: Zeiler (2012).
 *
 *   v = rho v + (1 - rho) g^2
 *   d = sqrt((u + eps) / (v + eps)) g
 *   u = rho u + (1 - rho) d^2
 *   w -= lr d
 */
#pragma once

#include "rules/rule.h"

enum { ADADELTA_RHO = OWN_SETTINGS, ADADELTA_EPS };
static const gradstep_setting adadelta_settings[] = {
    SHARED_SETTINGS(1, 0, 0), FRACTION("rho", 0.9), AMOUNT("eps", 1e-6)};

enum { ADADELTA_SQUARE, ADADELTA_DELTA };
static const gradstep_array adadelta_arrays[] = {
    ARRAY(.name = "square_avg", .flags = GRADSTEP_MAGNITUDE),
    ARRAY(.name = "acc_delta", .flags = GRADSTEP_MAGNITUDE)};

struct adadelta {
  struct average average;
  real eps, lr;
};

static inline struct adadelta adadelta_prepare(const double *s, uint64_t) {
  return (struct adadelta){.average = average_of(s[ADADELTA_RHO]),
                           .eps = (real)s[ADADELTA_EPS],
                           .lr = (real)s[LR]};
}

INLINE void adadelta_update(struct adadelta k, struct elements *e) {
  /* One root of the ratio, not the ratio of two. The ratio is lifted by a
   * power of two, or a huge gradient would make it underflow. */
  const real lift = (real)0x1p30;
  vec *u = &e->state[ADADELTA_DELTA];
  const vec v = mean_square(k.average, &e->state[ADADELTA_SQUARE], e->g);
  const vec ratio = (*u + k.eps) * (lift * lift) / (v + k.eps);
  /* d^2 is g^2 times the ratio, so u need not wait for the root. */
  *u = k.average.keep * *u +
       k.average.gain * e->g * e->g * ratio / (lift * lift);
  e->w -= k.lr / lift * e->g * vec_sqrt(ratio);
}
