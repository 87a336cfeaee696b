/* The generic tier on x86-64, where every CPU has SSE2. */
#pragma once

#include <emmintrin.h>

#define VEC_BYTES 16
#include "simd/piecewise.h"

#define OP(name) BY_REAL(_mm_##name##_ps, _mm_##name##_pd)

INLINE vec vec_sqrt(vec x) { return OP(sqrt)(x); }
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }

INLINE bool all_within(vec x, vec limit) {
  return !OP(movemask)(OP(cmpnle)(x, limit));
}

#if REAL_BITS == 32
INLINE bits from_tops(halves h) {
  return (bits)_mm_unpacklo_epi16(_mm_setzero_si128(),
                                  _mm_cvtsi64_si128((long long)h));
}

INLINE halves to_tops(bits x) {
  const __m128i tops = _mm_srai_epi32((__m128i)x, 16);
  return (halves)_mm_cvtsi128_si64(_mm_packs_epi32(tops, tops));
}

INLINE doubles low_doubles(vec x) { return _mm_cvtps_pd(x); }
INLINE doubles high_doubles(vec x) { return _mm_cvtps_pd(_mm_movehl_ps(x, x)); }

#include "simd/soft_f16.h"
#endif
