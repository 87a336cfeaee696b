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

/* -0 + x is x, so the compiler drops the first addition. */
#define EMPTY_TALLY splat((real)-0.0)

/* A sum with an infinity or a NaN in it is one too. Narrow formats have finite
 * limits, and values that come near those overflow when squared. */
INLINE vec tally(vec sum, const struct elements *e) {
  const unsigned features = e->features;
  const bool limited = features & (NARROW_WEIGHTS | NARROW_STATE);
  const vec w = features & F16_WEIGHTS ? e->w * (real)0x1p49 : e->w;
  FOR_EACH_ARRAY (a, features)
    sum = limited ? ADD_SQUARE(sum, e->state[a]) : sum + e->state[a];
  sum = limited ? ADD_SQUARE(sum, w) : sum + w;
  return features & AVERAGE ? sum + e->average : sum;
}

/* It can say no wrongly. */
INLINE bool surely_fit(vec tally) { return ALL_FINITE(tally); }
