/* A tensor's state as the caller sees it: arrays by name, steps, the average.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "optimizer/optimizer.h"
#include "platform/fpmode.h"

static const char *part_name(const gradstep_optimizer *opt,
                             const struct tensor *t, int part) {
  const unsigned features = t->state.storage.features;
  if (part == MASTER_PART)
    return "master";
  if (part == AVERAGE_PART)
    return features & AVERAGE ? "average" : nullptr;
  return features & FIRST_ARRAY << part
             ? ROW(opt->algorithm->arrays, (size_t)part)->name
             : nullptr;
}

static gradstep_status find_part(gradstep_optimizer *opt,
                                 const struct tensor *t, const char *array,
                                 int *part) {
  TRY(gradstep_check_name(&opt->why, "array", array));
  for (*part = 0; *part <= AVERAGE_PART; ++*part)
    if (part_name(opt, t, *part) &&
        strcmp(part_name(opt, t, *part), array) == 0)
      return GRADSTEP_OK;
  struct sentence known = {""};
  for (int other = 0; other <= AVERAGE_PART; other++)
    if (part_name(opt, t, other))
      gradstep_list_name(&known, part_name(opt, t, other));
  return REFUSE(&opt->why,
                "the tensor " NAME " has no array " NAME
                ": with its settings it has %s",
                t->name, array, known.text);
}

static gradstep_status check_access(gradstep_optimizer *opt, const char *tensor,
                                    const char *array, gradstep_type type,
                                    const void *values, size_t count,
                                    struct tensor **t, int *part) {
  TRY(check_unswapped(opt));
  TRY(gradstep_find_tensor(opt, tensor, t));
  TRY(find_part(opt, *t, array, part));
  if (type != compute_type((*t)->type) || count != (*t)->count)
    return REFUSE(&opt->why,
                  "the state of " NAME " is %zu values of %s, not %zu of %s",
                  tensor, (*t)->count, type_name(compute_type((*t)->type)),
                  count, type_name(type));
  return check_array(&opt->why, "the values", values, type, count);
}

static gradstep_status read_part(gradstep_optimizer *opt, struct tensor *t,
                                 int part, void *values) {
  /* Show what the first step would start from, without fixing it yet. */
  const struct state before = t->state;
  const bool preview = before.start && part != MASTER_PART;
  if (preview)
    TRY(gradstep_start_state(opt, t));
  gradstep_kernels(t->type)->read(&t->state.storage, part, 0, t->count, values);
  if (preview) {
    gradstep_clear_state(opt, t);
    t->state = before;
  }
  return GRADSTEP_OK;
}

gradstep_status gradstep_read_state(gradstep_optimizer *opt, const char *tensor,
                                    const char *array, gradstep_type type,
                                    void *values, size_t count) {
  struct tensor *t;
  int part;
  TRY(check_access(opt, tensor, array, type, values, count, &t, &part));
  const fp_mode callers = fp_enter();
  const gradstep_status status = read_part(opt, t, part, values);
  fp_leave(callers);
  return status;
}

static gradstep_status write_part(gradstep_optimizer *opt, struct tensor *t,
                                  int part, const void *values) {
  const bool magnitude = t->state.storage.magnitudes >> part & 1;
  const bool f16 = part == MASTER_PART && t->type == GRADSTEP_F16;
  for (size_t i = 0; i < t->count; i++) {
    const double x = t->type == GRADSTEP_F64 ? ((const double *)values)[i]
                                             : ((const float *)values)[i];
    if (!isfinite(x) || (magnitude && x < 0) || (f16 && fabs(x) > 65504))
      return REFUSE(&opt->why,
                    "element %zu of %.300s for " NAME " is %g: it must be %s",
                    i, part_name(opt, t, part), t->name, x,
                    magnitude ? "finite and not negative"
                    : f16     ? "within f16's range"
                              : "finite");
  }
  const struct kernels *kernels = gradstep_kernels(t->type);
  /* Starting copies the weights, so new ones go in first and all else after. */
  if (part == MASTER_PART)
    kernels->write(&t->state.storage, part, 0, t->count, values);
  if (t->state.start)
    TRY(gradstep_start_state(opt, t));
  if (part != MASTER_PART)
    kernels->write(&t->state.storage, part, 0, t->count, values);
  t->state.average_given |= part == AVERAGE_PART;
  return GRADSTEP_OK;
}

gradstep_status gradstep_write_state(gradstep_optimizer *opt,
                                     const char *tensor, const char *array,
                                     gradstep_type type, const void *values,
                                     size_t count) {
  struct tensor *t;
  int part;
  TRY(check_access(opt, tensor, array, type, values, count, &t, &part));
  const fp_mode callers = fp_enter();
  const gradstep_status status = write_part(opt, t, part, values);
  fp_leave(callers);
  return status;
}

gradstep_status gradstep_get_steps(gradstep_optimizer *opt, const char *tensor,
                                   uint64_t *steps) {
  struct tensor *t;
  TRY(gradstep_find_tensor(opt, tensor, &t));
  if (!steps)
    return REFUSE(&opt->why, "the pointer for the step count is NULL");
  *steps = t->state.steps;
  return GRADSTEP_OK;
}

gradstep_status gradstep_set_steps(gradstep_optimizer *opt, const char *tensor,
                                   uint64_t steps) {
  struct tensor *t;
  TRY(check_unswapped(opt));
  TRY(gradstep_find_tensor(opt, tensor, &t));
  if (steps > INT64_MAX) /* so that counting on can't wrap */
    return REFUSE(&opt->why, "the step count of " NAME " must be below 2^63",
                  tensor);
  t->state.steps = steps;
  return GRADSTEP_OK;
}

static void exchange(char *a, char *b, size_t size) {
  char held[4096];
  for (size_t at = 0; at < size; at += sizeof held) {
    const size_t n = MIN(sizeof held, size - at);
    memcpy(held, a + at, n);
    memcpy(a + at, b + at, n);
    memcpy(b + at, held, n);
  }
}

/* Until its first step a tensor's average is its weights. */
static bool has_average(const struct tensor *t) {
  return t->state.storage.parts[AVERAGE_PART] && !t->state.start;
}

static void unpark(gradstep_optimizer *opt) {
  for (size_t i = 0; i < opt->tensor_count; i++) {
    free(opt->tensors[i]->parked);
    opt->tensors[i]->parked = nullptr;
  }
}

/* 16-bit weights trade places with a rounded copy of their f32 average. */
static gradstep_status round_averages(gradstep_optimizer *opt) {
  bool any = root_settings(opt)[WEIGHT_EMA] != 0;
  for (size_t i = 0; i < opt->tensor_count; i++) {
    struct tensor *t = opt->tensors[i];
    any |= (t->state.storage.features & AVERAGE) != 0;
    if (!has_average(t) || t->type == compute_type(t->type))
      continue;
    t->parked = malloc(t->count * sizeof(uint16_t));
    if (!t->parked) {
      unpark(opt);
      return OUT_OF_MEMORY(opt, "swapping in the average of " NAME, t->name);
    }
    TRY(gradstep_convert(t->parked, t->type,
                         t->state.storage.parts[AVERAGE_PART], GRADSTEP_F32,
                         t->count));
  }
  return any ? GRADSTEP_OK
             : REFUSE(
                   &opt->why,
                   "there is no average: set weight_ema before adding tensors");
}

gradstep_status gradstep_swap_average(gradstep_optimizer *opt) {
  TRY(check_optimizer(opt));
  if (!opt->swapped)
    TRY(round_averages(opt));
  for (size_t i = 0; i < opt->tensor_count; i++) {
    const struct tensor *t = opt->tensors[i];
    if (has_average(t))
      exchange(t->state.storage.weights,
               t->parked ? t->parked : t->state.storage.parts[AVERAGE_PART],
               t->count * type_size(t->type));
  }
  if (opt->swapped)
    unpark(opt);
  opt->swapped = !opt->swapped;
  return GRADSTEP_OK;
}
