/* A small trainer for the suites: an optimizer that owns its arrays, in any
 * format, with values read and written as doubles. Every call here ends the
 * test if the library refuses it. */
#ifndef TRAINER_H
#define TRAINER_H

#include "testing.h"

typedef enum {
  F32,
  F64,
  BF16,
  F16,
  F32_GRADIENT_BF16,
  F32_GRADIENT_F16,
  BF16_GRADIENT_F32,
  F16_GRADIENT_BF16,
  BF16_STOCHASTIC,
  F16_STOCHASTIC,
  F32_STATE_16,
  F16_STATE_16,
  F32_STATE_8,
  BF16_STOCHASTIC_STATE_8,
  BF16_STOCHASTIC_STATE_16,
  BF16_STATE_8,
  FORMAT_COUNT
} format_id;

typedef struct {
  const char *name;
  gradstep_type type, gradient_type;
  const char *settings;
} format;

extern const format formats[FORMAT_COUNT];

/* Every built-in algorithm, and every option of each at least once. */
typedef struct {
  const char *algorithm, *settings;
} recipe;

constexpr int RECIPE_COUNT = 22;
extern const recipe recipes[RECIPE_COUNT];

/* Runs a test once for each, with its index in Check's `_i`. */
#define add_for_formats(tests, test)                                           \
  tcase_add_loop_test(tests, test, 0, FORMAT_COUNT)
#define add_for_f32_and_f64(tests, test)                                       \
  tcase_add_loop_test(tests, test, F32, F64 + 1)
#define add_for_recipes(tests, test)                                           \
  tcase_add_loop_test(tests, test, 0, RECIPE_COUNT)

/* Settings that switch on each stage of the step. */
#define EVERY_STAGE                                                            \
  "weight_decay=0.01 grad_scale=0.5 loss_scale=4 max_grad_norm=1 "             \
  "max_grad_value=0.05 weight_ema=0.9 zero_grad=1"

constexpr int MAX_TENSORS = 16;

typedef struct {
  gradstep_optimizer *opt;
  const gradstep_algorithm *algorithm;
  const format *format;
  size_t offset; /* new arrays start this many elements into their memory */
  size_t count;
  gradstep_tensor tensors[MAX_TENSORS];
  void *memory[MAX_TENSORS][2];
} trainer;

/* Settings are written "lr=0.1 amsgrad=1". */
trainer *start(const gradstep_algorithm *algorithm, int format,
               const char *settings);
/* NULL if the library rightly refuses that recipe in that format. */
trainer *start_recipe(const recipe *recipe, int format, const char *settings);
void finish(trainer *t);

void configure(trainer *t, const char *group, const char *settings);
double setting_of(trainer *t, const char *group, const char *setting);

/* Adds a tensor of zeros, or of random weights. add_as takes the trainer's
 * format unless `tensor` has a type. */
gradstep_tensor *add(trainer *t, const char *name, size_t count);
gradstep_tensor *add_random(trainer *t, const char *name, size_t count);
gradstep_tensor *add_as(trainer *t, gradstep_tensor tensor);

double value_at(gradstep_type type, const void *array, size_t i);
void set_value(gradstep_type type, void *array, size_t i, double value);
double weight(const gradstep_tensor *x, size_t i);
double gradient(const gradstep_tensor *x, size_t i);
void set_weight(const gradstep_tensor *x, size_t i, double value);
void set_gradient(const gradstep_tensor *x, size_t i, double value);
void fill_weights(const gradstep_tensor *x, double value);
void fill_gradient(const gradstep_tensor *x, double value);

/* Values within 1 of 0. They depend only on the tensor's name, `seed` and the
 * index in the whole tensor, so that two trainers can be given the same. */
void randomize_weights(const gradstep_tensor *x);
void randomize_gradients(trainer *t, uint64_t seed);

void step(trainer *t);
/* A step with every gradient `value`. Returns the first weight. */
double step_with(trainer *t, double value);
/* Steps on random gradients, one for each seed from `first` to below `end`. */
void train(trainer *t, uint64_t first, uint64_t end);
/* Gives `to` the weights of the tensors of the same names in `from`. */
void copy_weights(trainer *to, const trainer *from);

#endif
