/* State in bytes. A value's level is its exponent and the first two bits of
 * its fraction. A byte holds the level less the block's base, which is set so
 * that the block's largest value has the top code. Code 0 is zero. That spans
 * 64 binades for a magnitude, and 32 for a value with a sign.
 *
 * Levels don't depend on the base, so packing a block again rounds nothing
 * twice. Blocks are unpacked to bf16, where the 16-bit sweep works on them.
 * These loops are written for the compiler to vectorise, in 16-bit lanes. */
#pragma once

#include "kernels/pass.h"

enum { LEVEL_SHIFT = 5 };

INLINE void unpack_block(uint16_t *restrict values,
                         const uint8_t *restrict codes, uint16_t base,
                         bool magnitude) {
  for (int i = 0; i < GRADSTEP_BLOCK; i++) {
    const uint16_t code = magnitude ? codes[i] : codes[i] & 0x7f;
    const uint16_t sign = (uint16_t)((codes[i] ^ code) << 8);
    const uint16_t level = code ? (uint16_t)(code + base) : 0;
    values[i] = (uint16_t)(level << LEVEL_SHIFT | sign);
  }
}

/* Returns the base. */
INLINE uint16_t pack_block(uint8_t *restrict codes,
                           const uint16_t *restrict values, bool magnitude) {
  int16_t largest = 0;
  for (int i = 0; i < GRADSTEP_BLOCK; i++) {
    const int16_t size = (int16_t)(values[i] & 0x7fff);
    largest = (int16_t)MAX(largest, size);
  }
  const int16_t base =
      (int16_t)MAX((largest >> LEVEL_SHIFT) - (magnitude ? 255 : 127), 0);
  for (int i = 0; i < GRADSTEP_BLOCK; i++) {
    const int16_t level = (int16_t)((values[i] & 0x7fff) >> LEVEL_SHIFT);
    /* A magnitude is a divisor: too small for the block, it rounds up. */
    const int16_t least = (int16_t)(magnitude ? MIN(level, 1) : 0);
    const int16_t code = (int16_t)(level - base);
    const uint16_t sign = magnitude ? 0 : values[i] >> 15 << 7;
    codes[i] = (uint8_t)(MAX(code, least) | sign);
  }
  return (uint16_t)base;
}

/* Unpacks or packs every block that holds one of `count` elements from
 * `begin`. `values` starts at the first such block. */
static void transcode(const struct storage *storage, int array, size_t begin,
                      size_t count, uint16_t *values, bool pack) {
  const bool magnitude = storage->magnitudes >> array & 1;
  uint16_t *bases = storage->parts[FIRST_BASES_PART + array];
  for (size_t block = begin / GRADSTEP_BLOCK;
       block * GRADSTEP_BLOCK < begin + count; block++) {
    uint8_t *codes = (uint8_t *)storage->parts[array] + block * GRADSTEP_BLOCK;
    if (!pack)
      prefetch_array((char *)codes, 1, AHEAD, GRADSTEP_BLOCK);
    if (pack)
      bases[block] = magnitude ? pack_block(codes, values, true)
                               : pack_block(codes, values, false);
    else if (magnitude)
      unpack_block(values, codes, bases[block], true);
    else
      unpack_block(values, codes, bases[block], false);
    values += GRADSTEP_BLOCK;
  }
}
