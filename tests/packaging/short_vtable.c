/* An algorithm compiled against a header whose vtable ends before `data`. */
#include "testing.h"

#include <stdlib.h>
#include <string.h>

/* Spelled out, not derived from the header: this layout must work for ever. */
typedef struct {
  size_t size;
  const char *name;
  const gradstep_setting *settings;
  size_t setting_count;
  const gradstep_array *arrays;
  size_t array_count;
  gradstep_status (*state_size)(const gradstep_config *, gradstep_type, size_t,
                                size_t *);
  gradstep_status (*init)(const gradstep_config *, gradstep_span *);
  gradstep_status (*step)(const gradstep_config *, gradstep_span *);
  gradstep_status (*reset)(const gradstep_config *, gradstep_span *);
} short_vtable;

static gradstep_status step_along_sum(const gradstep_config *config,
                                      gradstep_span *span) {
  double *weights = span->weights, *sum = span->state;
  const double *gradient = span->gradient;
  for (size_t i = 0; i < span->count; i++) {
    sum[i] += gradient[i];
    weights[i] -= config->values[0] * sum[i];
  }
  return GRADSTEP_OK;
}

static const gradstep_setting lr = {sizeof lr, "lr", 0.5, 0, 1, 0};
static const gradstep_array sum = {sizeof sum, "sum", nullptr, nullptr, 0};

/* Exactly `size` bytes on the heap, where ASan sees a read past the end. */
static void *vtable_of_size(size_t size) {
  const short_vtable whole = {.size = size,
                              .name = "summing",
                              .settings = &lr,
                              .setting_count = 1,
                              .arrays = &sum,
                              .array_count = 1,
                              .state_size = gradstep_arrays_size,
                              .init = gradstep_arrays_init,
                              .step = step_along_sum,
                              .reset = gradstep_arrays_init};
  return memcpy(allocate(1, size), &whole, size);
}

START_TEST(a_shorter_vtable_steps_and_resets) {
  ck_assert_uint_lt(sizeof(short_vtable), sizeof(gradstep_algorithm));
  void *algorithm = vtable_of_size(sizeof(short_vtable));
  double weight = 0, gradient = 1;
  gradstep_optimizer *opt;
  expect_ok(nullptr, gradstep_create(&opt, algorithm));
  expect_ok(opt, gradstep_add_f64(opt, "w", &weight, &gradient, 1));

  expect_ok(opt, gradstep_step(opt));
  expect_ok(opt, gradstep_step(opt));
  expect_near(weight, -1.5, 0);
  gradstep_reset(opt);
  expect_ok(opt, gradstep_step(opt));
  expect_near(weight, -2, 0);

  gradstep_destroy(opt);
  free(algorithm);
}
END_TEST

START_TEST(a_vtable_without_all_four_functions_is_refused) {
  void *algorithm = vtable_of_size(offsetof(short_vtable, reset));
  gradstep_optimizer *opt;
  expect_invalid(nullptr, gradstep_create(&opt, algorithm), "size");
  free(algorithm);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_shorter_vtable_steps_and_resets);
  tcase_add_test(tests, a_vtable_without_all_four_functions_is_refused);
}
