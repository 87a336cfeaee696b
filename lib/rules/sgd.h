/* Gradient descent, with Polyak's momentum (1964) or Nesterov's in the form
 * of Sutskever et al. (2013).
 *
 *   b = mu b + (1 - dampening) g
 *   w -= lr b,  or for Nesterov  w -= lr (g + mu b)
 */
#pragma once

#include "rules/rule.h"

enum {
  SGD_MOMENTUM = OWN_SETTINGS,
  SGD_DAMPENING,
  SGD_NESTEROV,
  SGD_EMA_MOMENTUM,
  SGD_LR_INSIDE
};

#define SGD_SETTINGS(momentum, nesterov)                                       \
  SHARED_SETTINGS(1e-3, 0, 0), AMOUNT("momentum", momentum),                   \
      FRACTION("dampening", 0), SWITCH("nesterov", nesterov),                  \
      SWITCH("ema_momentum", 0), SWITCH("lr_inside", 0)

static const gradstep_setting sgd_settings[] = {SGD_SETTINGS(0, 0)};
static const gradstep_setting momentum_settings[] = {SGD_SETTINGS(0.9, 0)};
static const gradstep_setting nesterov_settings[] = {SGD_SETTINGS(0.9, 1)};

enum { SGD_BUFFER };
static const gradstep_array sgd_arrays[] = {
    ARRAY(.name = "momentum_buffer", .needs = "momentum")};

struct sgd {
  struct average buffer;
  real lr, along_g, along_b;
};

static inline struct sgd sgd_prepare(const double *s, uint64_t t) {
  const double lr = s[LR], mu = s[SGD_MOMENTUM];
  const double share = s[SGD_EMA_MOMENTUM] ? 1 - mu : 1;
  /* As in PyTorch, the first gradient goes in undamped. */
  const double gain = share * (t == 1 ? 1 : 1 - s[SGD_DAMPENING]);
  const double lr_in = s[SGD_LR_INSIDE] ? lr : 1;
  const double lr_out = s[SGD_LR_INSIDE] ? 1 : lr;
  return (struct sgd){.buffer = {(real)mu, (real)(lr_in * gain)},
                      .lr = (real)lr,
                      .along_g = (real)(s[SGD_NESTEROV] ? lr * share : 0),
                      .along_b =
                          (real)(s[SGD_NESTEROV] ? lr_out * mu : lr_out)};
}

INLINE void sgd_update(struct sgd k, struct elements *e) {
  if (in_use(e, SGD_BUFFER))
    e->w -= k.along_g * e->g +
            k.along_b * mean(k.buffer, &e->state[SGD_BUFFER], e->g);
  else
    e->w -= k.lr * e->g;
}
