/* RMSProp: Tieleman and Hinton (2012); centered, Graves (2013).
 *
 *   v = alpha v + (1 - alpha) g^2
 *   w -= lr g / (sqrt(v) + eps)
 */
#pragma once

#include "rules/rule.h"

enum {
  RMSPROP_ALPHA = OWN_SETTINGS,
  RMSPROP_EPS,
  RMSPROP_MOMENTUM,
  RMSPROP_CENTERED,
  RMSPROP_EPS_INSIDE,
  RMSPROP_LR_INSIDE
};
static const gradstep_setting rmsprop_settings[] = {
    SHARED_SETTINGS(1e-2, 0, 0), FRACTION("alpha", 0.99),
    AMOUNT("eps", 1e-8),         AMOUNT("momentum", 0),
    SWITCH("centered", 0),       SWITCH("eps_inside", 0),
    SWITCH("lr_inside", 0)};

enum { RMSPROP_SQUARE, RMSPROP_BUFFER, RMSPROP_MEAN };
static const gradstep_array rmsprop_arrays[] = {
    ARRAY(.name = "square_avg", .flags = GRADSTEP_MAGNITUDE),
    ARRAY(.name = "momentum_buffer", .needs = "momentum"),
    /* The variance is a small difference, which rounding noise would swamp. */
    ARRAY(.name = "grad_avg", .needs = "centered", .flags = GRADSTEP_EXACT)};

struct rmsprop {
  struct average average;
  struct root root;
  real mu, lr_in, lr_out;
};

static inline struct rmsprop rmsprop_prepare(const double *s, uint64_t) {
  const bool lr_inside = s[RMSPROP_LR_INSIDE] || !s[RMSPROP_MOMENTUM];
  return (struct rmsprop){.average = average_of(s[RMSPROP_ALPHA]),
                          .root =
                              root_of(s[RMSPROP_EPS], s[RMSPROP_EPS_INSIDE]),
                          .mu = (real)s[RMSPROP_MOMENTUM],
                          .lr_in = (real)(lr_inside ? s[LR] : 1),
                          .lr_out = (real)(lr_inside ? 1 : s[LR])};
}

INLINE void rmsprop_update(struct rmsprop k, struct elements *e) {
  vec v = mean_square(k.average, &e->state[RMSPROP_SQUARE], e->g);
  if (in_use(e, RMSPROP_MEAN)) {
    const vec m = mean(k.average, &e->state[RMSPROP_MEAN], e->g);
    v = vec_max(splat(0), v - m * m); /* it can round below zero */
  }
  const vec pull = k.lr_in * e->g, size = root(k.root, v);
  if (in_use(e, RMSPROP_BUFFER)) {
    vec *b = &e->state[RMSPROP_BUFFER];
    *b = k.mu * *b + pull / size;
    e->w -= k.lr_out * *b;
  } else {
    descend(e, pull, size);
  }
}
