/* gradstep, through the handle and through the vtable. */
#include "textbook.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- An algorithm of the user's own: the -Ofast loop for f32 momentum --- */

static gradstep_status custom_step(const gradstep_config *,
                                   gradstep_span *span) {
  textbook_ofast_float((struct textbook_step){HEAVY_BALL, span->step, 0},
                       span->count, span->weights, span->gradient, span->state,
                       nullptr);
  return GRADSTEP_OK;
}

static const gradstep_algorithm custom = {
    .size = sizeof custom,
    .name = "custom",
    .settings = &(const gradstep_setting){sizeof(gradstep_setting), "lr", LR,
                                          LR, LR, 0},
    .setting_count = 1,
    .arrays = &(const gradstep_array){.size = sizeof(gradstep_array),
                                      .name = "velocity"},
    .array_count = 1,
    .state_size = gradstep_arrays_size,
    .init = gradstep_arrays_init,
    .step = custom_step,
    .reset = gradstep_arrays_init};

/* ---- The handle --------------------------------------------------------- */

/* The other constants of bench.h are gradstep's defaults. */
static void configure(gradstep_optimizer *opt, const struct workload *work) {
  static const struct {
    unsigned feature;
    const char *name;
    double value;
  } settings[] = {{CLIP, "max_grad_norm", MAX_NORM},
                  {AVERAGE, "weight_ema", AVERAGE_DECAY},
                  {ZERO, "zero_grad", 1},
                  {STOCHASTIC, "stochastic_rounding", 1},
                  {STATE_16, "state_bits", 16},
                  {STATE_8, "state_bits", 8},
                  {OTHER_OPTIONS, "amsgrad", 1},
                  {OTHER_OPTIONS, "weight_decay", WEIGHT_DECAY},
                  {OTHER_OPTIONS, "maximize", 1},
                  {OTHER_OPTIONS, "eps_inside", 1},
                  {OTHER_OPTIONS, "grad_scale", 0.5},
                  {OTHER_OPTIONS, "dynamic_loss_scale", 1},
                  {OTHER_OPTIONS, "loss_scale_interval", 1e9},
                  {OTHER_OPTIONS, "max_grad_value", 1e-2},
                  {OTHER_OPTIONS, "skip_nonfinite", 1}};
  must(gradstep_set(opt, "lr", LR), opt);
  if (rules[work->job.rule].divides)
    must(gradstep_set(opt, "eps", work->eps), opt);
  for (size_t i = 0; i < COUNT_OF(settings); i++)
    if (has(work, settings[i].feature))
      must(gradstep_set(opt, settings[i].name, settings[i].value), opt);
}

gradstep_optimizer *optimizer_for(struct workload *work,
                                  const gradstep_algorithm *algorithm) {
  gradstep_optimizer *opt = nullptr;
  must(gradstep_create(&opt, algorithm), nullptr);
  configure(opt, work);
  must(gradstep_set_threads(opt, work->threads), opt);
  for (size_t i = 0; i < work->tensor_count; i++) {
    char name[32];
    snprintf(name, sizeof name, "tensor%zu", i);
    size_t prime = has(work, SCATTERED) ? 7919 : 1;
    struct extent extent = work->tensors[i * prime % work->tensor_count];
    gradstep_tensor tensor = {.size = sizeof tensor,
                              .name = name,
                              .weights = element(work, WEIGHTS, extent.first),
                              .gradient = element(work, GRADIENT, extent.first),
                              .count = extent.count,
                              .type = work->job.type};
    must(gradstep_add(opt, &tensor), opt);
    if (has(work, SPARSE))
      must(gradstep_bind_rows(opt, name, work->rows, SPARSE_ROWS,
                              tensor.gradient, SPARSE_WIDTH),
           opt);
  }
  return opt;
}

enum { BUILT_IN, SERIAL, CUSTOM };

struct handle {
  struct workload *work;
  gradstep_optimizer *opt;
};

static void *start_handle(struct workload *work, int variant) {
  if ((variant == SERIAL && work->threads == 1) ||
      (variant == CUSTOM && work->job.rule != HEAVY_BALL))
    return nullptr;
  gradstep_optimizer *opt = optimizer_for(
      work,
      variant == CUSTOM ? &custom : gradstep_find(rules[work->job.rule].name));
  if (variant == SERIAL)
    must(gradstep_set_threads(opt, 1), opt);
  struct handle *handle = allocate(sizeof *handle);
  *handle = (struct handle){work, opt};
  return handle;
}

static void run_handle(void *self, size_t steps) {
  gradstep_optimizer *opt = ((struct handle *)self)->opt;
  while (steps--)
    if (gradstep_step(opt) != GRADSTEP_OK)
      fail("%s", gradstep_error(opt));
}

static void publish_average(void *self) {
  const struct workload *work = ((struct handle *)self)->work;
  gradstep_optimizer *opt = ((struct handle *)self)->opt;
  for (size_t i = 0; has(work, AVERAGE) && i < work->tensor_count; i++) {
    gradstep_tensor tensor = {.size = sizeof tensor};
    must(gradstep_tensor_at(opt, i, &tensor), opt);
    must(gradstep_read_state(opt, tensor.name, "average", tensor.type,
                             element(work, EXTRA, work->tensors[i].first),
                             tensor.count),
         opt);
  }
}

static void stop_handle(void *self) {
  gradstep_destroy(((struct handle *)self)->opt);
  free(self);
}

/* ---- The vtable, on one tensor ------------------------------------------ */

struct direct {
  gradstep_config config;
  gradstep_span span;
};

static void *start_direct(struct workload *work, int) {
  const gradstep_algorithm *algorithm =
      gradstep_find(rules[work->job.rule].name);
  struct direct *direct = allocate(sizeof *direct);
  gradstep_config *config = &direct->config;
  gradstep_span *span = &direct->span;
  *config = (gradstep_config){.size = sizeof *config};
  *span = (gradstep_span){.size = sizeof *span,
                          .type = work->job.type,
                          .count = work->updated,
                          .weights = element(work, WEIGHTS, 0),
                          .gradient = element(work, GRADIENT, 0)};
  must(gradstep_config_init(config, algorithm), nullptr);
  must(gradstep_config_set(config, "lr", LR), nullptr);
  must(
      algorithm->state_size(config, span->type, span->count, &span->state_size),
      nullptr);
  span->state = allocate(span->state_size);
  must(algorithm->init(config, span), nullptr);
  return direct;
}

static void run_direct(void *self, size_t steps) {
  struct direct *direct = self;
  while (steps--) {
    direct->span.step++;
    if (direct->config.algorithm->step(&direct->config, &direct->span))
      fail("%s", gradstep_error(nullptr));
  }
}

static void stop_direct(void *self) {
  free(((struct direct *)self)->span.state);
  free(self);
}

#define HANDLE start_handle, run_handle, publish_average, stop_handle

const struct contestant our_contestants[] = {
    {"gradstep", "", HANDLE, BUILT_IN, true},
    {"twin", "", HANDLE, BUILT_IN, true},
    {"serial", "", HANDLE, SERIAL, true},
    {"custom", "", HANDLE, CUSTOM, true},
    {"vtable", "", start_direct, run_direct, nullptr, stop_direct, 0, true},
    {}};
