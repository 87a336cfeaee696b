/* binary16 for tiers with no instruction for it. Like the instructions, it
 * keeps subnormals whatever the mode, and makes a NaN quiet. */
#pragma once

#include "simd/types.h"

enum {
  F16_REBIAS = (127 - 15) << 23,
  F32_INFINITY = 0x7f800000,
  F32_QUIET = 0x00400000
};

INLINE vec from_f16(halves h) {
  const bits top = from_tops(h), size = (top & 0x7fffffff) >> 3;
  const vec normal = (vec)(size + F16_REBIAS);
  /* Lend a subnormal the leading 1 that it lacks, and take it off again. */
  const vec subnormal = (vec)(size + F16_REBIAS + (1 << 23)) - 0x1p-14F;
  vec x = vec_select((bits)(normal < 0x1p-14F), subnormal, normal);
  x = (vec)((bits)x | ((bits)(normal >= 0x1p16F) & F32_INFINITY) |
            ((bits)(normal > 0x1p16F) & F32_QUIET));
  return (vec)((bits)x | (top & 0x80000000));
}

INLINE halves to_f16(vec x) {
  const vec size = vec_abs(x);
  const bits b = (bits)size;
  const bits normal = (b - F16_REBIAS + 0xfff + (b >> 13 & 1)) >> 13;
  /* A float near 0.5 has the subnormals' spacing, so the adder rounds. */
  const bits subnormal = (bits)(size + 0.5F) & 0x7ff;
  const bits nan = (bits)((ints)b > F32_INFINITY) & (0x200 | (b >> 13 & 0x3ff));
  vec h = vec_select((bits)(size < 0x1p-14F), (vec)subnormal, (vec)normal);
  h = vec_select((bits)(size < 65520.0F), h, (vec)(0x7c00 | nan));
  return to_tops((bits)h << 16 | ((bits)x & 0x80000000));
}
