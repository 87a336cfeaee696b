/* Hashes for names, checksums and random draws. Checkpoints and the bits of
 * stochastic runs depend on both, so neither can change. */
#pragma once

#include "base/base.h"

/* XXH64. */
uint64_t gradstep_hash(const void *bytes, size_t size, uint64_t seed);

/* One step of SplitMix64: a bijection whose outputs look independent. */
static inline uint64_t scramble(uint64_t x) {
  x += 0x9e3779b97f4a7c15U;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}
