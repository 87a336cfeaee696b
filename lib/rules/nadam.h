/* NAdam: Dozat (2016). With Adam's m, v and c2,
 *
 *   mu(t) = beta1 (1 - 0.96^(t momentum_decay) / 2),  P(t) = mu(1) ... mu(t)
 *   d = (1 - mu(t)) g / (1 - P(t)) + mu(t + 1) m / (1 - P(t + 1))
 *   w -= lr d / (sqrt(v / c2) + eps)
 */
#pragma once

#include "rules/adam.h"

enum { NADAM_MOMENTUM_DECAY = AFTER_MOMENT_SETTINGS };
static const gradstep_setting nadam_settings[] = {
    SHARED_SETTINGS(2e-3, 0, 0), MOMENT_SETTINGS,
    AMOUNT("momentum_decay", 4e-3)};

static const gradstep_array nadam_arrays[] = {MOMENT_ARRAYS};

struct nadam {
  struct average m, v;
  real eps, along_g, along_m;
};

/* P(t), from the settings and not from the history of calls. Within some tens
 * of factors either it or the fading term stops mattering. */
static inline double nadam_product(double beta1, double fade, uint64_t t) {
  double product = 1, fading = fade / 2;
  for (; t && product > 0x1p-54 && fading > 0x1p-54; t--) {
    product *= beta1 * (1 - fading);
    fading *= fade;
  }
  return product * power(beta1, t);
}

static inline struct nadam nadam_prepare(const double *s, uint64_t t) {
  const double minus_log_096 = 0.040821994520255166;
  const double fade = exp_minus(minus_log_096 * s[NADAM_MOMENTUM_DECAY]);
  const double fading = power(fade, t) / 2;
  const double mu = s[BETA1] * (1 - fading);
  const double next_mu = s[BETA1] * (1 - fading * fade);
  const double product = nadam_product(s[BETA1], fade, t);
  const double root_c2 = sqrt(gathered(s[BETA2], t)), rate = s[LR] * root_c2;
  return (struct nadam){.m = average_of(s[BETA1]),
                        .v = average_of(s[BETA2]),
                        .eps = (real)(s[ADAM_EPS] * root_c2),
                        .along_g = (real)(rate * (1 - mu) / (1 - product)),
                        .along_m =
                            (real)(rate * next_mu / (1 - product * next_mu))};
}

INLINE void nadam_update(struct nadam k, struct elements *e) {
  const vec m = mean(k.m, &e->state[ADAM_M], e->g);
  const vec v = mean_square(k.v, &e->state[ADAM_V], e->g);
  descend(e, k.along_g * e->g + k.along_m * m, vec_sqrt(v) + k.eps);
}
