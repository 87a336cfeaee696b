/* Small inputs on which other optimizers have gone wrong. */
#include "inspect.h"

#include <math.h>

static const struct {
  const char *algorithm, *settings;
  double start, gradients[2], weights[2];
  size_t steps;
} worked[] = {
    {"momentum", "dampening=0.5 lr=0.1", 0, {1, 1}, {-0.1, -0.24}, 2},
    {"momentum", "ema_momentum=1 lr=1", 0, {1, 1}, {-0.1, -0.29}, 2},
    {"nesterov", "lr=0.1", 0, {1}, {-0.19}, 1},
    {"rmsprop", "eps=0.01 lr=1", 0, {0.1}, {-5}, 1},
    {"rmsprop", "eps=0.01 lr=1 eps_inside=1", 0, {0.1}, {-0.995037}, 1},
    {"adam", "lr=1", 0, {1e-8}, {-0.5}, 1},
    {"adam", "lr=1 eps=1e-8 eps_uncorrected=1", 0, {1e-8}, {-0.0306534}, 1},
    {"adamw", "lr=0.1 weight_decay=0.5", 1, {1}, {0.85}, 1},
    {"adam", "amsgrad=1 lr=1", 0, {1, 0}, {-1, -1.669723}, 2},
    {"adam", "lr=0.1", 0, {1e20}, {-0.1}, 1},
};

START_TEST(worked_examples_hold_before_and_after_a_reset) {
  for (int f = F32; f <= F64; f++) {
    trainer *t =
        start(gradstep_find(worked[_i].algorithm), f, worked[_i].settings);
    gradstep_tensor *x = add(t, "w", 37);
    for (int run = 0; run < 2; run++) {
      fill_weights(x, worked[_i].start);
      for (size_t s = 0; s < worked[_i].steps; s++) {
        step_with(t, worked[_i].gradients[s]);
        for (size_t i = 0; i < x->count; i++)
          expect_near(weight(x, i), worked[_i].weights[s], 1e-6);
      }
      gradstep_reset(t->opt);
    }
    finish(t);
  }
}
END_TEST

START_TEST(centered_variance_never_rounds_below_zero) {
  trainer *t = start(gradstep_rmsprop(), F32, "centered=1 alpha=0.9");
  gradstep_tensor *x = add(t, "w", 64);
  for (size_t i = 0; i < x->count; i++)
    set_gradient(x, i, 0.1 * (double)(i + 1));
  for (int s = 0; s < 300; s++)
    step(t);
  for (size_t i = 0; i < x->count; i++)
    ck_assert(isfinite(weight(x, i)) && weight(x, i) < 0);
  finish(t);
}
END_TEST

START_TEST(each_tensor_counts_its_own_steps) {
  trainer *t = start(gradstep_adam(), _i, "lr=0.1");
  gradstep_tensor *a = add(t, "a", 1), *b = add(t, "b", 1);
  gradstep_tensor *late = add(t, "late", 1);
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "late", nullptr));
  step_with(t, 1);
  expect_near(weight(a, 0), -0.1, 1e-7);
  expect_near(weight(b, 0), -0.1, 1e-7);

  for (int s = 2; s < 1000; s++)
    step(t);
  ck_assert(weight(late, 0) == 0 && steps_of(t, "late") == 0);
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "late", late->gradient));
  step(t);
  expect_near(weight(late, 0), -0.1, 1e-7);
  ck_assert(steps_of(t, "a") == 1000 && steps_of(t, "late") == 1);
  finish(t);
}
END_TEST

START_TEST(step_counts_pass_the_limits_of_float_and_int) {
  const uint64_t counts[] = {1U << 24, INT32_MAX, UINT32_MAX, 1ULL << 53,
                             INT64_MAX};
  for (size_t c = 0; c < COUNT_OF(counts); c++) {
    trainer *t = start_recipe(&recipes[_i], F32, "");
    gradstep_tensor *x = add(t, "w", 3);
    expect_ok(t->opt, gradstep_set_steps(t->opt, "w", counts[c]));
    step_with(t, 1);
    ck_assert(steps_of(t, "w") == counts[c] + 1);
    ck_assert(isfinite(weight(x, 2)) && weight(x, 2) != 0);
    finish(t);
  }
}
END_TEST

START_TEST(one_array_and_its_thirds_give_the_same_bits) {
  constexpr int COUNT = 300;
  const char *names[] = {"a", "b", "c"};
  const size_t cuts[] = {0, 7, 200, COUNT};
  trainer *whole = start_recipe(&recipes[_i], F32, "");
  trainer *thirds = start_recipe(&recipes[_i], F32, "");
  gradstep_tensor *x = add(whole, "w", COUNT);
  float weights[COUNT] = {};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    expect_ok(thirds->opt,
              gradstep_add_f32(thirds->opt, names[i], weights + cuts[i],
                               (float *)x->gradient + cuts[i],
                               cuts[i + 1] - cuts[i]));
  for (uint64_t s = 0; s < 20; s++) {
    train(whole, s, s + 1);
    step(thirds);
  }
  expect_same_bytes(weights, x->weights, sizeof weights);
  finish(whole);
  finish(thirds);
}
END_TEST

/* Some rules cache or multiply up a factor that depends on the step. */
START_TEST(tensors_at_different_steps_do_not_share_coefficients) {
  trainer *both = start_recipe(&recipes[_i], F64, "");
  trainer *alone = start_recipe(&recipes[_i], F64, "");
  add_random(both, "early", 5);
  train(both, 0, 9);
  add_random(both, "late", 5);
  add_random(alone, "late", 5);
  train(both, 9, 18);
  train(alone, 9, 18);
  expect_alike(alone, both);
  finish(both);
  finish(alone);
}
END_TEST

static void expect_standstill(int r, int f, const char *settings, double g) {
  trainer *t = start_recipe(&recipes[r], f, settings);
  if (!t)
    return;
  trainer *untouched = start(gradstep_sgd(), f, "");
  gradstep_tensor *x = add_random(t, "w", 37);
  gradstep_tensor *original = add_random(untouched, "w", 37);
  for (int s = 0; s < 7; s++)
    step_with(t, g);
  expect_same_bytes(x->weights, original->weights,
                    x->count * gradstep_type_size(x->type));
  finish(t);
  finish(untouched);
}

START_TEST(no_gradient_or_no_rate_moves_nothing) {
  for (int f = 0; f < FORMAT_COUNT; f++) {
    expect_standstill(_i, f, "weight_decay=0", 0);
    expect_standstill(_i, f, "lr=0", 0);
    expect_standstill(_i, f, "lr=0", 1);
    expect_standstill(_i, f, "lr_scale=0", 1);
  }
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, worked_examples_hold_before_and_after_a_reset, 0,
                      COUNT_OF(worked));
  tcase_add_test(tests, centered_variance_never_rounds_below_zero);
  add_for_f32_and_f64(tests, each_tensor_counts_its_own_steps);
  add_for_recipes(tests, step_counts_pass_the_limits_of_float_and_int);
  add_for_recipes(tests, one_array_and_its_thirds_give_the_same_bits);
  add_for_recipes(tests, tensors_at_different_steps_do_not_share_coefficients);
  add_for_recipes(tests, no_gradient_or_no_rate_moves_nothing);
}
