/* What a rule is written with. The rule `x` is one header that holds
 *
 *   x_settings   its settings, SHARED_SETTINGS first, and an enum of them
 *   x_arrays     its state, optional arrays last, and an enum of them
 *   struct x     its coefficients
 *   x_prepare    coefficients from the settings and the step, worked in double
 *   x_update     the arithmetic, on one vector of elements
 *
 * The sweep does the rest: formats, scaling, decay, the guard and the tail. */
#pragma once

#include <math.h>

#include "algorithms/tables.h"
#include "base/maths.h"
#include "kernels/pass.h"
#include "simd/simd.h"

struct elements {
  vec w, g; /* already decayed and scaled */
  vec state[GRADSTEP_MAX_ARRAYS];
  vec average; /* the sweep's own */
  unsigned features;
  bool descending; /* `w` has yet to lose this quotient */
  vec dividend, divisor;
};

/* w -= dividend / divisor, as a rule's last act. A staggered loop puts it off
 * until it has started the next roots. */
INLINE void descend(struct elements *e, vec dividend, vec divisor) {
  if (e->features & STAGGERED) {
    e->descending = true;
    e->dividend = dividend;
    e->divisor = PINNED(divisor);
  } else {
    e->w -= dividend / divisor;
  }
}

INLINE bool in_use(const struct elements *e, int array) {
  return e->features & FIRST_ARRAY << array;
}

/* x = beta x + (1 - beta) news. The complement is taken in double: in f32 it
 * would lose four digits for a beta of 0.999. */
struct average {
  real keep, gain;
};

static inline struct average average_of(double beta) {
  return (struct average){(real)beta, (real)(1 - beta)};
}

INLINE vec mean(struct average k, vec *x, vec g) {
  return *x = k.keep * *x + k.gain * g;
}

/* The gain goes in first, so that g^2 alone can't overflow. */
INLINE vec mean_square(struct average k, vec *x, vec g) {
  return *x = k.keep * *x + k.gain * g * g;
}

/* sqrt(x) + eps or sqrt(x + eps), by coefficients and not by a branch. */
struct root {
  real inside, outside;
};

static inline struct root root_of(double eps, bool inside) {
  return inside ? (struct root){(real)eps, 0} : (struct root){0, (real)eps};
}

INLINE vec root(struct root k, vec x) {
  return vec_sqrt(x + k.inside) + k.outside;
}
