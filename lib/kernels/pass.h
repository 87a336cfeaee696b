/* A pass: one trip through a stretch of one tensor, as the kernels are told. */
#pragma once

#include "base/base.h"

/* What a pass does beyond plain weights and gradients of the compute type. */
enum feature : unsigned {
  BF16_WEIGHTS = 1 << 0,
  F16_WEIGHTS = 1 << 1,
  BF16_GRADIENT = 1 << 2,
  F16_GRADIENT = 1 << 3,
  NO_MASTER = 1 << 4,    /* 16-bit weights are rounded stochastically */
  NARROW_STATE = 1 << 5, /* 16 bits or fewer */
  BYTE_STATE = 1 << 6,
  FACTORS = 1 << 7, /* `scale` or `keep` is not 1 */
  CLAMP = 1 << 8,   /* and the second factor of the scale */
  L2_DECAY = 1 << 9,
  AVERAGE = 1 << 10,
  ZERO_GRADIENT = 1 << 11,
  EVENS = 1 << 12, /* within a loop: a vector takes every other element */
  ODDS = 1 << 13,
  STAGGERED = 1 << 14,   /* within a loop: it does the last division itself */
  FIRST_ARRAY = 1 << 15, /* one bit for each array of state in use */

  NARROW_WEIGHTS = BF16_WEIGHTS | F16_WEIGHTS,
  NARROW_GRADIENT = BF16_GRADIENT | F16_GRADIENT,
  FORMATS = NARROW_WEIGHTS | NARROW_GRADIENT | NO_MASTER | NARROW_STATE,
  STAGES = CLAMP | L2_DECAY | AVERAGE | ZERO_GRADIENT,
  ARRAYS = (FIRST_ARRAY << GRADSTEP_MAX_ARRAYS) - FIRST_ARRAY
};

#define FOR_EACH_ARRAY(a, features)                                            \
  UNROLL                                                                       \
  for (int(a) = 0; (a) < GRADSTEP_MAX_ARRAYS; (a)++)                           \
    if ((features) & FIRST_ARRAY << (a))

/* The arrays that the library keeps for a tensor. Each array of state is a
 * part from 0, and when it is in bytes has its blocks' bases in another. */
enum part {
  MASTER_PART = GRADSTEP_MAX_ARRAYS,
  AVERAGE_PART,
  FIRST_BASES_PART,
  PART_COUNT = FIRST_BASES_PART + GRADSTEP_MAX_ARRAYS
};

struct storage {
  void *weights;
  void *parts[PART_COUNT];
  unsigned features;   /* the weights' and state's formats, ARRAYS, AVERAGE */
  unsigned magnitudes; /* a bit for each GRADSTEP_MAGNITUDE array, from bit 0 */
  size_t first;        /* where a shard begins in its tensor */
};

/* The stages around the rule, in the order that they run. */
struct stages {
  unsigned features;
  double scale, second_scale; /* two, for a product beyond the type's range */
  double clamp;
  double l2, keep; /* g += l2 w; w *= keep */
  double average;
};

static inline struct stages decay_stages(double lr, double weight_decay,
                                         bool decoupled, bool maximize) {
  const unsigned decay = !weight_decay ? 0 : decoupled ? FACTORS : L2_DECAY;
  return (struct stages){.features = decay | (maximize ? FACTORS : 0),
                         .scale = maximize ? -1 : 1,
                         .l2 = weight_decay,
                         .keep = decoupled ? 1 - lr * weight_decay : 1};
}

constexpr size_t COEFFICIENT_BYTES = 128;

/* How many elements ahead to prefetch. On Zen 5, 2 KiB or less of a wide array
 * can be slower than leaving it to the CPU. */
constexpr size_t AHEAD = 1024;

/* How many bytes past each weight and gradient to prefetch; 0 for neither. */
struct lead {
  ptrdiff_t weights, gradient;
};

struct stretch {
  const struct storage *storage;
  void *gradient;
  size_t begin, end;  /* elements; with `rows`, places in that list */
  const size_t *rows; /* ascending; the gradient holds just these */
  size_t width;
  uint64_t key;      /* of the random draws: the seed and the tensor's name */
  struct lead lead;  /* to the next tensor, where that is worth following */
  size_t model_size; /* elements in the whole step; 0 with `rows` */
};

/* One begun pass serves any stretches of one type with its config and step. */
struct gradstep_pass {
  struct stretch stretch;
  unsigned features;

  const gradstep_config *config;
  uint64_t step;
  struct stages stages;
  bool prepared;
  alignas(double) char coefficients[COEFFICIENT_BYTES];

  size_t rejected;        /* added to */
  gradstep_status status; /* set if a user's own algorithm fails */
};

/* The stages, and then each stretch and its features, are still to be set. */
static inline void begin_pass(struct gradstep_pass *pass,
                              const gradstep_config *config, uint64_t step) {
  pass->config = config;
  pass->step = step;
  pass->prepared = false;
  pass->rejected = 0;
  pass->status = GRADSTEP_OK;
}

static inline unsigned weight_format(gradstep_type type) {
  return type == GRADSTEP_BF16  ? BF16_WEIGHTS
         : type == GRADSTEP_F16 ? F16_WEIGHTS
                                : 0;
}

static inline unsigned gradient_format(gradstep_type type) {
  return type == GRADSTEP_BF16  ? BF16_GRADIENT
         : type == GRADSTEP_F16 ? F16_GRADIENT
                                : 0;
}
