/* gradstep: first-order optimizers for C and C++ training code.
 *
 *   gradstep_create(&opt, gradstep_adamw());
 *   gradstep_set(opt, "lr", 1e-3);
 *   gradstep_add_f32(opt, "fc1.weight", w, dw, count);
 *   for (...) { backward(); gradstep_step(opt); }
 *   gradstep_destroy(opt);
 *
 * These hold for every function, unless its own comment says otherwise.
 *
 * Errors     A function that can fail returns a status, and gradstep_error()
 *            names the cause. A failed call changes nothing. A NULL pointer,
 *            an unknown name or a value out of range is GRADSTEP_INVALID.
 *            The library never prints, exits or aborts.
 * Ownership  Weights and gradients stay yours, and must be valid whenever they
 *            are bound and you call in. Names are copied. Pointers that the
 *            library returns are the library's: don't free them.
 * Threads    One optimizer takes one call at a time. Separate optimizers, and
 *            functions that take none, can be used from any threads at once.
 * Numbers    Results depend neither on the instruction set, the alignment or
 *            the thread count, nor on your floating-point mode, which is left
 *            as it was found. Subnormal floats and doubles count as zero.
 */
#ifndef GRADSTEP_H
#define GRADSTEP_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(GRADSTEP_BUILDING_DLL)
#define GRADSTEP_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define GRADSTEP_API __attribute__((visibility("default")))
#else
#define GRADSTEP_API
#endif

#ifdef __GNUC__
#define GRADSTEP_CHECKED __attribute__((warn_unused_result))
#else
#define GRADSTEP_CHECKED
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Version, statuses and types ---------------------------------------- */

#define GRADSTEP_VERSION_MAJOR 1
#define GRADSTEP_VERSION_MINOR 0
#define GRADSTEP_VERSION_PATCH 0
#define GRADSTEP_VERSION                                                       \
  (GRADSTEP_VERSION_MAJOR * 10000 + GRADSTEP_VERSION_MINOR * 100 +             \
   GRADSTEP_VERSION_PATCH)

/* The GRADSTEP_VERSION of the library that is running. */
GRADSTEP_API int gradstep_version(void);

/* The instruction set in use: "generic", "avx2", "avx512" or "neon". The
 * environment variable GRADSTEP_ISA, read once, caps it. */
GRADSTEP_API const char *gradstep_isa(void);

typedef enum gradstep_status {
  GRADSTEP_OK = 0,
  GRADSTEP_INVALID = 1,   /* a bad argument, setting or combination */
  GRADSTEP_NO_MEMORY = 2, /* memory or threads ran out */
  /* The step was taken, but for the elements that it would have made NaN or
   * infinite. Those are as they were, and so is their state. */
  GRADSTEP_NONFINITE = 3,
  /* A gradient was not finite, so no part of the step was taken. */
  GRADSTEP_SKIPPED = 4,
  GRADSTEP_IO = 5,             /* a file or a callback failed */
  GRADSTEP_BAD_CHECKPOINT = 6, /* truncated, corrupt, foreign or mismatched */
  GRADSTEP_PEER_FAILED = 7 /* another shard failed: see gradstep_set_peers */
} gradstep_status;

/* bf16 and f16 (IEEE binary16) values are held in uint16_t. */
typedef enum gradstep_type {
  GRADSTEP_F32 = 1,
  GRADSTEP_F64 = 2,
  GRADSTEP_BF16 = 3,
  GRADSTEP_F16 = 4
} gradstep_type;

/* The bytes in one element, or 0 for an unknown type. */
GRADSTEP_API size_t gradstep_type_size(gradstep_type type);

/* Copies `count` elements between arrays that don't overlap: between f32 and
 * bf16 or f16, or within one type. It rounds to nearest with ties to even, and
 * keeps subnormals, infinities and NaN. Other pairs are GRADSTEP_INVALID. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_convert(void *to, gradstep_type to_type, const void *from,
                 gradstep_type from_type, size_t count);

/* ---- Algorithms --------------------------------------------------------- */

typedef struct gradstep_algorithm gradstep_algorithm;

/* The built-in algorithms, constant for the life of the program.
 * docs/algorithms.md has their equations, settings and defaults. */
GRADSTEP_API const gradstep_algorithm *gradstep_sgd(void);
GRADSTEP_API const gradstep_algorithm *gradstep_momentum(void);
GRADSTEP_API const gradstep_algorithm *gradstep_nesterov(void);
GRADSTEP_API const gradstep_algorithm *gradstep_adagrad(void);
GRADSTEP_API const gradstep_algorithm *gradstep_rmsprop(void);
GRADSTEP_API const gradstep_algorithm *gradstep_adadelta(void);
GRADSTEP_API const gradstep_algorithm *gradstep_adam(void);
GRADSTEP_API const gradstep_algorithm *gradstep_adamw(void);
GRADSTEP_API const gradstep_algorithm *gradstep_adamax(void);
GRADSTEP_API const gradstep_algorithm *gradstep_nadam(void);
GRADSTEP_API const gradstep_algorithm *gradstep_radam(void);
GRADSTEP_API const gradstep_algorithm *gradstep_lion(void);

/* The built-in algorithm of that name, or NULL. */
GRADSTEP_API const gradstep_algorithm *gradstep_find(const char *name);

/* Lists the built-in algorithms from index 0; NULL past the last. */
GRADSTEP_API const gradstep_algorithm *gradstep_algorithm_at(size_t index);

/* ---- The optimizer ------------------------------------------------------ */

typedef struct gradstep_optimizer gradstep_optimizer;

/* Makes an optimizer with default settings and no tensors, yours until
 * gradstep_destroy. The algorithm must outlive it. On failure (a malformed
 * algorithm, GRADSTEP_NO_MEMORY) `*opt` is NULL. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_create(gradstep_optimizer **opt, const gradstep_algorithm *algorithm);

/* Frees the optimizer and ends its threads, without touching your arrays.
 * NULL is allowed. */
GRADSTEP_API void gradstep_destroy(gradstep_optimizer *opt);

/* The sentence for the last call on `opt` that did not return GRADSTEP_OK,
 * valid until the next such call; "" if there was none. With NULL, the same
 * for this thread's calls that had no optimizer, gradstep_create among them. */
GRADSTEP_API const char *gradstep_error(const gradstep_optimizer *opt);

/* Updates every tensor that has a gradient: unscales, clips, decays, applies
 * the rule, averages and zeroes, as the settings ask (docs/step.md).
 *
 * Besides GRADSTEP_OK it returns GRADSTEP_NONFINITE or GRADSTEP_SKIPPED, after
 * which training can go on, or refuses to start: GRADSTEP_INVALID for a sparse
 * row out of range or while the average is swapped in. Only sparse rows
 * allocate, and so can give GRADSTEP_NO_MEMORY. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_step(gradstep_optimizer *opt);

/* 1 if the last gradstep_step was taken, 0 if it was skipped or refused. */
GRADSTEP_API int gradstep_step_taken(const gradstep_optimizer *opt);

/* The last step's global gradient norm, after unscaling and before clipping.
 * It is measured under max_grad_norm, skip_nonfinite or dynamic_loss_scale,
 * and is NaN otherwise. */
GRADSTEP_API double gradstep_grad_norm(const gradstep_optimizer *opt);

/* Forgets state, masters, averages and step counts. Settings, groups and
 * tensors stay. Swapped-in averages remain as the weights. NULL is allowed. */
GRADSTEP_API void gradstep_reset(gradstep_optimizer *opt);

/* ---- Settings and groups ------------------------------------------------ */

/* Flags of a gradstep_setting. */
#define GRADSTEP_ABOVE_MIN 1u /* `min` itself is not allowed */
#define GRADSTEP_BELOW_MAX 2u /* `max` itself is not allowed */
#define GRADSTEP_WHOLE 4u     /* whole numbers only; a switch is 0 or 1 */

typedef struct gradstep_setting {
  size_t size; /* sizeof(gradstep_setting) */
  const char *name;
  double initial;  /* the default */
  double min, max; /* values are finite even where a bound is not */
  unsigned flags;
} gradstep_setting;

/* Changes a setting, at any time. One that changes the size of the state is
 * refused once a tensor has been added. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_set(gradstep_optimizer *opt, const char *setting, double value);

/* Reads a setting into `*value`. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_get(gradstep_optimizer *opt, const char *setting, double *value);

/* Lists what gradstep_set accepts, the algorithm's settings first; NULL past
 * the last. The result lives as long as the algorithm. */
GRADSTEP_API const gradstep_setting *
gradstep_setting_at(const gradstep_optimizer *opt, size_t index);

/* Takes the formulas and defaults of "pytorch", "keras" or "optax". It
 * replaces all the algorithm's settings, so call it before gradstep_set.
 * GRADSTEP_INVALID if there is no such recipe for the algorithm. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_follow(gradstep_optimizer *opt, const char *framework);

/* Adds an empty group. Its tensors follow the optimizer's settings, as those
 * change, except for the ones given with gradstep_group_set. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_add_group(gradstep_optimizer *opt, const char *group);

/* gradstep_set and gradstep_get for one group, or for the optimizer if `group`
 * is NULL. Settings of the whole step, such as max_grad_norm, can't be set in
 * a group. The size of a group's state can change while the group is empty. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_group_set(gradstep_optimizer *opt, const char *group,
                   const char *setting, double value);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_group_get(gradstep_optimizer *opt, const char *group,
                   const char *setting, double *value);

/* Lists the groups' names in the order added; NULL past the last. They are
 * valid until the optimizer is destroyed or loads a checkpoint. */
GRADSTEP_API const char *gradstep_group_at(const gradstep_optimizer *opt,
                                           size_t index);

/* Moves a tensor into a group, or out of any if `group` is NULL. If the group
 * keeps other state, the tensor must have none yet, and its state is allocated
 * anew (GRADSTEP_NO_MEMORY). */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_assign(gradstep_optimizer *opt, const char *tensor, const char *group);

/* ---- Tensors ------------------------------------------------------------ */

#define GRADSTEP_MAX_NAME 1024 /* bytes in any name, without its NUL */
#define GRADSTEP_BLOCK 256     /* weights that share a scale in 8-bit state */

/* Adds `count` weights and their gradient under a new name, and allocates
 * their state (GRADSTEP_NO_MEMORY). Arrays need only their type's alignment.
 * Weights may overlap no other weights and no gradient. A gradient is written
 * only under zero_grad. With a count of 0 the pointers may be NULL. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_add_f32(gradstep_optimizer *opt, const char *name, float *weights,
                 float *gradient, size_t count);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_add_f64(gradstep_optimizer *opt, const char *name, double *weights,
                 double *gradient, size_t count);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_add_bf16(gradstep_optimizer *opt, const char *name, uint16_t *weights,
                  uint16_t *gradient, size_t count);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_add_f16(gradstep_optimizer *opt, const char *name, uint16_t *weights,
                 uint16_t *gradient, size_t count);

typedef struct gradstep_tensor {
  size_t size; /* sizeof(gradstep_tensor) */
  const char *name;
  void *weights;
  void *gradient; /* NULL: none yet */
  size_t count;
  gradstep_type type;
  gradstep_type gradient_type; /* 0: as `type`. f64 mixes with no other. */
  const char *group;           /* NULL: none */
  /* For a shard: these are elements `first` onwards of a tensor of `total`.
   * Shards meet at multiples of GRADSTEP_BLOCK. Both 0: the whole tensor. */
  size_t first, total;
} gradstep_tensor;

/* The general form of the four above: mixed types, a group, a gradient that
 * is bound later, a shard. `*tensor` is copied. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_add(gradstep_optimizer *opt, const gradstep_tensor *tensor);

/* How many tensors have been added. */
GRADSTEP_API size_t gradstep_tensor_count(const gradstep_optimizer *opt);

/* Finds a tensor's place in the order of adding, from 0. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_tensor_index(
    gradstep_optimizer *opt, const char *tensor, size_t *index);

/* Describes the tensor that was added `index`-th. Set `tensor->size` first. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_tensor_at(
    gradstep_optimizer *opt, size_t index, gradstep_tensor *tensor);

/* Points a tensor at other weights of the same type and count. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_bind_weights(
    gradstep_optimizer *opt, const char *tensor, void *weights);

/* Points a tensor at another dense gradient. With NULL it has none: steps
 * leave it alone, its step count too. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_bind_gradient(
    gradstep_optimizer *opt, const char *tensor, void *gradient);

/* Gives a tensor a sparse gradient until it is next bound. The tensor is seen
 * as rows of `width`, and row i of `values` is the gradient of row `rows[i]`.
 * Each step reads both arrays, sums repeated rows, and touches no others. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_bind_rows(
    gradstep_optimizer *opt, const char *tensor, const size_t *rows,
    size_t row_count, void *values, size_t width);

/* ---- State by name ------------------------------------------------------ */

/* Copies one array of a tensor's state out or in. `array` is one of the
 * algorithm's, by PyTorch's name ("exp_avg"), or "average" under weight_ema,
 * or "master": the weights at full precision, which a write sets too.
 *
 * However the state is stored, `type` is GRADSTEP_F64 for an f64 tensor and
 * GRADSTEP_F32 for the rest, and `count` is the tensor's. Values written must
 * be finite, and not negative in an array of magnitudes. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_read_state(
    gradstep_optimizer *opt, const char *tensor, const char *array,
    gradstep_type type, void *values, size_t count);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_write_state(
    gradstep_optimizer *opt, const char *tensor, const char *array,
    gradstep_type type, const void *values, size_t count);

/* Reads or sets how many steps a tensor has taken: PyTorch's "step". */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_get_steps(
    gradstep_optimizer *opt, const char *tensor, uint64_t *steps);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_set_steps(gradstep_optimizer *opt, const char *tensor, uint64_t steps);

/* Puts the weight_ema averages into your weight arrays, for evaluation. A
 * second call puts the weights back, bit for bit. In between, calls that use
 * or change tensors' state are refused. 16-bit weights need 2 bytes each for
 * that time (GRADSTEP_NO_MEMORY). */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_swap_average(gradstep_optimizer *opt);

/* ---- Threads ------------------------------------------------------------ */

#define GRADSTEP_MAX_THREADS 1024

/* Shares large steps among `threads` threads, the caller included: 1 by
 * default, and 0 for the cores that this process may use. The workers start
 * here (GRADSTEP_NO_MEMORY), sleep when idle and start again after a fork. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_set_threads(gradstep_optimizer *opt, size_t threads);

/* Calls task(job, i) once for each i below `count`, on any threads and in any
 * order, and returns when all have. */
typedef void gradstep_task(void *job, size_t index);
typedef void gradstep_parallel_for(void *context, size_t count,
                                   gradstep_task *task, void *job);

/* Uses your threads in place of the library's, with at most `tasks` tasks in
 * a call. `context` stays yours. gradstep_set_threads undoes it. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_set_parallel_for(gradstep_optimizer *opt, gradstep_parallel_for *run,
                          void *context, size_t tasks);

/* ---- Checkpoints -------------------------------------------------------- */

/* Saves state, masters, averages, step counts, settings, groups and the loss
 * scale; not the weights. The file is replaced atomically and is on disk when
 * the call returns. GRADSTEP_IO or GRADSTEP_NO_MEMORY leave the old one. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_save(gradstep_optimizer *opt, const char *path);

/* Replaces all that gradstep_save saves. The optimizer must have the same
 * algorithm and tensors of the same names, types and counts, in any order.
 * The old state is kept until the new is whole, so both must fit in memory.
 * GRADSTEP_BAD_CHECKPOINT, GRADSTEP_IO or GRADSTEP_NO_MEMORY. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_load(gradstep_optimizer *opt, const char *path);

/* Each returns how many bytes it moved: fewer than `size` ends the transfer. */
typedef size_t gradstep_writer(void *context, const void *bytes, size_t size);
typedef size_t gradstep_reader(void *context, void *bytes, size_t size);

/* The same through callbacks, to put a checkpoint inside a file of your own.
 * Loading reads exactly the bytes that saving wrote. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_save_to(
    gradstep_optimizer *opt, gradstep_writer *writer, void *context);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_load_from(
    gradstep_optimizer *opt, gradstep_reader *reader, void *context);

/* ---- Shards ------------------------------------------------------------- */

/* Replaces `values` by their sums over all peers, with the same bits on each.
 * Returns 0, or anything else if it could not. */
typedef int gradstep_summer(void *context, double *values, size_t count);

/* Makes this optimizer number `index` of `count` peers, which each add every
 * tensor and hold one shard of it, possibly empty, in the order of `index`.
 *
 * A step that measures the norm calls `sum` once, so that all peers clip,
 * skip and refuse alike. A load calls it once, after reading, so that all load
 * or none does (GRADSTEP_PEER_FAILED). A save writes one part of a checkpoint:
 * the parts, joined in order, load into any number of peers or a plain
 * optimizer. `context` stays yours. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_set_peers(gradstep_optimizer *opt, size_t index, size_t count,
                   gradstep_summer *sum, void *context);

/* ---- Schedules ---------------------------------------------------------- */

/* Each gives the factor, from 0 to 1, for the step that follows `step` earlier
 * ones: set it as "lr_scale". During warm-up it is (step + 1) / warmup; the
 * decay starts from 1 at step == warmup. Bad arguments give NaN, which
 * gradstep_set refuses, and a sentence in gradstep_error(NULL). */
GRADSTEP_API double gradstep_schedule_constant(uint64_t step, uint64_t warmup);

/* Down a line or half a cosine to `last` at step == total, and level after. */
GRADSTEP_API double gradstep_schedule_linear(uint64_t step, uint64_t warmup,
                                             uint64_t total, double last);
GRADSTEP_API double gradstep_schedule_cosine(uint64_t step, uint64_t warmup,
                                             uint64_t total, double last);

/* Times `gamma` after every `period` steps, or after every step. */
GRADSTEP_API double gradstep_schedule_step(uint64_t step, uint64_t warmup,
                                           uint64_t period, double gamma);
GRADSTEP_API double
gradstep_schedule_exponential(uint64_t step, uint64_t warmup, double gamma);

/* Warm-up, stable, decay: 1 until the final `decay` steps, then linear. */
GRADSTEP_API double gradstep_schedule_wsd(uint64_t step, uint64_t warmup,
                                          uint64_t total, uint64_t decay,
                                          double last);

/* ---- The vtable: stepping your own memory, writing your own algorithm --- */

#define GRADSTEP_MAX_SETTINGS 32 /* in one algorithm's table */
#define GRADSTEP_MAX_ARRAYS 4    /* of state, in one algorithm */

/* An algorithm with a value for each of its settings. Plain data, to keep and
 * copy where you like; change it with gradstep_config_set only. */
typedef struct gradstep_config {
  size_t size; /* sizeof(gradstep_config) */
  const gradstep_algorithm *algorithm;
  double values[GRADSTEP_MAX_SETTINGS]; /* in the order of its table */
} gradstep_config;

/* Checks the algorithm and fills in its defaults. Set `config->size` first. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status gradstep_config_init(
    gradstep_config *config, const gradstep_algorithm *algorithm);

/* Changes one of the algorithm's settings. If that changes state_size, state
 * made with the old value no longer fits. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_config_set(gradstep_config *config, const char *setting, double value);

/* A run of weights with their gradient and state. None of the three overlap. */
typedef struct gradstep_span {
  size_t size;        /* sizeof(gradstep_span) */
  gradstep_type type; /* GRADSTEP_F32 or GRADSTEP_F64, for all the arrays */
  size_t count;
  void *weights;
  const void *gradient; /* not used by init and reset */
  void *state;          /* the arrays in use, `count` elements each, in a row */
  size_t state_size;    /* the bytes at `state` */
  uint64_t step;        /* which step this is, from 1 */
  size_t rejected;      /* set by step: elements left out as not finite */
  struct gradstep_pass *pass; /* NULL; the optimizer's, to fuse its stages */
} gradstep_span;

/* Flags of a gradstep_array. */
#define GRADSTEP_MAGNITUDE 1u /* never negative, and never rounded to zero */
#define GRADSTEP_EXACT 2u     /* useless when rounded: refuses state_bits */

/* An array of state, with one element for each weight. */
typedef struct gradstep_array {
  size_t size; /* sizeof(gradstep_array) */
  const char *name;
  const char *needs;   /* in use while this setting isn't 0; NULL: always */
  const char *initial; /* the setting that it starts from; NULL: zero */
  unsigned flags;
} gradstep_array;

/* Call these four on memory of your own: they allocate nothing, and their
 * sentences are in gradstep_error(NULL). Or fill them in for an algorithm of
 * your own (docs/custom.md). The optimizer then calls them on short spans,
 * from several threads at once, so each element's result must depend on that
 * element alone. Later versions add members only at the end. */
struct gradstep_algorithm {
  size_t size; /* sizeof(gradstep_algorithm) */
  const char *name;
  const gradstep_setting *settings; /* the first is "lr" */
  size_t setting_count;
  const gradstep_array *arrays;
  size_t array_count;

  /* The bytes of state for `count` weights; GRADSTEP_INVALID if too many. */
  gradstep_status (*state_size)(const gradstep_config *config,
                                gradstep_type type, size_t count,
                                size_t *bytes);
  /* Readies new state for step 1. */
  gradstep_status (*init)(const gradstep_config *config, gradstep_span *span);
  /* Updates weights and state in place; GRADSTEP_NONFINITE if any were left. */
  gradstep_status (*step)(const gradstep_config *config, gradstep_span *span);
  /* Readies used state for step 1 again. */
  gradstep_status (*reset)(const gradstep_config *config, gradstep_span *span);

  const void *data; /* the algorithm's own; optional */
};

/* A state_size, and an init or reset, that work from the table of arrays. The
 * built-in algorithms use them, and most others can. */
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_arrays_size(const gradstep_config *config, gradstep_type type,
                     size_t count, size_t *bytes);
GRADSTEP_API GRADSTEP_CHECKED gradstep_status
gradstep_arrays_init(const gradstep_config *config, gradstep_span *span);

#ifdef __cplusplus
}
#endif
#endif
