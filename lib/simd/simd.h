/* The vocabulary that a tier adds to the compiler's vector operators. Each
 * word must give the same bits on every tier.
 *
 *   VEC_BYTES
 *   vec_sqrt(x)               correctly rounded
 *   vec_max(a, b)             a > b ? a : b, so b if either is NaN
 *   vec_min(a, b)             a < b ? a : b, likewise
 *   all_within(x, limit)      x <= limit in every lane
 *   load_first(from, size)    an even number of bytes, up to a vector; then 0
 *   store_first(to, x, size)  neither touches a byte past `size`
 *
 * And for f32:
 *
 *   from_tops(h), to_tops(x)  16-bit values as the top halves of the lanes
 *   from_f16(h), to_f16(x)    IEEE binary16, to nearest even
 *   low_doubles(x), high_doubles(x)
 */
#pragma once

#include TIER_HEADER

/* A tier may fuse this, so use it only where that can't change a result. */
#ifndef ADD_SQUARE
#define ADD_SQUARE(sum, x) ((sum) + (x) * (x))
#endif

/* A tier may have one instruction for each of these. */
#ifndef ALL_FINITE
#define ALL_FINITE(x) all_within(vec_abs(x), splat(REAL_MAX))
#endif
#ifndef ZIP_TOPS
#define ZIP_TOPS(evens, odds) ((evens) >> 16 | ((odds) & 0xffff0000))
#endif

/* x, which a tier may keep the compiler from computing later than it stands. */
#ifndef PINNED
#define PINNED(x) (x)
#endif

INLINE vec load(const void *from, size_t lanes) {
  if (lanes < LANES)
    return (vec)load_first(from, lanes * sizeof(real));
  vec x;
  memcpy(&x, from, sizeof x);
  return x;
}

INLINE void store(void *to, vec x, size_t lanes) {
  if (lanes < LANES)
    store_first(to, (bits)x, lanes * sizeof(real));
  else
    memcpy(to, &x, sizeof x);
}

#if REAL_BITS == 32
union half_filled {
  bits whole;
  halves first;
};

INLINE halves load_halves(const void *from, size_t lanes) {
  if (lanes < LANES)
    return (union half_filled){load_first(from, lanes * 2)}.first;
  halves h;
  memcpy(&h, from, sizeof h);
  return h;
}

INLINE void store_halves(void *to, halves h, size_t lanes) {
  if (lanes < LANES) {
    union half_filled padded = {};
    padded.first = h;
    store_first(to, padded.whole, lanes * 2);
  } else {
    memcpy(to, &h, sizeof h);
  }
}
#endif
