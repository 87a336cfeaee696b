/* The generic tier for any CPU: loops over the lanes. */
#pragma once

#define VEC_BYTES 16
#include "simd/piecewise.h"

INLINE vec vec_sqrt(vec x) {
  for (int i = 0; i < LANES; i++)
    x[i] = BY_REAL(__builtin_sqrtf, __builtin_sqrt)(x[i]);
  return x;
}

INLINE vec vec_max(vec a, vec b) { return vec_select((bits)(a > b), a, b); }
INLINE vec vec_min(vec a, vec b) { return vec_select((bits)(a < b), a, b); }

INLINE bool all_within(vec x, vec limit) {
  const quads within = (quads)(x <= limit);
  return (within[0] & within[1]) == UINT64_MAX;
}

#if REAL_BITS == 32
INLINE bits from_tops(halves h) {
  return __builtin_convertvector(h, bits) << 16;
}
INLINE halves to_tops(bits x) {
  return __builtin_convertvector(x >> 16, halves);
}
INLINE doubles low_doubles(vec x) { return (doubles){x[0], x[1]}; }
INLINE doubles high_doubles(vec x) { return (doubles){x[2], x[3]}; }

#include "simd/soft_f16.h"
#endif
