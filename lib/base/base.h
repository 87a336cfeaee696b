/* What every file in the library assumes of the compiler. */
#pragma once

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#include "gradstep.h"

/* These would compile the finite guard away and change the bits of results. */
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ ||                          \
    defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "gradstep must not be compiled with -ffast-math, -Ofast or their parts"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || FLT_EVAL_METHOD == 2
#error "gradstep needs a little-endian CPU, and can't use x87 arithmetic"
#endif

/* Where inlining is off, forcing it would only make huge, slow functions. */
#ifdef __NO_INLINE__
#define INLINE static inline
#else
#define INLINE [[gnu::always_inline]] static inline
#endif
#define NOINLINE [[gnu::noinline]] static
#define UNROLL _Pragma("GCC unroll 8")
#define RARELY(condition) __builtin_expect(!!(condition), 0)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* The least `size` of a public struct that reaches to the end of `member`. */
#define SIZE_THROUGH(type, member)                                             \
  (offsetof(type, member) + sizeof((type){}.member))

constexpr size_t CACHE_LINE = 64;

/* Inline, as GCC deletes a call to a function that only prefetches. */
INLINE void prefetch_array(const char *array, size_t size, size_t i,
                           size_t count) {
  for (size_t at = 0; at < count * size; at += CACHE_LINE)
    __builtin_prefetch(array + i * size + at);
}

/* The longest tensor. No sum of its arrays' sizes can overflow. */
constexpr size_t MAX_COUNT = PTRDIFF_MAX / 64;

static inline size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }
static inline size_t round_up(size_t a, size_t b) {
  return divide_up(a, b) * b;
}
