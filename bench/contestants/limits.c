/* What the machine allows. The floor makes a step's loads and stores and
 * leaves every value as it was; the divider makes its roots and divisions. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>

#define INLINE [[gnu::always_inline]] static inline
#define UNROLL _Pragma("GCC unroll 32")

/* The widest register, at any address. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
typedef long vector
    __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

constexpr int LINE = 64;
constexpr int ROWS_AHEAD = 8;

/* How many bytes ahead to prefetch. Which is fastest depends on the machine and
 * the size. */
enum way { PLAIN = 0, NEAR = 256, FAR = 4096 };

struct limit {
  struct workload *work;
  enum way way;
  piece_function *sweep;
};

/* ---- The floor ---------------------------------------------------------- */

enum access { READ, REWRITE, CLEAR };

/* The accesses are volatile, so the compiler keeps them and adds nothing. */
INLINE void touch(char *array, size_t width, size_t index, size_t count,
                  enum access access, enum way way) {
  char *start = array + index * width;
  UNROLL
  for (size_t at = 0; at < count * width; at += sizeof(vector)) {
    volatile vector *place = (volatile vector *)(start + at);
    if (way != PLAIN && at % LINE == 0)
      __builtin_prefetch(start + at + way);
    vector value = *place;
    if (access != READ)
      *place = access == CLEAR ? (vector){} : value;
  }
}

struct layout {
  size_t weight, extra, state; /* widths */
  int states;
  enum access gradient;
};

/* Takes a cache line of the narrowest array at a time, and ignores a tail. */
INLINE void sweep(const struct workload *work, size_t first, size_t count,
                  struct layout layout, enum way way) {
  char *arrays[ARRAY_ROLES];
  UNROLL
  for (int role = 0; role < ARRAY_ROLES; role++)
    arrays[role] = work->arrays[role].data;
  size_t block =
      LINE / (layout.state < layout.weight ? layout.state : layout.weight);
  for (size_t i = first; i + block <= first + count; i += block) {
    touch(arrays[GRADIENT], layout.weight, i, block, layout.gradient, way);
    touch(arrays[WEIGHTS], layout.weight, i, block, REWRITE, way);
    touch(arrays[EXTRA], layout.extra, i, block, REWRITE, way);
    UNROLL
    for (int k = 0; k < layout.states; k++)
      touch(arrays[STATE + k], layout.state, i, block, REWRITE, way);
  }
}

/* Each layout gets loops of its own, in which its widths are constants. */
#define LAYOUTS(X)                                                             \
  X(4, 0, 4, 0, READ)                                                          \
  X(4, 0, 4, 1, READ)                                                          \
  X(4, 0, 4, 2, READ)                                                          \
  X(8, 0, 8, 0, READ)                                                          \
  X(8, 0, 8, 1, READ)                                                          \
  X(8, 0, 8, 2, READ)                                                          \
  X(4, 4, 4, 2, CLEAR)                                                         \
  X(2, 2, 4, 2, READ)                                                          \
  X(2, 0, 2, 2, READ)                                                          \
  X(2, 0, 1, 2, READ)

#define DEFINE_SWEEP(weight, extra, state, states, gradient)                   \
  static void sweep_##weight##extra##state##states(                            \
      const void *self, size_t first, size_t count) {                          \
    const struct limit *limit = self;                                          \
    const struct layout layout = {weight, extra, state, states, gradient};     \
    if (limit->way == NEAR)                                                    \
      sweep(limit->work, first, count, layout, NEAR);                          \
    else if (limit->way == FAR)                                                \
      sweep(limit->work, first, count, layout, FAR);                           \
    else                                                                       \
      sweep(limit->work, first, count, layout, PLAIN);                         \
  }
LAYOUTS(DEFINE_SWEEP)

#define LIST_SWEEP(weight, extra, state, states, gradient)                     \
  {{weight, extra, state, states, gradient},                                   \
   sweep_##weight##extra##state##states},

static piece_function *sweep_for(const struct workload *work) {
  static const struct {
    struct layout layout;
    piece_function *sweep;
  } sweeps[] = {LAYOUTS(LIST_SWEEP)};
  const struct array *arrays = work->arrays;
  for (size_t i = 0; i < COUNT_OF(sweeps); i++) {
    struct layout layout = sweeps[i].layout;
    if (layout.weight == arrays[WEIGHTS].width &&
        layout.extra == arrays[EXTRA].width &&
        (size_t)layout.states == rules[work->job.rule].states &&
        (!layout.states || layout.state == arrays[STATE].width) &&
        (layout.gradient == CLEAR) == has(work, ZERO))
      return sweeps[i].sweep;
  }
  fail("the floor has no loop for this layout");
}

/* The norm's pass. One stream can't keep memory busy, so it reads four. */
static void read_gradient(const void *self, size_t first, size_t count) {
  const struct limit *limit = self;
  char *start = element(limit->work, GRADIENT, first);
  size_t quarter = count * limit->work->arrays[GRADIENT].width / 4;
  for (size_t at = 0; at + LINE <= quarter; at += LINE) {
    UNROLL
    for (size_t k = 0; k < 4; k++)
      touch(start, 1, k * quarter + at, LINE, READ, PLAIN);
  }
}

/* The sparse job is f32 Adagrad. */
static void touch_rows(const struct limit *limit) {
  const struct workload *work = limit->work;
  const int roles[] = {WEIGHTS, STATE};
  for (size_t i = 0; i < SPARSE_ROWS; i++) {
    size_t row = work->rows[i] * SPARSE_WIDTH;
    size_t later = work->rows[(i + ROWS_AHEAD) % SPARSE_ROWS] * SPARSE_WIDTH;
    touch(work->arrays[GRADIENT].data, sizeof(float), i * SPARSE_WIDTH,
          SPARSE_WIDTH, READ, PLAIN);
    for (size_t k = 0; k < COUNT_OF(roles); k++) {
      if (limit->way != PLAIN)
        for (size_t at = 0; at < SPARSE_WIDTH; at += LINE / sizeof(float))
          __builtin_prefetch(element(work, roles[k], later + at));
      touch(work->arrays[roles[k]].data, sizeof(float), row, SPARSE_WIDTH,
            REWRITE, PLAIN);
    }
  }
}

static void *start_limit(struct workload *work, int way,
                         piece_function *piece) {
  struct limit *limit = allocate(sizeof *limit);
  *limit = (struct limit){work, (enum way)way, piece};
  return limit;
}

static void *start_floor(struct workload *work, int way) {
  workload_clear_state(work);
  return start_limit(work, way, sweep_for(work));
}

static void run_floor(void *self, size_t steps) {
  const struct limit *limit = self;
  while (steps--) {
    if (has(limit->work, CLIP))
      workload_share(limit->work, read_gradient, limit);
    if (has(limit->work, SPARSE))
      touch_rows(limit);
    else
      workload_share(limit->work, limit->sweep, limit);
  }
}

/* ---- The divider -------------------------------------------------------- */

/* Works on the same few lines of the nearest cache, over and over. */
#define DEFINE_DIVIDE(real, root)                                              \
  static void divide_##real(const void *, size_t, size_t count) {              \
    constexpr int BATCH = 64;                                                  \
    alignas(LINE) real in[BATCH], out[BATCH];                                  \
    for (size_t i = 0; i < BATCH; i++)                                         \
      in[i] = (real)0.3;                                                       \
    for (size_t done = 0; done < count; done += BATCH) {                       \
      __asm__ volatile("" : : "r"(in) : "memory");                             \
      for (size_t i = 0; i < BATCH; i++)                                       \
        out[i] = (real)0.7 / root(in[i]);                                      \
      __asm__ volatile("" : : "r"(out) : "memory");                            \
    }                                                                          \
  }
DEFINE_DIVIDE(float, sqrtf)
DEFINE_DIVIDE(double, sqrt)

static void *start_divider(struct workload *work, int way) {
  if (!rules[work->job.rule].divides || has(work, SPARSE))
    return nullptr;
  return start_limit(
      work, way, work->job.type == GRADSTEP_F64 ? divide_double : divide_float);
}

static void run_divider(void *self, size_t steps) {
  const struct limit *limit = self;
  while (steps--)
    workload_share(limit->work, limit->sweep, limit);
}

const struct contestant limit_contestants[] = {
    {"floor", "plain", start_floor, run_floor, nullptr, free, PLAIN, false},
    {"floor", "near", start_floor, run_floor, nullptr, free, NEAR, false},
    {"floor", "far", start_floor, run_floor, nullptr, free, FAR, false},
    {"divider", "", start_divider, run_divider, nullptr, free, PLAIN, false},
    {}};
