/* State kept in 16 or 8 bits. Run the suite by itself to see its figures. */
#include "inspect.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const int narrow[] = {F32_STATE_16, F32_STATE_8};

static double mean_of_array(trainer *t, size_t array) {
  element *elements = elements_of(t, t->tensors);
  double sum = 0;
  for (size_t i = 0; i < t->tensors->count; i++)
    sum += elements[i].arrays[array];
  free(elements);
  return sum / (double)t->tensors->count;
}

START_TEST(rounding_the_state_is_unbiased) {
  trainer *t = start(gradstep_adam(), narrow[_i], "");
  add(t, "w", 1 << 16);
  step_with(t, -3.3);
  /* Five standard deviations: one draw's is at most half the relative gap. */
  double allowance = 5 * (_i ? 0x1p-2 : 0x1p-7) / 2 / 256;
  expect_near(mean_of_array(t, 0) / -0.33, 1, allowance);
  expect_near(mean_of_array(t, 1) / 0.01089, 1, allowance);
  finish(t);
}
END_TEST

/* Rounded to nearest, 0.999 times a moment would be that moment again. */
START_TEST(a_slow_moment_decays) {
  trainer *t = start(gradstep_adam(), narrow[_i], "");
  gradstep_tensor *x = add(t, "w", 2048);
  step_with(t, 1);
  fill_gradient(x, 0);
  for (int s = 0; s < 1000; s++)
    step(t);
  expect_near(mean_of_array(t, 1) / (1e-3 * pow(0.999, 1000)), 1, 0.05);
  finish(t);
}
END_TEST

START_TEST(an_accumulator_keeps_growing) {
  trainer *t = start(gradstep_adagrad(), narrow[_i], "");
  fill_gradient(add(t, "w", 2048), 1);
  for (int s = 0; s < 3000; s++)
    step(t);
  expect_near(mean_of_array(t, 0) / 3000, 1, 0.1);
  finish(t);
}
END_TEST

START_TEST(a_small_second_moment_never_becomes_zero) {
  trainer *t = start(gradstep_adam(), narrow[_i], "eps=1e-30 lr=1");
  gradstep_tensor *x = add(t, "w", GRADSTEP_BLOCK);
  for (size_t i = 0; i < x->count; i++)
    set_gradient(x, i, ldexp(1, 45 - (int)(i % 100)));
  step(t);
  element *elements = elements_of(t, x);
  for (size_t i = 0; i < x->count; i++) {
    double exact = 1e-3 * gradient(x, i) * gradient(x, i);
    expect(elements[i].arrays[1] > 0.75 * exact, "%g for %g",
           elements[i].arrays[1], exact);
  }
  free(elements);
  finish(t);
}
END_TEST

START_TEST(a_weight_that_never_had_a_gradient_never_moves) {
  trainer *t = start_recipe(&recipes[_i], F32_STATE_8, "weight_decay=0");
  if (!t)
    return;
  gradstep_tensor *x = add(t, "w", 40);
  set_gradient(x, 0, 1000);
  for (int s = 0; s < 10; s++)
    step(t);
  for (size_t i = 1; i < x->count; i++)
    expect_near(weight(x, i), 0, 0);
  finish(t);
}
END_TEST

constexpr int COUNT = 4 * GRADSTEP_BLOCK;
constexpr int STEPS = 2000;

/* Each block has sizes from 1 down to 1e-6, in a scattered order. */
static double six_decades(size_t i) {
  return pow(10,
             -6.0 * (double)(i * 37 % GRADSTEP_BLOCK) / (GRADSTEP_BLOCK - 1));
}

static double noise(rng *r) { return random_between(r, -1, 1); }
static double steady(rng *r) { return random_between(r, 0.9, 1.1); }
static double rare(rng *r) { return random_below(r, 100) ? 0 : noise(r); }

static double largest_step(int f, double (*draw)(rng *)) {
  trainer *t = start(gradstep_adam(), f, "lr=1");
  gradstep_tensor *x = add(t, "w", COUNT);
  double sizes[COUNT], largest = 0;
  for (size_t i = 0; i < COUNT; i++)
    sizes[i] = six_decades(i);
  rng r = {1};
  for (int s = 0; s < STEPS; s++) {
    fill_weights(x, 0);
    for (size_t i = 0; i < COUNT; i++)
      set_gradient(x, i, sizes[i] * draw(&r));
    step(t);
    for (size_t i = 0; i < COUNT; i++)
      largest = fmax(largest, fabs(weight(x, i)));
  }
  finish(t);
  return largest;
}

START_TEST(no_8_bit_adam_step_is_over_three_times_lr) {
  double (*draw)(rng *) = _i ? steady : noise;
  double largest = largest_step(F32_STATE_8, draw);
  printf("Largest Adam step, %s gradients: %.2f lr in 8 bits, %.2f lr in f32\n",
         _i ? "steady" : "noisy", largest, largest_step(F32, draw));
  ck_assert_double_le(largest, 3);
}
END_TEST

/* A lone gradient takes f32 itself to (1 - beta1) / sqrt(1 - beta2) = 3.16. */
START_TEST(rare_gradients_step_little_further_in_8_bits_than_in_f32) {
  double largest = largest_step(F32_STATE_8, rare),
         full = largest_step(F32, rare);
  printf(
      "Largest Adam step, rare gradients: %.2f lr in 8 bits, %.2f lr in f32\n",
      largest, full);
  ck_assert_double_le(largest, 1.5 * full);
}
END_TEST

/* The final loss on a bowl whose curvatures span six decades. */
static double quadratic_loss(int f, double lr, double noisiness) {
  trainer *t = start(gradstep_adam(), f, "");
  expect_ok(t->opt, gradstep_set(t->opt, "lr", lr));
  gradstep_tensor *x = add_random(t, "w", COUNT);
  double curvatures[COUNT], loss = 0;
  for (size_t i = 0; i < COUNT; i++)
    curvatures[i] = six_decades(i);
  rng r = {2};
  for (int s = 0; s < STEPS; s++) {
    for (size_t i = 0; i < COUNT; i++)
      set_gradient(x, i,
                   curvatures[i] * (weight(x, i) + noisiness * noise(&r)));
    step(t);
  }
  for (size_t i = 0; i < COUNT; i++)
    loss += curvatures[i] * weight(x, i) * weight(x, i) / 2;
  finish(t);
  return loss;
}

static const struct {
  double lr, noisiness;
} bowls[] = {{1e-3, 0}, {1e-3, 0.1}, {1e-2, 0.1}};

START_TEST(a_badly_conditioned_quadratic_ends_within_twice_f32s_loss) {
  double lr = bowls[_i].lr, noisiness = bowls[_i].noisiness;
  double full = quadratic_loss(F32, lr, noisiness);
  for (size_t n = 0; n < COUNT_OF(narrow); n++) {
    double ratio = quadratic_loss(narrow[n], lr, noisiness) / full;
    printf("Quadratic, lr %g, noise %g: %s ends at %.2f times f32's %.3g\n", lr,
           noisiness, formats[narrow[n]].name, ratio, full);
    ck_assert_double_le(ratio, 2);
  }
}
END_TEST

/* Here every format reaches the bottom and then jitters, by many decades from
 * one step to the next, so a ratio of two losses would say nothing. */
START_TEST(a_quadratic_without_noise_is_solved) {
  ck_assert_double_le(quadratic_loss(narrow[_i], 1e-2, 0), 1e-5); /* from 12 */
}
END_TEST

START_TEST(senseless_combinations_are_refused) {
  double d[2];
  trainer *t = start(gradstep_rmsprop(), narrow[_i], "");
  double bits = setting_of(t, nullptr, "state_bits");
  expect_refused(t, gradstep_add_f64(t->opt, "w", d, d + 1, 1), "f64");
  expect_refused(t, gradstep_set(t->opt, "centered", 1), "state_bits");
  configure(t, nullptr, "state_bits=32 centered=1");
  expect_refused(t, gradstep_set(t->opt, "state_bits", bits), "grad_avg");
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, rounding_the_state_is_unbiased, 0, 2);
  tcase_add_loop_test(tests, a_slow_moment_decays, 0, 2);
  tcase_add_loop_test(tests, an_accumulator_keeps_growing, 0, 2);
  tcase_add_loop_test(tests, a_small_second_moment_never_becomes_zero, 0, 2);
  add_for_recipes(tests, a_weight_that_never_had_a_gradient_never_moves);
  tcase_add_loop_test(tests, no_8_bit_adam_step_is_over_three_times_lr, 0, 2);
  tcase_add_test(tests,
                 rare_gradients_step_little_further_in_8_bits_than_in_f32);
  tcase_add_loop_test(tests,
                      a_badly_conditioned_quadratic_ends_within_twice_f32s_loss,
                      0, COUNT_OF(bowls));
  tcase_add_loop_test(tests, a_quadratic_without_noise_is_solved, 0, 2);
  tcase_add_loop_test(tests, senseless_combinations_are_refused, 0, 2);
}
