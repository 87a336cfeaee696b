/* Loads and stores in each format. Only f32 has narrower ones. Every function
 * takes `n` lanes from element `i`, and features that are often constants. */
#pragma once

#include "kernels/pass.h"
#include "simd/simd.h"

/* Elements that are contiguous in every array. */
struct run {
  size_t count;
  char *weights, *gradient, *master, *average, *state[GRADSTEP_MAX_ARRAYS];
  /* Element i's random draw is the top of slope * i + offset: any two are
   * independent, at one add apiece. It rounds the weight and all its state. */
  uint32_t slope, offset;
};

/* The draw that makes stochastic rounding round to nearest. */
#define HALFWAY ((bits){} + 0x80000000)

INLINE unsigned possible(unsigned features) {
  return BY_REAL(features, features & ~(FORMATS | BYTE_STATE));
}

INLINE size_t element_size(unsigned is_narrow) {
  return is_narrow ? 2 : sizeof(real);
}

/* The largest values that the formats can hold. */
INLINE real largest_weight(unsigned features) {
  return features & F16_WEIGHTS    ? 65504
         : features & BF16_WEIGHTS ? 0x1.fep127F
                                   : REAL_MAX;
}

INLINE real largest_state(unsigned features) {
  return features & BYTE_STATE     ? 0x1.cp127F
         : features & NARROW_STATE ? 0x1.fep127F
                                   : REAL_MAX;
}

/* Asks for `count` elements from `i`: the caller's arrays `lead` further on,
 * and the library's `ahead` elements further. */
INLINE void prefetch(const struct run *r, unsigned features, size_t i,
                     size_t count, struct lead lead, size_t ahead) {
  prefetch_array(r->weights + lead.weights,
                 element_size(features & NARROW_WEIGHTS), i, count);
  prefetch_array(r->gradient + lead.gradient,
                 element_size(features & NARROW_GRADIENT), i, count);
  i += ahead;
  if (features & NARROW_WEIGHTS && !(features & NO_MASTER))
    prefetch_array(r->master, element_size(features & BF16_WEIGHTS), i, count);
  if (features & AVERAGE)
    prefetch_array(r->average, sizeof(real), i, count);
  FOR_EACH_ARRAY (a, features & BYTE_STATE ? 0 : features)
    prefetch_array(r->state[a], element_size(features & NARROW_STATE), i,
                   count);
}

INLINE vec load_real(const char *array, size_t i, size_t n) {
  return load(array + i * sizeof(real), n);
}

INLINE void store_real(char *array, size_t i, size_t n, vec x) {
  store(array + i * sizeof(real), x, n);
}

#if REAL_BITS == 32

INLINE vec load_bf16(const char *array, unsigned features, size_t i, size_t n) {
  if (features & (EVENS | ODDS)) {
    const bits both = (bits)load(array + 2 * i, LANES);
    return (vec)(features & EVENS ? both << 16 : both & 0xffff0000);
  }
  return (vec)from_tops(load_halves(array + 2 * i, n));
}

/* Stores the top halves of the lanes, and so rounds towards zero. */
INLINE void store_tops(char *array, size_t i, size_t n, bits x) {
  store_halves(array + 2 * i, to_tops(x), n);
}

/* Adds the draw below the bits that are kept, so that cutting off the others
 * rounds stochastically. */
INLINE bits dither(vec x, bits draw, bool to_byte) {
  return (bits)x + (draw >> (to_byte ? 11 : 16));
}

INLINE vec load_f16(const char *array, size_t i, size_t n) {
  return from_f16(load_halves(array + 2 * i, n));
}

INLINE void store_f16(char *array, size_t i, size_t n, vec x) {
  store_halves(array + 2 * i, to_f16(x), n);
}

/* Rounds to one of the two nearest f16 values, in proportion. */
INLINE vec dither_to_f16(vec x, bits draw) {
  /* Subnormals are lifted into the lowest binade, which has their spacing. */
  const vec size = vec_abs(x), least_normal = splat(0x1p-14F);
  const vec lift = (vec)((bits)(size < least_normal) & (bits)least_normal);
  const vec rounded = (vec)(((bits)(size + lift) + (draw >> 19)) & ~0x1fffU);
  return (vec)((bits)(rounded - lift) | ((bits)x ^ (bits)size));
}

INLINE vec load_narrow_weights(const struct run *r, unsigned features, size_t i,
                               size_t n) {
  if (features & BF16_WEIGHTS) {
    const vec seen = load_bf16(r->weights, features, i, n);
    if (features & NO_MASTER)
      return seen;
    /* The signed remainder is under half a unit of whatever the caller has
     * put there. Only at zero could it borrow from the sign. */
    const ints remainder = (ints)load_bf16(r->master, features, i, n) >> 16;
    return (vec)((bits)seen + (bits)(remainder & ~(ints)(seen == 0)));
  }
  const vec seen = load_f16(r->weights, i, n);
  if (features & NO_MASTER)
    return seen;
  /* A weight that is no longer its master's rounding was overwritten. */
  const vec master = load_real(r->master, i, n);
  return vec_select((bits)(from_f16(to_f16(master)) == seen), master, seen);
}

INLINE void store_narrow_weights(const struct run *r, unsigned features,
                                 size_t i, size_t n, vec w, bits draw) {
  if (features & BF16_WEIGHTS && features & NO_MASTER) {
    store_tops(r->weights, i, n, dither(w, draw, false));
  } else if (features & BF16_WEIGHTS) {
    /* Ties go away from zero: to even would need a 17th bit of remainder. */
    store_tops(r->weights, i, n, (bits)w + 0x8000);
    store_tops(r->master, i, n, (bits)w << 16);
  } else if (features & NO_MASTER) {
    store_f16(r->weights, i, n, dither_to_f16(w, draw));
  } else {
    store_f16(r->weights, i, n, w);
    store_real(r->master, i, n, w);
  }
}

#endif

INLINE vec load_values(const char *array, unsigned features, size_t i,
                       size_t n) {
#if REAL_BITS == 32
  if (features & BF16_GRADIENT)
    return load_bf16(array, features, i, n);
  if (features & F16_GRADIENT)
    return load_f16(array, i, n);
#endif
  (void)features;
  return load_real(array, i, n);
}

INLINE void zero_gradient(const struct run *r, unsigned features, size_t i,
                          size_t n) {
#if REAL_BITS == 32
  if (features & NARROW_GRADIENT) {
    store_halves(r->gradient + 2 * i, (halves){}, n);
    return;
  }
#endif
  (void)features;
  store_real(r->gradient, i, n, splat(0));
}

INLINE vec load_weights(const struct run *r, unsigned features, size_t i,
                        size_t n) {
#if REAL_BITS == 32
  if (features & NARROW_WEIGHTS)
    return load_narrow_weights(r, features, i, n);
#endif
  (void)features;
  return load_real(r->weights, i, n);
}

INLINE void store_weights(const struct run *r, unsigned features, size_t i,
                          size_t n, vec w, bits draw) {
#if REAL_BITS == 32
  if (features & NARROW_WEIGHTS) {
    store_narrow_weights(r, features, i, n, w, draw);
    return;
  }
#endif
  (void)features, (void)draw;
  store_real(r->weights, i, n, w);
}

/* State in bytes is in bf16 too while it is worked on: see blocks.h. */
INLINE vec load_state(const char *array, unsigned features, size_t i,
                      size_t n) {
#if REAL_BITS == 32
  if (features & NARROW_STATE)
    return load_bf16(array, features, i, n);
#endif
  (void)features;
  return load_real(array, i, n);
}

INLINE void store_state(char *array, unsigned features, size_t i, size_t n,
                        vec x, bits draw) {
#if REAL_BITS == 32
  if (features & NARROW_STATE) {
    store_tops(array, i, n, dither(x, draw, features & BYTE_STATE));
    return;
  }
#endif
  (void)features, (void)draw;
  store_real(array, i, n, x);
}

/* Rounds the even and the odd elements from `i`, and stores them as bf16. */
INLINE void store_pair(char *array, size_t i, vec evens, vec odds,
                       const bits draws[2], bool to_byte) {
#if REAL_BITS == 32
  store(array + 2 * i,
        (vec)ZIP_TOPS(dither(evens, draws[0], to_byte),
                      dither(odds, draws[1], to_byte)),
        LANES);
#endif
  (void)array, (void)i, (void)evens, (void)odds, (void)draws, (void)to_byte;
}
