/* Partial loads and stores for tiers that have no good masked ones. They are
 * assembled in registers, 8 bytes at a time: a detour through the stack would
 * stall on store forwarding. */
#pragma once

#include "simd/types.h"

typedef uint64_t quads __attribute__((vector_size(VEC_BYTES)));

INLINE uint64_t load_quad(const char *from, size_t size) {
  uint64_t quad = 0;
  if (size >= 8) {
    memcpy(&quad, from, 8);
    return quad;
  }
  uint32_t four = 0;
  uint16_t two = 0;
  if (size & 4)
    memcpy(&four, from, 4);
  if (size & 2)
    memcpy(&two, from + (size & 4), 2);
  return four | (uint64_t)two << 8 * (size & 4);
}

INLINE void store_quad(char *to, uint64_t quad, size_t size) {
  if (size >= 8) {
    memcpy(to, &quad, 8);
    return;
  }
  const uint16_t two = (uint16_t)(quad >> 8 * (size & 4));
  if (size & 4)
    memcpy(to, &quad, 4);
  if (size & 2)
    memcpy(to + (size & 4), &two, 2);
}

INLINE bits load_first(const void *from, size_t size) {
  quads x = {};
  UNROLL
  for (size_t at = 0; at < VEC_BYTES; at += 8) {
    x[at / 8] = load_quad((const char *)from + at, size - at);
    if (size <= at + 8)
      break;
  }
  return (bits)x;
}

INLINE void store_first(void *to, bits x, size_t size) {
  UNROLL
  for (size_t at = 0; at < VEC_BYTES; at += 8) {
    store_quad((char *)to + at, ((quads)x)[at / 8], size - at);
    if (size <= at + 8)
      break;
  }
}
