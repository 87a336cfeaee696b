/* Chooses the tier, once. A table, because ifunc doesn't work on musl. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/kernels.h"

#if defined(__x86_64__)
/* The builtin also checks that the system saves the wider registers. */
static bool has_avx2(void) {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c") &&
         __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
  return has_avx2() && __builtin_cpu_supports("avx512f") &&
         __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

#define TIERS(TIER)                                                            \
  TIER(generic, nullptr) TIER(avx2, has_avx2) TIER(avx512, has_avx512)
#elif defined(__aarch64__)
#define TIERS(TIER) TIER(generic, nullptr) TIER(neon, nullptr)
#else
#define TIERS(TIER) TIER(generic, nullptr)
#endif

#define DECLARE(name, usable)                                                  \
  extern const struct kernels gradstep_##name##_f32, gradstep_##name##_f64;
TIERS(DECLARE)

#define DESCRIBE(name, usable)                                                 \
  {#name, usable, &gradstep_##name##_f32, &gradstep_##name##_f64},
static const struct tier {
  const char *name;
  bool (*usable)(void); /* NULL: always */
  const struct kernels *f32, *f64;
} tiers[] = {TIERS(DESCRIBE)};

static const struct tier *choose_tier(void) {
  const char *cap = getenv("GRADSTEP_ISA");
  const struct tier *best = tiers;
  for (const struct tier *tier = tiers; tier < tiers + COUNT(tiers); tier++) {
    if (!tier->usable || tier->usable())
      best = tier;
    if (cap && strcmp(cap, tier->name) == 0)
      break;
  }
  return best;
}

static const struct tier *tier_in_use(void) {
  /* Threads that race here all store the same answer. */
  static const struct tier *_Atomic chosen;
  const struct tier *tier = atomic_load_explicit(&chosen, memory_order_relaxed);
  if (!tier)
    chosen = tier = choose_tier();
  return tier;
}

const char *gradstep_isa(void) { return tier_in_use()->name; }

const struct kernels *gradstep_kernels(gradstep_type type) {
  return type == GRADSTEP_F64 ? tier_in_use()->f64 : tier_in_use()->f32;
}
