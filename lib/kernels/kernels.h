/* The kernels for one compute type on this CPU. Call them after fp_enter. */
#pragma once

#include "kernels/pass.h"

/* A sum of squares in three ranges (after Blue, 1978), each in the unit that
 * keeps it from overflow and underflow: x / NORM_UNIT, x and x * NORM_UNIT. */
enum { HUGE_SQUARES, PLAIN_SQUARES, TINY_SQUARES, SQUARES_COUNT };
constexpr double NORM_UNIT = 0x1p600;
struct squares {
  double sums[SQUARES_COUNT];
};

struct kernels {
  /* A pass of a built-in rule, by its place in RULES. */
  void (*step)(struct gradstep_pass *pass, size_t rule);
  /* A pass of any algorithm, through its vtable, a tile at a time. */
  void (*step_tiled)(struct gradstep_pass *pass);

  /* It prefetches `lead` bytes on, or straight ahead if that is 0. */
  struct squares (*squares)(const void *values, gradstep_type type,
                            size_t count, ptrdiff_t lead);
  /* One side is of the compute type. `add` sums into such a `to`. */
  void (*convert)(void *to, gradstep_type to_type, const void *from,
                  gradstep_type from_type, size_t count, bool add);

  /* An array of state, the master or the average, in the compute type.
   * `begin` is at the start of a block. Writes round to nearest. */
  void (*read)(const struct storage *storage, int part, size_t begin,
               size_t count, void *values);
  void (*write)(const struct storage *storage, int part, size_t begin,
                size_t count, const void *values);
};

const struct kernels *gradstep_kernels(gradstep_type type);
