#include "mean.h"

#include "base/base.h"
#include "layout.h"

/* Elements summed over all ranks at a time, so that sums stay in cache. */
constexpr size_t TILE = 1024;

typedef union {
  float f32[TILE];
  double f64[TILE];
} tile;

/* Explicit vectors, because `out` may be `a` or `b`: compilers take that for
 * an overlap, and leave a plain loop scalar. */
typedef float floats __attribute__((vector_size(16), aligned(4), may_alias));
typedef double doubles __attribute__((vector_size(16), aligned(8), may_alias));

/* Dividing by a power of two is multiplying, which is several times quicker. */
#define ADD_AND_DIVIDE(type, real, begin, end)                                 \
  for (size_t i = (begin); i < (end); i++) {                                   \
    type sum = ((const type *)a)[i] + ((const type *)b)[i];                    \
    ((type *)out)[i] = divisor & (divisor - 1) ? sum / (real)divisor           \
                                               : sum * (1 / (real)divisor);    \
  }

static void add_and_divide(gradstep_type type, void *out, const void *a,
                           const void *b, int divisor, size_t count) {
  if (type == GRADSTEP_F64) {
    ADD_AND_DIVIDE(doubles, double, 0, count / 2);
    ADD_AND_DIVIDE(double, double, count / 2 * 2, count);
  } else {
    ADD_AND_DIVIDE(floats, float, 0, count / 4);
    ADD_AND_DIVIDE(float, float, count / 4 * 4, count);
  }
}

/* One rank's elements where they lie, or widened into `spare`. */
static const void *addend(const addends *from, int rank, run part,
                          tile *spare) {
  size_t size = gradstep_type_size(from->type);
  const char *values = rank == from->rank
                           ? from->own
                           : from->received + (size_t)rank * from->stride;
  values += part.first * size;
  if (size >= sizeof(float))
    return values;
  gradstep_status cannot_fail =
      gradstep_convert(spare, GRADSTEP_F32, values, from->type, part.count);
  (void)cannot_fail;
  return spare;
}

void gradstep_mpi_mean(void *mean, const addends *from) {
  size_t size = from->type == GRADSTEP_F64 ? sizeof(double) : sizeof(float);
  tile partial, widened;
  for (size_t first = 0; first < from->count; first += TILE) {
    run part = {first, MIN(TILE, from->count - first)};
    const void *sum = addend(from, 0, part, &partial);
    for (int rank = 1; rank < from->ranks; rank++) {
      bool last = rank == from->ranks - 1;
      void *out = last ? (char *)mean + first * size : (char *)&partial;
      add_and_divide(from->type, out, sum, addend(from, rank, part, &widened),
                     last ? from->ranks : 1, part.count);
      sum = out;
    }
  }
}
