/* AVX2 with F16C and FMA. Its masked stores are slow on AMD, so tails go
 * piecewise. */
#pragma once

#include <immintrin.h>

#define VEC_BYTES 32
#include "simd/piecewise.h"

#define OP(name) BY_REAL(_mm256_##name##_ps, _mm256_##name##_pd)

INLINE vec vec_sqrt(vec x) { return OP(sqrt)(x); }
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }

#define ADD_SQUARE(sum, x)                                                     \
  (typeof(x))_Generic((x)[0],                                                  \
      float: _mm256_fmadd_ps,                                                  \
      double: _mm256_fmadd_pd)(x, x, sum)

INLINE bool all_within(vec x, vec limit) {
  return !OP(movemask)(OP(cmp)(x, limit, _CMP_NLE_UQ));
}

#if REAL_BITS == 32
/* Byte shuffles, in which an index with its top bit set gives zero. */
INLINE bits from_tops(halves h) {
  const bits spread = 0x01008080 + lane_numbers() * 0x02020000;
  return (bits)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256((__m128i)h),
                                   (__m256i)spread);
}

INLINE halves to_tops(bits x) {
  const __m256i gather = _mm256_set1_epi64x(0x0f0e0b0a07060302);
  return (halves)_mm256_castsi256_si128(
      _mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)x, gather), 0x08));
}

#define ZIP_TOPS(evens, odds)                                                  \
  (bits) _mm256_blend_epi16((__m256i)((evens) >> 16), (__m256i)(odds), 0xaa)

INLINE vec from_f16(halves h) { return _mm256_cvtph_ps((__m128i)h); }

INLINE halves to_f16(vec x) {
  return (halves)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

INLINE doubles low_doubles(vec x) {
  return _mm256_cvtps_pd(_mm256_castps256_ps128(x));
}

INLINE doubles high_doubles(vec x) {
  return _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1));
}
#endif
