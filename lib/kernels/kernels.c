/* Compiled once for each tier and compute type, as the table KERNELS. */
#include "kernels/kernels.h"

#include "kernels/access.h"
#include "kernels/norm.h"
#include "kernels/tiled.h"
#include "rules/all.h"

INLINE struct traits traits_of(const gradstep_array *arrays, size_t count) {
  struct traits traits = {.arrays = (int)count, .order = IN_PAIRS};
  UNROLL
  for (size_t a = 0; a < count; a++) {
    traits.always += !arrays[a].needs;
    traits.divides |= (arrays[a].flags & GRADSTEP_MAGNITUDE) != 0;
  }
  return traits;
}

/* Binds a rule's own types to the sweep's. */
#define INSTANTIATE(x)                                                         \
  static_assert(sizeof(struct x) <= COEFFICIENT_BYTES, "too many");            \
                                                                               \
  static void x##_coefficients(struct gradstep_pass *pass) {                   \
    *(struct x *)pass->coefficients =                                          \
        x##_prepare(pass->config->values, pass->step);                         \
  }                                                                            \
                                                                               \
  INLINE void x##_rule(const void *k, struct elements *e, size_t) {            \
    x##_update(*(const struct x *)k, e);                                       \
  }                                                                            \
                                                                               \
  static size_t x##_sweep(const struct gradstep_pass *pass,                    \
                          const struct run *run, size_t i) {                   \
    const struct x k = *(const struct x *)pass->coefficients;                  \
    return sweep_fitted(pass, run, i, x##_rule, &k,                            \
                        traits_of(x##_arrays, COUNT(x##_arrays)));             \
  }
RULES(INSTANTIATE)

static void step(struct gradstep_pass *pass, size_t rule) {
#define DESCRIBE(x)                                                            \
  {x##_coefficients, {.sweep = x##_sweep, .update = x##_rule}},
  static const struct {
    void (*prepare)(struct gradstep_pass *pass);
    struct rule rule;
  } rules[] = {RULES(DESCRIBE)};

  if (!pass->prepared)
    rules[rule].prepare(pass);
  pass->prepared = true;
  walk(pass, &rules[rule].rule);
}

const struct kernels KERNELS = {.step = step,
                                .step_tiled = step_tiled,
                                .squares = squares,
                                .convert = convert,
                                .read = read_part,
                                .write = write_part};
