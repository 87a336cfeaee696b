/* Moving values between formats, outside a step. */
#pragma once

#include "kernels/walk.h"

INLINE void convert_lanes(char *to, unsigned to_format, const char *from,
                          unsigned from_format, size_t i, size_t n, bool add) {
  const vec x = load_values(from, from_format, i, n);
#if REAL_BITS == 32
  if (to_format & BF16_GRADIENT) {
    const bits b = (bits)x, nearest_even = b + 0x7fff + (b >> 16 & 1);
    const bits nan = (bits)((ints)vec_abs(x) > 0x7f800000);
    store_tops(to, i, n, (nan & (b | 0x00400000)) | (~nan & nearest_even));
    return;
  }
  if (to_format & F16_GRADIENT) {
    store_f16(to, i, n, x);
    return;
  }
#endif
  (void)to_format;
  store_real(to, i, n, add ? load_real(to, i, n) + x : x);
}

static void convert(void *to, gradstep_type to_type, const void *from,
                    gradstep_type from_type, size_t count, bool add) {
  const unsigned to_format = gradient_format(to_type);
  const unsigned from_format = gradient_format(from_type);
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    convert_lanes(to, to_format, from, from_format, i, LANES, add);
  if (i < count)
    convert_lanes(to, to_format, from, from_format, i, count - i, add);
}

/* Reads or writes a part, block by block. */
INLINE void access_part(const struct storage *storage, int part, size_t begin,
                        size_t count, char *values, bool write) {
  const unsigned features = possible(storage->features);
  const bool is_state = part < GRADSTEP_MAX_ARRAYS;
  const unsigned format = is_state ? features : 0;
  const vec largest = splat(part == MASTER_PART ? largest_weight(features)
                                                : largest_state(format));
  uint16_t unpacked[GRADSTEP_BLOCK];

  for (const size_t end = begin + count; begin < end; begin += GRADSTEP_BLOCK) {
    struct run run;
    aim(&run, storage, features, nullptr, begin,
        MIN(GRADSTEP_BLOCK, end - begin));
    char *array = is_state ? run.state[part] : run.average;
    if (format & BYTE_STATE) {
      transcode(storage, part, begin, run.count, unpacked, false);
      array = (char *)unpacked;
    }
    for (size_t i = 0; i < run.count; i += LANES) {
      const size_t n = run.count - i;
      if (!write) {
        store_real(values, i, n,
                   part == MASTER_PART ? load_weights(&run, features, i, n)
                                       : load_state(array, format, i, n));
        continue;
      }
      /* A state that starts from a weight which isn't finite starts from 0. */
      vec x = load_real(values, i, n);
      x = vec_select((bits)(vec_abs(x) <= REAL_MAX),
                     vec_max(vec_min(x, largest), -largest), splat(0));
      if (part == MASTER_PART)
        store_weights(&run, features, i, n, x, HALFWAY);
      else
        store_state(array, format, i, n, x, HALFWAY);
    }
    if (write && format & BYTE_STATE)
      transcode(storage, part, begin, run.count, unpacked, true);
    values += run.count * sizeof(real);
  }
}

static void read_part(const struct storage *storage, int part, size_t begin,
                      size_t count, void *values) {
  access_part(storage, part, begin, count, values, false);
}

static void write_part(const struct storage *storage, int part, size_t begin,
                       size_t count, const void *values) {
  access_part(storage, part, begin, count, (char *)values, true);
}
