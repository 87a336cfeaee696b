/* AVX-512 F, BW, DQ and VL. */
#pragma once

#include <immintrin.h>

#define VEC_BYTES 64
#include "simd/types.h"

#define OP(name) BY_REAL(_mm512_##name##_ps, _mm512_##name##_pd)

INLINE vec vec_sqrt(vec x) { return OP(sqrt)(x); }
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }

#define ADD_SQUARE(sum, x)                                                     \
  (typeof(x))_Generic((x)[0],                                                  \
      float: _mm512_fmadd_ps,                                                  \
      double: _mm512_fmadd_pd)(x, x, sum)

INLINE bool all_within(vec x, vec limit) {
  return !BY_REAL(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(x, limit,
                                                          _CMP_NLE_UQ);
}

/* The classes are both infinities and both kinds of NaN. */
#define ALL_FINITE(x)                                                          \
  (!BY_REAL(_mm512_fpclass_ps_mask, _mm512_fpclass_pd_mask)(x, 0x99))

INLINE vec pinned(vec x) {
  __asm__ volatile("" : "+v"(x));
  return x;
}
#define PINNED pinned

INLINE __mmask32 first_pairs(size_t size) {
  return (__mmask32)((UINT64_C(1) << size / 2) - 1);
}

INLINE bits load_first(const void *from, size_t size) {
  return (bits)_mm512_maskz_loadu_epi16(first_pairs(size), from);
}

INLINE void store_first(void *to, bits x, size_t size) {
  _mm512_mask_storeu_epi16(to, first_pairs(size), (__m512i)x);
}

#if REAL_BITS == 32
/* One permutation each, where widening or narrowing would need a shift too. */
INLINE bits from_tops(halves h) {
  return (bits)_mm512_maskz_permutexvar_epi16(
      0xaaaaaaaa, (__m512i)(lane_numbers() << 16),
      _mm512_castsi256_si512((__m256i)h));
}

INLINE halves to_tops(bits x) {
  const bits odd_halves = 0x00030001 + lane_numbers() * 0x00040004;
  return (halves)_mm512_castsi512_si256(
      _mm512_permutexvar_epi16((__m512i)odd_halves, (__m512i)x));
}

#define ZIP_TOPS(evens, odds)                                                  \
  (bits) _mm512_permutex2var_epi16(                                            \
      (__m512i)(evens), (__m512i)(0x00210001 + lane_numbers() * 0x00020002),   \
      (__m512i)(odds))

INLINE vec from_f16(halves h) { return _mm512_cvtph_ps((__m256i)h); }

INLINE halves to_f16(vec x) {
  return (halves)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}

INLINE doubles low_doubles(vec x) {
  return _mm512_cvtps_pd(_mm512_castps512_ps256(x));
}

INLINE doubles high_doubles(vec x) {
  return _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1));
}
#endif
