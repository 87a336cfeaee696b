/* The size and the start of an algorithm's state, from its table of arrays. */
#include <string.h>

#include "algorithms/algorithms.h"
#include "kernels/types.h"
#include "platform/fpmode.h"

static double value_of(const gradstep_config *config, const char *setting) {
  return config->values[gradstep_setting_index(config->algorithm, setting)];
}

/* By its bits, so that the floating-point mode has no say. */
static bool is_zero(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits << 1 == 0;
}

unsigned gradstep_arrays_in_use(const gradstep_config *config) {
  unsigned arrays = 0;
  for (size_t a = 0; a < config->algorithm->array_count; a++) {
    const char *needs = ROW(config->algorithm->arrays, a)->needs;
    arrays |= (unsigned)(!needs || !is_zero(value_of(config, needs))) << a;
  }
  return arrays;
}

unsigned gradstep_arrays_flagged(const gradstep_algorithm *algorithm,
                                 unsigned flag) {
  unsigned arrays = 0;
  for (size_t a = 0; a < algorithm->array_count; a++)
    arrays |= (unsigned)((ROW(algorithm->arrays, a)->flags & flag) != 0) << a;
  return arrays;
}

static double initial_value(const gradstep_config *config, size_t array) {
  const char *initial = ROW(config->algorithm->arrays, array)->initial;
  return initial ? value_of(config, initial) : 0;
}

bool gradstep_arrays_start_at_zero(const gradstep_config *config) {
  for (size_t a = 0; a < config->algorithm->array_count; a++)
    if (!is_zero(initial_value(config, a)))
      return false;
  return true;
}

static gradstep_status measure(const gradstep_config *config,
                               gradstep_type type, size_t count,
                               unsigned *arrays, size_t *bytes) {
  TRY(gradstep_check_config(config));
  if (type != compute_type(type))
    return REFUSE(nullptr,
                  "the vtable works on f32 and f64, not %s: an optimizer takes "
                  "the 16-bit types",
                  type_name(type));
  TRY(check_count(nullptr, count));
  *arrays = gradstep_arrays_in_use(config);
  *bytes = 0;
  for (unsigned left = *arrays; left; left &= left - 1)
    *bytes += count * type_size(type);
  return GRADSTEP_OK;
}

gradstep_status gradstep_arrays_size(const gradstep_config *config,
                                     gradstep_type type, size_t count,
                                     size_t *bytes) {
  unsigned arrays;
  return bytes ? measure(config, type, count, &arrays, bytes)
               : REFUSE(nullptr, "the pointer for the size is NULL");
}

gradstep_status gradstep_check_state(const gradstep_config *config,
                                     const gradstep_span *span,
                                     unsigned *arrays) {
  if (!span)
    return REFUSE(nullptr, "the span is NULL");
  if (span->size < offsetof(gradstep_span, pass) + sizeof(void *))
    return REFUSE(nullptr,
                  "the span's size must be sizeof(gradstep_span), not %zu",
                  span->size);
  size_t bytes = 0;
  TRY(measure(config, span->type, span->count, arrays, &bytes));
  if (span->state_size < bytes)
    return REFUSE(
        nullptr,
        "the span's state_size is %zu, but these settings need %zu bytes",
        span->state_size, bytes);
  if (overlap(span->state, bytes, span->weights,
              span->weights ? span->count * type_size(span->type) : 0) ||
      overlap(span->state, bytes, span->gradient,
              span->gradient ? span->count * type_size(span->type) : 0))
    return REFUSE(nullptr, "the state overlaps the weights or the gradient");
  return check_array(nullptr, "the state", span->state, span->type,
                     *arrays ? span->count : 0);
}

gradstep_status gradstep_arrays_init(const gradstep_config *config,
                                     gradstep_span *span) {
  unsigned arrays;
  TRY(gradstep_check_state(config, span, &arrays));
  const fp_mode callers = fp_enter();
  for (size_t a = 0, at = 0; arrays >> a; a++) {
    const double value = initial_value(config, a);
    for (const size_t end = at + (arrays >> a & 1) * span->count; at < end;
         at++)
      if (span->type == GRADSTEP_F64)
        ((double *)span->state)[at] = value;
      else
        ((float *)span->state)[at] = (float)value;
  }
  fp_leave(callers);
  return GRADSTEP_OK;
}
