/* What the harness and its contestants share: a case, its data, and the
 * interface behind which every contestant stands. */
#ifndef BENCH_H
#define BENCH_H

#include <gradstep.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Every contestant trains with these. */
constexpr double LR = 1e-2;
constexpr double MOMENTUM = 0.9;
constexpr double ALPHA = 0.99;
constexpr double RHO = 0.9;
constexpr double BETA1 = 0.9;
constexpr double BETA2 = 0.999;
constexpr double WEIGHT_DECAY = 1e-2; /* AdamW's */
constexpr double MAX_NORM = 1.0;
constexpr double AVERAGE_DECAY = 0.999;

/* ---- Cases -------------------------------------------------------------- */

enum rule {
  SGD,
  HEAVY_BALL,
  NESTEROV,
  ADAGRAD,
  RMSPROP,
  ADADELTA,
  ADAM,
  ADAMW
};

struct rule_facts {
  const char *name;
  size_t states;
  bool divides; /* one root and one division for each weight */
};
extern const struct rule_facts rules[];

/* What sets a job apart from a plain step on tidy arrays. */
enum feature {
  CLIP = 1 << 0,
  AVERAGE = 1 << 1,
  ZERO = 1 << 2,
  STOCHASTIC = 1 << 3, /* without it, bf16 weights have masters */
  STATE_16 = 1 << 4,
  STATE_8 = 1 << 5,
  OTHER_OPTIONS = 1 << 6, /* amsgrad, decay, maximize, scaling, value clip */
  SPARSE = 1 << 7,
  MISALIGNED = 1 << 8,
  PAGE_ALIGNED = 1 << 9,
  MOSTLY_ZERO = 1 << 10,
  SCATTERED = 1 << 11 /* tensors are added out of their order in memory */
};

struct shape {
  const char *name;
  size_t tensors;
  size_t (*count_at)(size_t index); /* NULL: each tensor has `count` */
  size_t count;
};

struct job {
  enum rule rule;
  gradstep_type type;
  const struct shape *shape;
  unsigned features;
};

struct bench_case {
  const char *section;
  const char *detail; /* in the name, after the rule, the type and the shape */
  const char *field;  /* the contestants' names, with spaces between */
  struct job job;
  struct job twin; /* what the contestant "twin" runs in place of `job` */
};

/* Calls `visit` on every case. */
void each_case(void (*visit)(const struct bench_case *));

/* ---- Data --------------------------------------------------------------- */

constexpr int SPARSE_ROWS = 4096;
constexpr int SPARSE_WIDTH = 64;

enum array_role {
  WEIGHTS,
  GRADIENT,
  EXTRA, /* the average, or the low halves of bf16 masters */
  STATE, /* the first of up to three */
  ARRAY_ROLES = STATE + 3
};

struct array {
  char *data;
  size_t width; /* bytes in an element; 0 if the job has no such array */
  void *allocation;
};

struct extent {
  size_t first, count;
};

/* A job's arrays. Contestants all work on these, but for what they insist on
 * owning. Each tensor is the same extent of every array. */
struct workload {
  struct job job;
  size_t threads;
  double eps;
  struct array arrays[ARRAY_ROLES];
  struct extent *tensors;
  size_t tensor_count;
  size_t length;  /* of each array, with the gaps between tensors */
  size_t updated; /* weights that a step updates */
  size_t rows[SPARSE_ROWS];
  uint64_t row_seed;
  void *gradient_tile;
};

static inline bool has(const struct workload *work, unsigned features) {
  return (work->job.features & features) != 0;
}

static inline bool has_masters(const struct workload *work) {
  return work->job.type == GRADSTEP_BF16 && !has(work, STOCHASTIC);
}

static inline void *element(const struct workload *work, int role,
                            size_t index) {
  return work->arrays[role].data + index * work->arrays[role].width;
}

struct workload *workload_create(struct job job, size_t threads);
void workload_destroy(struct workload *work);

/* Puts back the first weights and gradients. */
void workload_rewind(struct workload *work);

/* For contestants that keep their state in the workload's arrays. Until then
 * those take no memory. */
void workload_clear_state(struct workload *work);

/* Whether each step uses its gradient up, so that workload_backward must stand
 * in for a backward pass before the next. */
bool workload_needs_backward(const struct workload *work);
void workload_backward(struct workload *work);

/* Zeroes 99 gradients in 100, so that their moments fade to nothing. */
void workload_thin(struct workload *work);

/* The bytes that a step must load and store for each weight. */
size_t workload_traffic(const struct workload *work);

double workload_value(const struct workload *work, int role, size_t index);

/* Under this many weights, threads only slow an OpenMP loop down. */
constexpr int WORTH_SHARING = 8192;

/* Calls `piece` on every tensor, shared evenly among the workload's threads. */
typedef void piece_function(const void *context, size_t first, size_t count);
void workload_share(const struct workload *work, piece_function *piece,
                    const void *context);

/* ---- Contestants -------------------------------------------------------- */

/* Lists of these end with one that has no name. */
struct contestant {
  const char *name;
  const char *way; /* one name can have several, and the fastest counts */
  /* Returns what the others take as `self`, or NULL to sit this job out. */
  void *(*start)(struct workload *work, int variant);
  void (*run)(void *self, size_t steps);
  /* Optional: copies its own weights and average into the workload's. */
  void (*publish)(void *self);
  void (*stop)(void *self);
  int variant;
  bool trains; /* so its result must agree with the others' */
};

extern const struct contestant our_contestants[], wrapper_contestants[],
    loop_contestants[], limit_contestants[], chore_contestants[];

/* What a module in peers/ exports. */
extern const struct contestant peer_contestants[];

/* An optimizer with the job's settings, threads and tensors. */
gradstep_optimizer *optimizer_for(struct workload *work,
                                  const gradstep_algorithm *algorithm);

/* These end the program when they fail. */
[[noreturn, gnu::format(printf, 1, 2)]]
void fail(const char *format, ...);
void must(gradstep_status status, const gradstep_optimizer *opt);
void *allocate(size_t bytes);

#ifdef __cplusplus
}
#endif
#endif
