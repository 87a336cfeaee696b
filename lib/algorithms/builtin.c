/* The vtables of the built-in algorithms. */
#include <string.h>

#include "algorithms/algorithms.h"
#include "kernels/kernels.h"
#include "kernels/types.h"
#include "platform/fpmode.h"

/* Only the rules' tables are used here, so any type and tier will do. */
#define REAL_BITS 32
#define TIER_HEADER "simd/portable.h"
#include "rules/all.h"

#define NUMBER(x) x##_number,
enum { RULES(NUMBER) };

/* A vtable's `data` points at its rule's number. */
static const size_t rule_numbers[] = {RULES(NUMBER)};

static size_t rule_of(const gradstep_algorithm *algorithm) {
  return *(const size_t *)algorithm->data;
}

/* True also for a copy of a built-in vtable that wraps its step. */
static bool has_builtin_rule(const gradstep_algorithm *algorithm) {
  return algorithm->size >= SIZE_THROUGH(gradstep_algorithm, data) &&
         overlap(algorithm->data, 1, rule_numbers, sizeof rule_numbers);
}

static gradstep_status check_step(const gradstep_config *config,
                                  const gradstep_span *span, unsigned *arrays) {
  TRY(gradstep_check_state(config, span, arrays));
  if (!has_builtin_rule(config->algorithm))
    return REFUSE(nullptr,
                  "the config is for " NAME ", not for a built-in algorithm",
                  config->algorithm->name);
  TRY(check_array(nullptr, "the weights", span->weights, span->type,
                  span->count));
  TRY(check_array(nullptr, "the gradient", span->gradient, span->type,
                  span->count));
  const size_t bytes = span->count * type_size(span->type);
  if (overlap(span->weights, bytes, span->gradient, bytes))
    return REFUSE(nullptr, "the weights overlap the gradient");
  return span->step
             ? GRADSTEP_OK
             : REFUSE(nullptr, "the span's step is 0: steps count from 1");
}

/* A pass over the caller's own memory, with no stages but decay. */
NOINLINE gradstep_status step_alone(const gradstep_config *config,
                                    gradstep_span *span) {
  unsigned arrays;
  TRY(check_step(config, span, &arrays));
  span->rejected = 0;
  if (!span->count)
    return GRADSTEP_OK;

  struct storage storage = {.weights = span->weights};
  char *next = span->state;
  for (int a = 0; a < GRADSTEP_MAX_ARRAYS; a++)
    if (arrays >> a & 1) {
      storage.parts[a] = next;
      next += span->count * type_size(span->type);
    }

  const fp_mode callers = fp_enter();
  const double *s = config->values;
  struct gradstep_pass pass;
  begin_pass(&pass, config, span->step);
  pass.stages = decay_stages(s[LR], s[WEIGHT_DECAY], s[DECOUPLED], s[MAXIMIZE]);
  pass.stretch = (struct stretch){.storage = &storage,
                                  .gradient = (void *)span->gradient,
                                  .end = span->count,
                                  .model_size = span->count};
  pass.features = pass.stages.features | arrays * FIRST_ARRAY;
  gradstep_kernels(span->type)->step(&pass, rule_of(config->algorithm));
  fp_leave(callers);

  span->rejected = pass.rejected;
  return pass.rejected ? FAIL(nullptr, GRADSTEP_NONFINITE,
                              "%zu of %zu weights were left as they were: "
                              "their update was not finite",
                              pass.rejected, span->count)
                       : GRADSTEP_OK;
}

static gradstep_status step(const gradstep_config *config,
                            gradstep_span *span) {
  if (!span || span->size != sizeof *span || !span->pass)
    return step_alone(config, span);
  gradstep_kernels(span->type)->step(span->pass, rule_of(config->algorithm));
  return GRADSTEP_OK;
}

#define DEFINE_PRESET(x, rule)                                                 \
  static const gradstep_algorithm x##_vtable = {                               \
      .size = sizeof(gradstep_algorithm),                                      \
      .name = #x,                                                              \
      .settings = x##_settings,                                                \
      .setting_count = COUNT(x##_settings),                                    \
      .arrays = rule##_arrays,                                                 \
      .array_count = COUNT(rule##_arrays),                                     \
      .state_size = gradstep_arrays_size,                                      \
      .init = gradstep_arrays_init,                                            \
      .step = step,                                                            \
      .reset = gradstep_arrays_init,                                           \
      .data = &rule_numbers[rule##_number]};                                   \
  const gradstep_algorithm *gradstep_##x(void) { return &x##_vtable; }
#define DEFINE(x) DEFINE_PRESET(x, x)
ALGORITHMS(DEFINE, DEFINE_PRESET)

#define LIST(x) &x##_vtable,
#define LIST_PRESET(x, rule) LIST(x)
static const gradstep_algorithm *const builtins[] = {
    ALGORITHMS(LIST, LIST_PRESET)};

const gradstep_algorithm *gradstep_algorithm_at(size_t index) {
  return index < COUNT(builtins) ? builtins[index] : nullptr;
}

const gradstep_algorithm *gradstep_find(const char *name) {
  for (size_t i = 0; name && i < COUNT(builtins); i++)
    if (strcmp(builtins[i]->name, name) == 0)
      return builtins[i];
  return nullptr;
}

bool gradstep_is_builtin(const gradstep_algorithm *algorithm) {
  return gradstep_find(algorithm->name) == algorithm;
}
