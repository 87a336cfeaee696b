/* What a tensor's state consists of, and its first values. */
#include <stdlib.h>
#include <string.h>

#include "optimizer/optimizer.h"

size_t gradstep_part_size(unsigned features, gradstep_type type, int part,
                          size_t count) {
  const size_t full_size = count * type_size(compute_type(type));
  if (part == AVERAGE_PART)
    return features & AVERAGE ? full_size : 0;
  if (part == MASTER_PART) {
    if (features & NO_MASTER || !(features & NARROW_WEIGHTS))
      return 0;
    return features & BF16_WEIGHTS ? 2 * count : full_size;
  }
  const bool bases = part >= FIRST_BASES_PART;
  if (!(features & FIRST_ARRAY << (bases ? part - FIRST_BASES_PART : part)))
    return 0;
  if (features & BYTE_STATE)
    return divide_up(count, GRADSTEP_BLOCK) * (bases ? 2 : GRADSTEP_BLOCK);
  return bases ? 0 : features & NARROW_STATE ? 2 * count : full_size;
}

/* The optimizer keeps the arrays apart, so it must know that they are all. */
static gradstep_status check_state_size(gradstep_optimizer *opt,
                                        const struct tensor *t,
                                        const struct group *group) {
  const gradstep_config *config = &group->settings.config;
  size_t asked = 0, listed;
  TRY(gradstep_arrays_size(config, compute_type(t->type), t->count, &listed));
  const gradstep_status status = opt->algorithm->state_size(
      config, compute_type(t->type), t->count, &asked);
  if (status)
    return FAIL(&opt->why, status,
                "the state_size of " NAME " refuses the %s tensor " NAME,
                opt->algorithm->name, type_name(t->type), t->name);
  if (asked != listed)
    return REFUSE(&opt->why,
                  "the state_size of " NAME " is %zu bytes for " NAME
                  ", but its table of arrays comes to %zu",
                  opt->algorithm->name, asked, t->name, listed);
  return GRADSTEP_OK;
}

gradstep_status gradstep_create_state(gradstep_optimizer *opt,
                                      const struct tensor *t,
                                      struct group *group,
                                      struct state *state) {
  *state = (struct state){
      .storage = {.weights = t->state.storage.weights,
                  .features = group->layout | weight_format(t->type),
                  .magnitudes = gradstep_arrays_flagged(opt->algorithm,
                                                        GRADSTEP_MAGNITUDE),
                  .first = t->state.storage.first},
      .group = group,
      .start = opt->algorithm->init};
  struct storage *storage = &state->storage;
  if (!(storage->features & NARROW_WEIGHTS))
    storage->features &= ~NO_MASTER;
  if (t->type == GRADSTEP_F64 && storage->features & NARROW_STATE)
    return REFUSE(&opt->why,
                  "the tensor " NAME " is f64, whose precision would be lost "
                  "on state_bits below 32: use f32",
                  t->name);
  TRY(check_state_size(opt, t, group));
  return gradstep_allocate_state(opt, t, state);
}

void gradstep_replace_state(gradstep_optimizer *opt, struct tensor *t,
                            const struct state *state) {
  if (t->state.group)
    t->state.group->tensor_count--;
  gradstep_free_state(opt, &t->state);
  t->state = *state;
  t->state.group->tensor_count++;
}

void gradstep_clear_state(gradstep_optimizer *opt, struct tensor *t) {
  const struct storage *storage = &t->state.storage;
  if (!t->state.start) {
    for (int part = 0; part < PART_COUNT; part++)
      if (storage->parts[part])
        memset(storage->parts[part], 0,
               gradstep_part_size(storage->features, t->type, part, t->count));
    t->state.start = opt->algorithm->reset;
  }
  t->state.steps = 0;
  t->state.average_given = false;
  free(t->parked);
  t->parked = nullptr;
}

gradstep_status gradstep_start_state(gradstep_optimizer *opt,
                                     struct tensor *t) {
  const struct storage *storage = &t->state.storage;
  const gradstep_config *config = &t->state.group->scaled;
  const gradstep_type type = compute_type(t->type);
  const struct kernels *kernels = gradstep_kernels(type);
  /* The memory is zero already, and a sparse tensor may never touch most. */
  const bool idle = t->state.start == gradstep_arrays_init &&
                    gradstep_arrays_start_at_zero(config);
  union {
    float f32[(1 + GRADSTEP_MAX_ARRAYS) * GRADSTEP_BLOCK];
    double f64[(1 + GRADSTEP_MAX_ARRAYS) * GRADSTEP_BLOCK];
  } tile;

  for (size_t at = 0; at < t->count && (!idle || storage->features & AVERAGE);
       at += GRADSTEP_BLOCK) {
    const size_t count = MIN(GRADSTEP_BLOCK, t->count - at),
                 size = count * type_size(type);
    kernels->read(storage, MASTER_PART, at, count, &tile);
    if (storage->features & AVERAGE)
      kernels->write(storage, AVERAGE_PART, at, count, &tile);
    if (idle)
      continue;
    char *array = (char *)&tile + size;
    gradstep_span span = {.size = sizeof span,
                          .type = type,
                          .count = count,
                          .weights = &tile,
                          .state = array,
                          .state_size = size * (size_t)__builtin_popcount(
                                                   storage->features & ARRAYS)};
    memset(array, 0, span.state_size);
    const gradstep_status status = t->state.start(config, &span);
    if (status)
      return FAIL(&opt->why, status,
                  "the algorithm " NAME " could not start the state of " NAME,
                  opt->algorithm->name, t->name);
    for (int a = 0; a < GRADSTEP_MAX_ARRAYS; a++)
      if (storage->features & FIRST_ARRAY << a) {
        kernels->write(storage, a, at, count, array);
        array += size;
      }
  }
  t->state.start = nullptr;
  return GRADSTEP_OK;
}
