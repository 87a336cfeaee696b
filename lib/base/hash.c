/* XXH64, by Yann Collet's specification. It is written out here because the
 * library depends on nothing but libc. */
#include "base/hash.h"

#include <string.h>

static const uint64_t P1 = 0x9e3779b185ebca87U, P2 = 0xc2b2ae3d27d4eb4fU,
                      P3 = 0x165667b19e3779f9U, P4 = 0x85ebca77c2b2ae63U,
                      P5 = 0x27d4eb2f165667c5U;

static uint64_t rotate(uint64_t x, int by) { return x << by | x >> (64 - by); }

static uint64_t absorb(uint64_t lane, uint64_t word) {
  return rotate(lane + word * P2, 31) * P1;
}

INLINE uint64_t next(const unsigned char **at, size_t size) {
  uint64_t word = 0;
  memcpy(&word, *at, size);
  *at += size;
  return word;
}

uint64_t gradstep_hash(const void *bytes, size_t size, uint64_t seed) {
  const unsigned char *at = bytes, *const end = at + size;
  uint64_t hash = seed + P5;
  if (size >= 32) {
    uint64_t lanes[4] = {seed + P1 + P2, seed + P2, seed, seed - P1};
    while (end - at >= 32) {
      UNROLL
      for (int i = 0; i < 4; i++)
        lanes[i] = absorb(lanes[i], next(&at, 8));
    }
    hash = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) +
           rotate(lanes[3], 18);
    UNROLL
    for (int i = 0; i < 4; i++)
      hash = (hash ^ absorb(0, lanes[i])) * P1 + P4;
  }
  hash += size;
  while (end - at >= 8)
    hash = rotate(hash ^ absorb(0, next(&at, 8)), 27) * P1 + P4;
  if (end - at >= 4)
    hash = rotate(hash ^ next(&at, 4) * P1, 23) * P2 + P3;
  while (at < end)
    hash = rotate(hash ^ next(&at, 1) * P5, 11) * P1;
  hash = (hash ^ hash >> 33) * P2;
  hash = (hash ^ hash >> 29) * P3;
  return hash ^ hash >> 32;
}
