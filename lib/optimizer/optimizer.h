/* The optimizer's insides, and what its files offer one another. */
#pragma once

#include <stdatomic.h>

#include "algorithms/algorithms.h"
#include "base/ranges.h"
#include "kernels/kernels.h"
#include "kernels/types.h"

/* The settings that the optimizer adds to an algorithm's own. */
enum common {
  /* For an algorithm whose own table lacks them. */
  SPARE_WEIGHT_DECAY,
  SPARE_DECOUPLED,
  SPARE_MAXIMIZE,

  LR_SCALE,
  MAX_GRAD_VALUE,
  WEIGHT_EMA,
  STATE_BITS,
  STOCHASTIC_ROUNDING,
  SEED,

  WHOLE_STEP_SETTINGS,
  GRAD_SCALE = WHOLE_STEP_SETTINGS,
  LOSS_SCALE,
  DYNAMIC_LOSS_SCALE,
  LOSS_SCALE_GROWTH,
  LOSS_SCALE_BACKOFF,
  LOSS_SCALE_INTERVAL,
  MAX_GRAD_NORM,
  CLIP_EPS,
  SKIP_NONFINITE,
  ZERO_GRAD,
  COMMON_COUNT
};

/* A key names any setting: first the algorithm's, then the common ones. */
enum {
  FIRST_COMMON_KEY = GRADSTEP_MAX_SETTINGS,
  KEY_COUNT = FIRST_COMMON_KEY + COMMON_COUNT
};

struct settings {
  gradstep_config config;
  double common[COMMON_COUNT];
  uint64_t own; /* a bit for each key that doesn't follow the root group */
};

struct group {
  struct settings settings;

  /* Derived from the settings. */
  unsigned layout;        /* the features that decide the size of the state */
  gradstep_config scaled; /* lr times lr_scale */
  struct stages stages;

  size_t index, tensor_count;
  struct range named;
  char name[];
};

/* The first is the root: the optimizer's own settings, with an empty name. */
struct groups {
  struct group **list;
  size_t count, capacity;
  struct range *names;
};

typedef gradstep_status start_fn(const gradstep_config *, gradstep_span *);

/* What a checkpoint holds of a tensor. */
struct state {
  struct storage storage;
  struct group *group;
  uint64_t steps;
  /* The algorithm's init or reset, while that is still to be run. It waits
   * for the first step, when the weights and settings are final. */
  start_fn *start;
  bool average_given; /* by name, so that step 1 must not start it anew */
  struct slab *slab;
};

struct sparse {
  const size_t *rows; /* these two are the caller's */
  size_t row_count;
  size_t width;     /* 0 for a dense gradient */
  size_t *distinct; /* the rows in order, once each; in `scratch` */
  void *scratch;
  size_t scratch_size;
};

struct tensor {
  struct state state;
  size_t count, total;
  gradstep_type type, gradient_type;

  /* What this step reads: the gradient, or the sums of its sparse rows. */
  bool active;
  void *values;
  size_t length;
  atomic_size_t rejected;

  /* Norms are summed, and work is shared, in pieces of this length. */
  size_t piece, first_piece;

  void *gradient;
  struct sparse sparse;
  void *parked; /* 16-bit weights, while the average is swapped in */
  size_t index;
  struct range named, weights_range, gradient_range;
  char name[];
};

/* Where one task's share of a step ends and the next begins. */
struct cut {
  size_t tensor, element;
};

struct threads {
  gradstep_parallel_for *run; /* NULL: serial */
  void *context;
  size_t tasks;
  struct cut *cuts; /* tasks + 1 */
  struct pool *pool;
};

struct peers {
  size_t index, count;
  gradstep_summer *sum; /* NULL: alone */
  void *context;
};

struct gradstep_optimizer {
  const gradstep_algorithm *algorithm;
  bool builtin;
  unsigned char keys[KEY_COUNT]; /* of the settings that it has, in order */
  size_t key_count;
  struct groups groups;

  struct tensor **tensors;
  size_t tensor_count, tensor_capacity, sparse_count;
  size_t weight_count; /* in all the tensors */
  struct range *names, *weights, *gradients;
  enum { APART, SHARED, UNKNOWN } gradient_sharing;
  struct slab *open_slab;  /* the next small tensor may share it */
  struct squares *squares; /* one for each piece */
  size_t piece_count, piece_capacity;

  struct threads threads;
  struct peers peers;

  uint64_t finite_streak; /* steps since the loss scale last changed */
  bool swapped, taken;
  double norm;
  struct sentence why;
};

static inline double *root_settings(const gradstep_optimizer *opt) {
  return opt->groups.list[0]->settings.common;
}

static inline double *value_at(struct settings *settings, size_t key) {
  return key < FIRST_COMMON_KEY ? &settings->config.values[key]
                                : &settings->common[key - FIRST_COMMON_KEY];
}

static inline gradstep_status check_optimizer(const gradstep_optimizer *opt) {
  return opt ? GRADSTEP_OK : REFUSE(nullptr, "the optimizer is NULL");
}

/* For calls that use or change the tensors' state. */
static inline gradstep_status check_unswapped(gradstep_optimizer *opt) {
  TRY(check_optimizer(opt));
  return opt->swapped ? REFUSE(&opt->why, "the average is swapped in: call "
                                          "gradstep_swap_average again first")
                      : GRADSTEP_OK;
}

#define OUT_OF_MEMORY(opt, ...)                                                \
  FAIL(&(opt)->why, GRADSTEP_NO_MEMORY, "out of memory for " __VA_ARGS__)

/* optimizer.c */

/* Makes room for `needed` items. Returns the array, or NULL with no change. */
void *gradstep_grow(void *array, size_t *capacity, size_t needed,
                    size_t item_size);

/* settings.c */

void gradstep_list_keys(gradstep_optimizer *opt);
const gradstep_setting *gradstep_setting_of(const gradstep_optimizer *opt,
                                            size_t key);
gradstep_status gradstep_find_key(gradstep_optimizer *opt, const char *setting,
                                  size_t *key);
gradstep_status gradstep_default_settings(const gradstep_algorithm *algorithm,
                                          struct settings *settings);
/* Gives a group these settings, unless they make no sense together. */
gradstep_status gradstep_adopt_settings(gradstep_optimizer *opt,
                                        struct group *group,
                                        const struct settings *settings);

/* groups.c */

gradstep_status gradstep_append_group(gradstep_optimizer *opt,
                                      struct groups *groups, const char *name,
                                      const struct settings *settings);
gradstep_status gradstep_find_group(gradstep_optimizer *opt, const char *name,
                                    struct group **group);
void gradstep_free_groups(struct groups *groups);

/* tensors.c */

gradstep_status gradstep_find_tensor(gradstep_optimizer *opt, const char *name,
                                     struct tensor **tensor);
bool gradstep_gradients_shared(gradstep_optimizer *opt);
void gradstep_free_tensor(gradstep_optimizer *opt, struct tensor *tensor);

/* storage.c */

/* The bytes that `count` elements take in a part; 0 if it is not kept. */
size_t gradstep_part_size(unsigned features, gradstep_type type, int part,
                          size_t count);
/* New state for a tensor, as it would be in that group. */
gradstep_status gradstep_create_state(gradstep_optimizer *opt,
                                      const struct tensor *tensor,
                                      struct group *group, struct state *state);
/* Frees the tensor's state and gives it this. */
void gradstep_replace_state(gradstep_optimizer *opt, struct tensor *tensor,
                            const struct state *state);
void gradstep_clear_state(gradstep_optimizer *opt, struct tensor *tensor);
/* Runs `start`, which must be pending, and begins the average. After fp_enter.
 */
gradstep_status gradstep_start_state(gradstep_optimizer *opt,
                                     struct tensor *tensor);

/* slabs.c */

/* Gives a state, whose features are set, its parts. They are all zero. */
gradstep_status gradstep_allocate_state(gradstep_optimizer *opt,
                                        const struct tensor *tensor,
                                        struct state *state);
void gradstep_free_state(gradstep_optimizer *opt, const struct state *state);

/* sparse.c */

/* Checks, sorts and sums a sparse gradient's rows into the tensor's `values`.
 */
gradstep_status gradstep_coalesce(gradstep_optimizer *opt,
                                  struct tensor *tensor);
/* The place in `distinct` at which a cut at this element of `values` falls. */
size_t gradstep_row_at_cut(const struct tensor *tensor, size_t element);

/* scaling.c */

/* What gradients are multiplied by, in two factors if one can't hold it. */
struct scale {
  double first, second;
};
struct scale gradstep_unscale(const gradstep_optimizer *opt);
/* The same with clipping. It records the norm. */
struct scale gradstep_clip(gradstep_optimizer *opt, struct squares squares);
void gradstep_adjust_loss_scale(gradstep_optimizer *opt, bool finite);

/* threads.c */

/* Fills in threads.cuts, and returns how many tasks the step is worth. */
size_t gradstep_plan_tasks(gradstep_optimizer *opt);
void gradstep_free_threads(struct threads *threads);
