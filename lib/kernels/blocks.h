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

constexpr int LEVEL_SHIFT = 5;

/* Through MAX and MIN, gcc would compare and blend. */
INLINE int16_t larger(int16_t a, int16_t b) { return (int16_t)MAX(a, b); }
INLINE int16_t smaller(int16_t a, int16_t b) { return (int16_t)MIN(a, b); }

INLINE int16_t size_of(uint16_t value) { return (int16_t)(value & 0x7fff); }

INLINE void unpack_block(uint16_t *restrict values,
                         const uint8_t *restrict codes, uint16_t base,
                         bool magnitude) {
  const uint16_t lift = (uint16_t)(base << LEVEL_SHIFT);
  for (int i = 0; i < GRADSTEP_BLOCK; i++) {
    /* Extending the sign takes it to the top, and the mask drops its trail. */
    const uint16_t x =
        magnitude
            ? (uint16_t)(codes[i] << LEVEL_SHIFT)
            : (uint16_t)((uint16_t)(int8_t)codes[i] << LEVEL_SHIFT) & 0x8fe0;
    values[i] = (magnitude ? x : size_of(x)) ? (uint16_t)(x + lift) : x;
  }
}

INLINE uint16_t base_of(const uint16_t *values, bool magnitude) {
  int16_t largest = 0;
  for (int i = 0; i < GRADSTEP_BLOCK; i++)
    largest = larger(largest, size_of(values[i]));
  return (uint16_t)MAX((largest >> LEVEL_SHIFT) - (magnitude ? 255 : 127), 0);
}

INLINE void pack_block(uint8_t *restrict codes, const uint16_t *restrict values,
                       uint16_t base, bool magnitude) {
  for (int i = 0; i < GRADSTEP_BLOCK; i++) {
    const int16_t level = (int16_t)(size_of(values[i]) >> LEVEL_SHIFT);
    /* A magnitude is a divisor: too small for the block, it rounds up. */
    const int16_t least = smaller(level, magnitude);
    const uint16_t sign = magnitude ? 0 : values[i] >> 8 & 0x80;
    codes[i] = (uint8_t)(larger((int16_t)(level - base), least) | sign);
  }
}

/* Unpacks or packs every block that holds one of `count` elements from
 * `begin`. `values` starts at the first such block. */
static void transcode(const struct storage *storage, int array, size_t begin,
                      size_t count, uint16_t *values, bool pack) {
  const bool magnitude = storage->magnitudes >> array & 1;
  const size_t first = begin / GRADSTEP_BLOCK;
  const size_t blocks = divide_up(begin + count, GRADSTEP_BLOCK) - first;
  uint16_t *bases =
      (uint16_t *)storage->parts[FIRST_BASES_PART + array] + first;
  uint8_t *codes = (uint8_t *)storage->parts[array] + first * GRADSTEP_BLOCK;

  /* Bases first: each ends in a long reduction, and this way they overlap. */
  for (size_t b = 0; pack && b < blocks; b++)
    bases[b] = base_of(values + b * GRADSTEP_BLOCK, magnitude);
  for (size_t b = 0; b < blocks; b++) {
    if (!pack)
      prefetch_array((char *)codes, 1, AHEAD, GRADSTEP_BLOCK);
    if (pack && magnitude)
      pack_block(codes, values, bases[b], true);
    else if (pack)
      pack_block(codes, values, bases[b], false);
    else if (magnitude)
      unpack_block(values, codes, bases[b], true);
    else
      unpack_block(values, codes, bases[b], false);
    values += GRADSTEP_BLOCK;
    codes += GRADSTEP_BLOCK;
  }
}
