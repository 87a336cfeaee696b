/* Adam: Kingma and Ba (2015); AdamW, Loshchilov and Hutter (2019); AMSGrad,
 * Reddi, Kale and Kumar (2018).
 *
 *   m = beta1 m + (1 - beta1) g         c1 = 1 - beta1^t
 *   v = beta2 v + (1 - beta2) g^2       c2 = 1 - beta2^t
 *   w -= lr (m / c1) / (sqrt(v / c2) + eps)
 *
 * c1 and c2 are folded into lr and eps, which leaves one root and one division.
 */
#pragma once

#include "rules/rule.h"

/* Adam's relatives begin their tables the same way. */
enum { BETA1 = OWN_SETTINGS, BETA2, ADAM_EPS, AFTER_MOMENT_SETTINGS };
#define MOMENT_SETTINGS                                                        \
  DECAY("beta1", 0.9), DECAY("beta2", 0.999), AMOUNT("eps", 1e-8)

enum { ADAM_M, ADAM_V, ADAM_MAX_V };
#define MOMENT_ARRAYS                                                          \
  ARRAY(.name = "exp_avg"),                                                    \
      ARRAY(.name = "exp_avg_sq", .flags = GRADSTEP_MAGNITUDE)

enum {
  ADAM_AMSGRAD = AFTER_MOMENT_SETTINGS,
  ADAM_EPS_INSIDE,
  ADAM_BIAS_CORRECTION,
  ADAM_EPS_UNCORRECTED
};
#define ADAM_SETTINGS(weight_decay, decoupled)                                 \
  SHARED_SETTINGS(1e-3, weight_decay, decoupled), MOMENT_SETTINGS,             \
      SWITCH("amsgrad", 0), SWITCH("eps_inside", 0),                           \
      SWITCH("bias_correction", 1), SWITCH("eps_uncorrected", 0)

static const gradstep_setting adam_settings[] = {ADAM_SETTINGS(0, 0)};
static const gradstep_setting adamw_settings[] = {ADAM_SETTINGS(1e-2, 1)};

static const gradstep_array adam_arrays[] = {
    MOMENT_ARRAYS, ARRAY(.name = "max_exp_avg_sq", .needs = "amsgrad",
                         .flags = GRADSTEP_MAGNITUDE)};

struct adam {
  struct average m, v;
  struct root root;
  real rate;
};

static inline struct adam adam_prepare(const double *s, uint64_t t) {
  const double c1 = s[ADAM_BIAS_CORRECTION] ? gathered(s[BETA1], t) : 1;
  const double c2 = s[ADAM_BIAS_CORRECTION] ? gathered(s[BETA2], t) : 1;
  const double eps_factor = s[ADAM_EPS_UNCORRECTED] ? 1
                            : s[ADAM_EPS_INSIDE]    ? c2
                                                    : sqrt(c2);
  return (struct adam){
      .m = average_of(s[BETA1]),
      .v = average_of(s[BETA2]),
      .root = root_of(s[ADAM_EPS] * eps_factor, s[ADAM_EPS_INSIDE]),
      .rate = (real)(s[LR] / c1 * sqrt(c2))};
}

INLINE void adam_update(struct adam k, struct elements *e) {
  const vec m = mean(k.m, &e->state[ADAM_M], e->g);
  vec v = mean_square(k.v, &e->state[ADAM_V], e->g);
  if (in_use(e, ADAM_MAX_V))
    v = e->state[ADAM_MAX_V] = vec_max(e->state[ADAM_MAX_V], v);
  descend(e, k.rate * m, root(k.root, v));
}
