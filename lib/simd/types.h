/* The vector types, from REAL_BITS and the tier's VEC_BYTES. */
#pragma once

#include <string.h>

#include "base/base.h"

#if REAL_BITS == 64
typedef double real;
typedef uint64_t word;
constexpr gradstep_type REAL_TYPE = GRADSTEP_F64;
constexpr real REAL_MAX = DBL_MAX;
#define BY_REAL(for_f32, for_f64) for_f64
#else
typedef float real;
typedef uint32_t word;
constexpr gradstep_type REAL_TYPE = GRADSTEP_F32;
constexpr real REAL_MAX = FLT_MAX;
#define BY_REAL(for_f32, for_f64) for_f32
#endif

constexpr int LANES = VEC_BYTES / sizeof(real);

typedef real vec __attribute__((vector_size(VEC_BYTES)));
typedef word bits __attribute__((vector_size(VEC_BYTES))); /* also masks */
typedef double doubles __attribute__((vector_size(VEC_BYTES)));

/* For the f32 kernels only. */
typedef int32_t ints __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VEC_BYTES / 2)));

INLINE vec splat(real x) { return x - (vec){}; }
INLINE vec vec_abs(vec x) { return (vec)((bits)x & ~(bits)splat((real)-0.0)); }

INLINE vec vec_select(bits mask, vec yes, vec no) {
  return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}

/* 0, 1, 2, ... */
INLINE bits lane_numbers(void) {
  static const word numbers[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                 8, 9, 10, 11, 12, 13, 14, 15};
  bits result;
  memcpy(&result, numbers, sizeof result);
  return result;
}
