/* The sum of squares, in double. Element i goes to sum i % SUMS whatever the
 * width of a vector, so every tier adds in the same order. */
#pragma once

#include "kernels/formats.h"
#include "kernels/kernels.h"

constexpr int SUMS = 32;
constexpr int DOUBLE_LANES = VEC_BYTES / sizeof(double);

INLINE void add_squares(doubles *sums, vec x, double scale) {
#if REAL_BITS == 32
  /* In double, a float's square is exact and in range. */
  (void)scale;
  sums[0] = ADD_SQUARE(sums[0], low_doubles(x));
  sums[1] = ADD_SQUARE(sums[1], high_doubles(x));
#else
  sums[0] += (scale * x) * (scale * x);
#endif
}

INLINE double sum_squares(const char *values, unsigned format, size_t count,
                          double scale, ptrdiff_t lead) {
  /* A lone stream has to reach further to keep memory as busy. */
  const size_t size = element_size(format);
  const char *ahead = values + (lead ? lead : (ptrdiff_t)(4 * AHEAD * size));
  doubles sums[SUMS / DOUBLE_LANES] = {};
  size_t i = 0;
  for (; i + SUMS <= count; i += SUMS) {
    prefetch_array(ahead, size, i, SUMS);
    UNROLL
    for (size_t at = 0; at < SUMS; at += LANES)
      add_squares(&sums[at / DOUBLE_LANES],
                  load_values(values, format, i + at, LANES), scale);
  }
  UNROLL
  for (size_t at = 0; at < SUMS; at += LANES)
    if (i + at < count)
      add_squares(&sums[at / DOUBLE_LANES],
                  load_values(values, format, i + at, count - i - at), scale);

  double lanes[SUMS];
  memcpy(lanes, sums, sizeof lanes);
  UNROLL
  for (int half = SUMS / 2; half; half /= 2)
    for (int lane = 0; lane < half; lane++)
      lanes[lane] += lanes[lane + half];
  return lanes[0];
}

static struct squares squares(const void *values, gradstep_type type,
                              size_t count, ptrdiff_t lead) {
  struct squares result = {};
#if REAL_BITS == 32
  result.sums[PLAIN_SQUARES] =
      type == GRADSTEP_BF16 ? sum_squares(values, BF16_GRADIENT, count, 1, lead)
      : type == GRADSTEP_F16 ? sum_squares(values, F16_GRADIENT, count, 1, lead)
                             : sum_squares(values, 0, count, 1, lead);
#else
  (void)type;
  const double sum = sum_squares(values, 0, count, 1, lead);
  if (sum > 0x1p900)
    result.sums[HUGE_SQUARES] =
        sum_squares(values, 0, count, 1 / NORM_UNIT, lead);
  else if (sum < 0x1p-900)
    result.sums[TINY_SQUARES] = sum_squares(values, 0, count, NORM_UNIT, lead);
  else
    result.sums[PLAIN_SQUARES] = sum;
#endif
  return result;
}
