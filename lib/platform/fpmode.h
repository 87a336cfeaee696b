/* The floating-point mode that the library computes in: round to nearest, no
 * traps, subnormals as zero. A moment that decays under zero gradients would
 * otherwise stick at a subnormal, which many CPUs take 100 cycles over.
 *
 * Compilers don't know that arithmetic depends on the mode. What is read from
 * memory after fp_enter and written before fp_leave stays between the two;
 * anything else must go through `pinned`. */
#pragma once

#include "base/base.h"

#if defined(__SSE2__)

typedef uint32_t fp_mode; /* MXCSR */

static inline void fp_leave(fp_mode mode) {
  __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

static inline fp_mode fp_enter(void) {
  constexpr unsigned FLAGS = 0x3f;
  constexpr unsigned DAZ = 0x40;
  constexpr unsigned NO_TRAPS = 0x1f80;
  constexpr unsigned FTZ = 0x8000;
  fp_mode callers;
  __asm__ volatile("stmxcsr %0" : "=m"(callers));
  fp_leave((callers & FLAGS) | DAZ | NO_TRAPS | FTZ);
  return callers;
}

#elif defined(__aarch64__)

typedef struct {
  uint64_t control, flags; /* FPCR and FPSR */
} fp_mode;

static inline void fp_leave(fp_mode mode) {
  __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1"
                   :
                   : "r"(mode.control), "r"(mode.flags)
                   : "memory");
}

static inline fp_mode fp_enter(void) {
  const uint64_t flush_to_zero = 1 << 24;
  fp_mode callers;
  __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr"
                   : "=r"(callers.control), "=r"(callers.flags));
  __asm__ volatile("msr fpcr, %0" : : "r"(flush_to_zero) : "memory");
  return callers;
}

#else /* Standard C has no way to flush subnormals. */

#include <fenv.h>

typedef fenv_t fp_mode;

static inline void fp_leave(fp_mode mode) { (void)fesetenv(&mode); }

static inline fp_mode fp_enter(void) {
  fp_mode callers;
  (void)fegetenv(&callers);
  (void)fesetenv(FE_DFL_ENV);
  return callers;
}

#endif

static inline double pinned(double value) {
  __asm__ volatile("" : "+m"(value) : : "memory");
  return value;
}
