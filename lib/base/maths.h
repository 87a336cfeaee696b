/* Powers and the like from +, -, * and / alone. libm's differ in their last
 * bits from one platform to the next, and a run must not. */
#pragma once

#include "base/base.h"

static inline double power(double base, uint64_t exponent) {
  double result = 1;
  for (; exponent; exponent >>= 1) {
    result *= (double[]){1, base}[exponent & 1]; /* a branch would mispredict */
    base *= base;
  }
  return result;
}

/* 1 - beta^t: the weight that a moving average from zero has gathered. */
static inline double gathered(double beta, uint64_t t) {
  /* beta^t < e^-38 < 2^-54 leaves no trace on 1. */
  return (1 - beta) * (double)t > 38 ? 1 : 1 - power(beta, t);
}

/* e^-x for x >= 0. */
static inline double exp_minus(double x) {
  if (x > 700)
    return 0;
  const uint64_t parts = (uint64_t)(8 * x) + 1;
  const double part = x / (double)parts;
  double sum = 1;
  for (int term = 10; term > 0; term--)
    sum = 1 - part / term * sum;
  return power(sum, parts);
}

/* cos x for |x| <= pi / 2. */
static inline double cosine(double x) {
  double sum = 1;
  for (int term = 24; term > 0; term -= 2)
    sum = 1 - x * x / (term * (term - 1)) * sum;
  return sum;
}
