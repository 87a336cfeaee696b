/* NEON on aarch64. */
#pragma once

#include <arm_neon.h>

#define VEC_BYTES 16
#include "simd/piecewise.h"

INLINE vec vec_sqrt(vec x) {
  return (vec)BY_REAL(vsqrtq_f32((float32x4_t)x), vsqrtq_f64((float64x2_t)x));
}

/* Not FMAX and FMIN, which treat NaN and signed zeros unlike x86. */
INLINE vec vec_max(vec a, vec b) { return vec_select((bits)(a > b), a, b); }
INLINE vec vec_min(vec a, vec b) { return vec_select((bits)(a < b), a, b); }

INLINE bool all_within(vec x, vec limit) {
  return vminvq_u32((uint32x4_t)(x <= limit)) != 0;
}

#if REAL_BITS == 32
INLINE bits from_tops(halves h) { return (bits)vshll_n_u16((uint16x4_t)h, 16); }
INLINE halves to_tops(bits x) { return (halves)vshrn_n_u32((uint32x4_t)x, 16); }
INLINE vec from_f16(halves h) { return (vec)vcvt_f32_f16((float16x4_t)h); }
INLINE halves to_f16(vec x) { return (halves)vcvt_f16_f32((float32x4_t)x); }

INLINE doubles low_doubles(vec x) {
  return (doubles)vcvt_f64_f32(vget_low_f32((float32x4_t)x));
}

INLINE doubles high_doubles(vec x) {
  return (doubles)vcvt_high_f64_f32((float32x4_t)x);
}
#endif
