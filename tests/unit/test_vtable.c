/* The built-in algorithms, called directly on the caller's memory. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static gradstep_config config_of(trainer *t) {
  gradstep_config config = {.size = sizeof config};
  expect_ok(nullptr, gradstep_config_init(&config, t->algorithm));
  for (size_t i = 0; i < t->algorithm->setting_count; i++) {
    const char *name = t->algorithm->settings[i].name;
    expect_ok(nullptr,
              gradstep_config_set(&config, name, setting_of(t, nullptr, name)));
  }
  return config;
}

START_TEST(direct_calls_give_the_optimizers_bits) {
  constexpr int COUNT = 1500;
  for (int f = F32; f <= F64; f++) {
    trainer *t = start_recipe(&recipes[_i], f, "");
    const gradstep_algorithm *algorithm = t->algorithm;
    gradstep_tensor *x = add_random(t, "w", COUNT);
    size_t bytes = COUNT * gradstep_type_size(x->type);
    gradstep_config config = config_of(t);
    gradstep_span span = {.size = sizeof span,
                          .type = x->type,
                          .count = COUNT,
                          .weights = allocate(bytes, 1),
                          .gradient = x->gradient};
    expect_ok(nullptr,
              algorithm->state_size(&config, x->type, COUNT, &span.state_size));
    span.state = memset(allocate(span.state_size, 1), 0xff, span.state_size);
    memcpy(span.weights, x->weights, bytes);

    expect_ok(nullptr, algorithm->init(&config, &span));
    for (uint64_t run = 0; run < 2; run++) {
      for (span.step = 1; span.step <= 7; span.step++) {
        train(t, span.step, span.step + 1);
        expect_ok(nullptr, algorithm->step(&config, &span));
      }
      expect_same_bytes(span.weights, x->weights, bytes);
      expect_ok(nullptr, algorithm->reset(&config, &span));
      gradstep_reset(t->opt);
    }
    free(span.weights);
    free(span.state);
    finish(t);
  }
}
END_TEST

static gradstep_config adam_config(void) {
  gradstep_config config = {.size = sizeof config};
  expect_ok(nullptr, gradstep_config_init(&config, gradstep_adam()));
  return config;
}

START_TEST(state_is_the_arrays_in_use_and_never_wraps) {
  const gradstep_algorithm *adam = gradstep_adam();
  gradstep_config config = adam_config();
  size_t bytes;
  expect_ok(nullptr, adam->state_size(&config, GRADSTEP_F32, 10, &bytes));
  ck_assert_uint_eq(bytes, 80);
  expect_ok(nullptr, gradstep_config_set(&config, "amsgrad", 1));
  expect_ok(nullptr, adam->state_size(&config, GRADSTEP_F64, 10, &bytes));
  ck_assert_uint_eq(bytes, 240);

  expect_invalid(nullptr,
                 adam->state_size(&config, GRADSTEP_F32, SIZE_MAX, &bytes), "");
  expect_invalid(
      nullptr,
      adam->state_size(&config, GRADSTEP_F32, SIZE_MAX / 12 + 1, &bytes), "");
  expect_invalid(nullptr, adam->state_size(&config, GRADSTEP_BF16, 1, &bytes),
                 "f32");
  expect_invalid(nullptr, adam->state_size(&config, GRADSTEP_F32, 1, nullptr),
                 "NULL");
  expect_invalid(nullptr, adam->state_size(nullptr, GRADSTEP_F32, 1, &bytes),
                 "NULL");
  ck_assert_uint_eq(bytes, 240);
}
END_TEST

START_TEST(a_bad_config_is_refused_and_unchanged) {
  gradstep_config config = adam_config(), before = config, unsized = {};
  expect_invalid(nullptr, gradstep_config_set(&config, "beta1", 1), "beta1");
  expect_invalid(nullptr, gradstep_config_set(&config, "lr", NAN), "lr");
  expect_invalid(nullptr, gradstep_config_set(&config, "zero_grad", 1),
                 "zero_grad");
  expect_invalid(nullptr, gradstep_config_set(&config, nullptr, 1), "NULL");
  expect_invalid(nullptr, gradstep_config_init(&config, nullptr), "NULL");
  expect_same_bytes(&config, &before, sizeof config);
  expect_invalid(nullptr, gradstep_config_set(nullptr, "lr", 1), "NULL");
  expect_invalid(nullptr, gradstep_config_init(nullptr, gradstep_adam()),
                 "NULL");
  expect_invalid(nullptr, gradstep_config_init(&unsized, gradstep_adam()),
                 "size");
  expect_invalid(nullptr, gradstep_config_set(&unsized, "lr", 1), "");
}
END_TEST

typedef struct {
  float weights[4], gradient[4], state[8], spare[8];
} arrays;

static gradstep_span span_of(arrays *a) {
  return (gradstep_span){.size = sizeof(gradstep_span),
                         .type = GRADSTEP_F32,
                         .count = 4,
                         .weights = a->weights,
                         .gradient = a->gradient,
                         .state = a->state,
                         .state_size = sizeof a->state,
                         .step = 1};
}

START_TEST(a_bad_span_is_refused_and_unchanged) {
  const gradstep_algorithm *adam = gradstep_adam();
  gradstep_config config = adam_config();
  arrays a = {.gradient = {1, 1, 1, 1}, .state = {1}}, before = a;
  gradstep_span span;
#define expect_bad(function, change, words)                                    \
  span = span_of(&a), span.change;                                             \
  expect_invalid(nullptr, adam->function(&config, &span), words)
  expect_bad(step, size = 0, "size");
  expect_bad(step, type = GRADSTEP_F16, "f32");
  expect_bad(step, count = SIZE_MAX, "");
  expect_bad(step, weights = nullptr, "NULL");
  expect_bad(step, gradient = nullptr, "NULL");
  expect_bad(step, state = nullptr, "NULL");
  expect_bad(step, state_size = 31, "31");
  expect_bad(step, step = 0, "step");
  expect_bad(step, gradient = a.weights, "overlap");
  expect_bad(step, weights = a.state + 7, "overlap");
  expect_bad(step, gradient = a.state + 7, "overlap");
  expect_bad(step, weights = (char *)a.spare + 1, "align");
  expect_bad(init, state_size = 31, "31");
  expect_bad(reset, state = nullptr, "NULL");

  span = span_of(&a);
  expect_invalid(nullptr, adam->step(nullptr, &span), "NULL");
  expect_invalid(nullptr, adam->step(&config, nullptr), "NULL");
  expect_same_bytes(&a, &before, sizeof a);
}
END_TEST

START_TEST(a_direct_step_counts_what_it_rejects) {
  gradstep_config config = adam_config();
  arrays a = {.gradient = {NAN, 1, INFINITY, 1}};
  gradstep_span span = span_of(&a);
  expect_status(nullptr, gradstep_adam()->step(&config, &span),
                GRADSTEP_NONFINITE, "2");
  ck_assert(span.rejected == 2 && a.weights[2] == 0 && a.weights[3] < 0);
  expect_near(a.state[3], 0.1, 1e-7); /* the arrays lie in a row */
  expect_near(a.state[7], 0.001, 1e-9);

  a.gradient[0] = a.gradient[2] = 1;
  expect_ok(nullptr, gradstep_adam()->step(&config, &span));
  ck_assert_uint_eq(span.rejected, 0);
}
END_TEST

START_TEST(an_empty_span_needs_no_arrays) {
  gradstep_config config = adam_config();
  gradstep_span span = {.size = sizeof span, .type = GRADSTEP_F64, .step = 1};
  expect_ok(nullptr, gradstep_adam()->init(&config, &span));
  expect_ok(nullptr, gradstep_adam()->step(&config, &span));
}
END_TEST

void add_tests(TCase *tests) {
  add_for_recipes(tests, direct_calls_give_the_optimizers_bits);
  tcase_add_test(tests, state_is_the_arrays_in_use_and_never_wraps);
  tcase_add_test(tests, a_bad_config_is_refused_and_unchanged);
  tcase_add_test(tests, a_bad_span_is_refused_and_unchanged);
  tcase_add_test(tests, a_direct_step_counts_what_it_rejects);
  tcase_add_test(tests, an_empty_span_needs_no_arrays);
}
