/* Whether results are finite, and stay so in the formats that will hold them:
 * a cheap test for many at once, and an exact one for when that fails. */
#pragma once

#include "kernels/formats.h"
#include "rules/rule.h"

INLINE bool fits(vec x, real largest, size_t n) {
  const bits live = (bits)(lane_numbers() < (word)n);
  return all_within((vec)((bits)vec_abs(x) & live), splat(largest));
}

INLINE bool all_fit(const struct elements *e, size_t n) {
  bool fit = fits(e->w, largest_weight(e->features), n);
  if (e->features & AVERAGE)
    fit &= fits(e->average, REAL_MAX, n);
  FOR_EACH_ARRAY (a, e->features)
    fit &= fits(e->state[a], largest_state(e->features), n);
  return fit;
}

/* A sum with an infinity or a NaN in it is one too. Narrow formats have finite
 * limits, and values that come near those overflow when squared. */
INLINE vec tally(vec sum, vec x, unsigned features) {
  return features & (NARROW_WEIGHTS | NARROW_STATE) ? ADD_SQUARE(sum, x)
                                                    : sum + x;
}

/* It can say no wrongly. The weights come last, as they are ready last. */
INLINE bool surely_fit(const struct elements *e, size_t count) {
  const unsigned features = e->features;
  vec sum = splat((real)-0.0); /* so that the first addition is dropped */
  UNROLL
  for (size_t v = 0; v < count; v++)
    FOR_EACH_ARRAY (a, features)
      sum = tally(sum, e[v].state[a], features);
  UNROLL
  for (size_t v = 0; v < count; v++) {
    const vec w = features & F16_WEIGHTS ? e[v].w * (real)0x1p49 : e[v].w;
    sum = tally(sum, w, features);
    if (features & AVERAGE)
      sum += e[v].average;
  }
  return ALL_FINITE(sum);
}
