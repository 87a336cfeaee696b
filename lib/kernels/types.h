/* Element types, and the checks on a caller's array of one. */
#pragma once

#include "base/error.h"

static inline size_t type_size(gradstep_type type) {
  static const unsigned char sizes[] = {[GRADSTEP_F32] = 4,
                                        [GRADSTEP_F64] = 8,
                                        [GRADSTEP_BF16] = 2,
                                        [GRADSTEP_F16] = 2};
  return (size_t)type < COUNT(sizes) ? sizes[type] : 0;
}

static inline const char *type_name(gradstep_type type) {
  static const char *const names[] = {[GRADSTEP_F32] = "f32",
                                      [GRADSTEP_F64] = "f64",
                                      [GRADSTEP_BF16] = "bf16",
                                      [GRADSTEP_F16] = "f16"};
  return type_size(type) ? names[type] : "an unknown type";
}

/* The type that arithmetic on this one is done in. */
static inline gradstep_type compute_type(gradstep_type type) {
  return type == GRADSTEP_F64 ? GRADSTEP_F64 : GRADSTEP_F32;
}

static inline bool overlap(const void *a, size_t a_size, const void *b,
                           size_t b_size) {
  return a_size && b_size && (uintptr_t)a < (uintptr_t)b + b_size &&
         (uintptr_t)b < (uintptr_t)a + a_size;
}

static inline gradstep_status check_count(struct sentence *why, size_t count) {
  return count <= MAX_COUNT ? GRADSTEP_OK
                            : REFUSE(why,
                                     "a count of %zu is too large: its size in "
                                     "bytes would overflow (the most is %zu)",
                                     count, MAX_COUNT);
}

static inline gradstep_status check_array(struct sentence *why,
                                          const char *what, const void *array,
                                          gradstep_type type, size_t count) {
  const size_t size = type_size(type);
  if (!size)
    return REFUSE(why, "the type of %s, %d, is not a gradstep_type", what,
                  (int)type);
  TRY(check_count(why, count));
  if (count && !array)
    return REFUSE(why, "the pointer to %s is NULL", what);
  if ((uintptr_t)array & (size - 1))
    return REFUSE(why, "the pointer to %s is not aligned for %s", what,
                  type_name(type));
  if (count * size > UINTPTR_MAX - (uintptr_t)array)
    return REFUSE(why, "the count of %s, %zu, runs past the end of memory",
                  what, count);
  return GRADSTEP_OK;
}
