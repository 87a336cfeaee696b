/* 16-bit weights: masters and stochastic rounding. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>

constexpr int CODES = 1 << 16;

/* The gap between neighbouring values from 1 to 2. */
static double ulp(const gradstep_tensor *x) {
  return x->type == GRADSTEP_BF16 ? 0x1p-7 : 0x1p-10;
}

START_TEST(small_updates_are_not_lost) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1e-3");
  gradstep_tensor *x = add(t, "w", 1);
  fill_weights(x, 1);
  for (int s = 0; s < 100; s++)
    step_with(t, 1);
  expect_near(state_at(t, x, "master", 0), 0.9, 1e-5);
  expect_near(weight(x, 0), 0.9, ulp(x) / 4);
  finish(t);
}
END_TEST

START_TEST(with_masters_a_run_equals_the_f32_run) {
  const int narrow[] = {BF16,
                        F16,
                        F32_GRADIENT_BF16,
                        F32_GRADIENT_F16,
                        BF16_GRADIENT_F32,
                        F16_GRADIENT_BF16};
  for (size_t n = 0; n < 2 * COUNT_OF(narrow); n++) {
    const char *stages = n % 2 ? EVERY_STAGE : "";
    trainer *wide = start_recipe(&recipes[_i], F32, stages);
    trainer *t = start_recipe(&recipes[_i], narrow[n / 2], stages);
    gradstep_tensor *x = add_random(t, "w", 301), *y = add(wide, "w", 301);
    copy_weights(wide, t);
    for (uint64_t s = 0; s < 10; s++) {
      randomize_gradients(t, s);
      for (size_t i = 0; i < x->count; i++)
        set_gradient(y, i, gradient(x, i));
      step(t);
      step(wide);
    }
    element *actual = elements_of(t, x), *expected = elements_of(wide, y);
    for (size_t i = 0; i < x->count; i++) {
      double binade = ldexp(1, ilogb(fmax(fabs(actual[i].master), 0x1p-14)));
      expect_near(actual[i].weight, actual[i].master,
                  binade * ulp(x) / 2 *
                      (x->type == GRADSTEP_BF16 || x->type == GRADSTEP_F16));
      expected[i].weight = actual[i].weight;
    }
    expect_same_bytes(actual, expected, x->count * sizeof *actual);
    free(actual);
    free(expected);
    finish(t);
    finish(wide);
  }
}
END_TEST

static gradstep_tensor *add_every_code(trainer *t, bool as_weights) {
  gradstep_tensor *x = add(t, "w", CODES);
  uint16_t *codes = as_weights ? x->weights : x->gradient;
  for (size_t i = 0; i < CODES; i++)
    codes[i] = (uint16_t)i;
  return x;
}

START_TEST(a_step_reads_every_gradient_code) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1");
  gradstep_tensor *x = add_every_code(t, false);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE,
                x->gradient_type == GRADSTEP_F16 ? "2048" : "256");
  for (size_t i = 0; i < CODES; i++)
    expect_near(weight(x, i),
                isnormal((float)gradient(x, i)) ? -gradient(x, i) : 0, 0);
  finish(t);
}
END_TEST

START_TEST(a_step_of_zero_keeps_every_weight_code) {
  const int kept[] = {BF16, F16, BF16_STOCHASTIC, F16_STOCHASTIC};
  trainer *t = start(gradstep_sgd(), kept[_i], "");
  gradstep_tensor *x = add_every_code(t, true);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "");
  for (size_t i = 0; i < CODES; i++) {
    uint16_t code = (uint16_t)i;
    double was = value_at(x->type, &code, 0);
    if (fabs(was) < 0x1p-126) /* subnormal as a float, so zero */
      expect_near(weight(x, i), 0, fabs(was));
    else if (isnan(was))
      expect(isnan(weight(x, i)), "NaN %04x became a number", code);
    else
      expect_same_bytes((uint16_t *)x->weights + i, &code, sizeof code);
  }
  finish(t);
}
END_TEST

START_TEST(a_tie_goes_away_from_zero_in_bf16_and_to_even_in_f16) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1");
  gradstep_tensor *x = add(t, "w", 2);
  for (size_t i = 0; i < 2; i++) {
    set_weight(x, i, i ? -1 : 1);
    set_gradient(x, i, -weight(x, i) * ulp(x) / 2);
  }
  step(t);
  double rounded = _i == BF16 ? 1 + ulp(x) : 1;
  ck_assert(weight(x, 0) == rounded && weight(x, 1) == -rounded);
  expect_near(state_at(t, x, "master", 1), -1 - ulp(x) / 2, 0);
  finish(t);
}
END_TEST

START_TEST(overwritten_weights_are_respected) {
  const double written[] = {3, -0.5, 0, -0.0, 0x1p-14, 1};
  trainer *t = start(gradstep_sgd(), _i, "lr=0.01");
  gradstep_tensor *x = add(t, "w", 600);
  for (size_t w = 0; w < COUNT_OF(written); w++) {
    randomize_weights(x);
    train(t, 0, 2); /* leaves remainders of both signs */
    fill_weights(x, written[w]);
    step_with(t, 0);
    element *elements = elements_of(t, x);
    for (size_t i = 0; i < x->count; i++) {
      expect_near(elements[i].weight, written[w], 0);
      expect_near(elements[i].master, written[w],
                  fabs(written[w]) * ulp(x) / 2);
    }
    free(elements);
  }
  finish(t);
}
END_TEST

/* The share of elements that round up, from `from`, when moved by `part` of
 * the `gap` to the next value. */
static double share_rounded_up(int f, double from, double gap, double part) {
  trainer *t = start(gradstep_sgd(), f, "");
  gradstep_tensor *x = add(t, "w", CODES);
  expect_ok(t->opt, gradstep_set(t->opt, "lr", fabs(gap) * part));
  fill_weights(x, from);
  step_with(t, gap > 0 ? -1 : 1);
  size_t up = 0;
  for (size_t i = 0; i < x->count; i++) {
    up += weight(x, i) != from;
    expect(weight(x, i) == from || weight(x, i) == from + gap,
           "%g is no neighbour", weight(x, i));
  }
  finish(t);
  return (double)up / CODES;
}

/* Five standard deviations of the mean of `count` draws. */
static double allowance(double chance, double count) {
  return 5 * sqrt(chance * (1 - chance) / count);
}

START_TEST(stochastic_rounding_is_unbiased) {
  const double parts[] = {1.0 / 512, 0.3, 0.5, 0.97};
  const double gap = _i == F16_STOCHASTIC ? 0x1p-10 : 0x1p-7;
  const double starts[][2] = {
      {1.5, gap},
      {-96, -64 * gap},
      {1, -gap / 2},
      {0x1p-20, fmax(0x1p-20 * gap, gap < 0x1p-7 ? 0x1p-24 : 0)}};
  for (size_t s = 0; s < COUNT_OF(starts); s++)
    for (size_t p = 0; p < COUNT_OF(parts); p++)
      expect_near(share_rounded_up(_i, starts[s][0], starts[s][1], parts[p]),
                  parts[p], allowance(parts[p], CODES));
}
END_TEST

/* Draws that repeated from step to step would move some weights every time. */
START_TEST(draws_are_independent_from_step_to_step) {
  constexpr int STEPS = 256;
  constexpr int COUNT = 2048;
  trainer *t = start(gradstep_sgd(), _i, "");
  gradstep_tensor *x = add(t, "w", COUNT);
  expect_ok(t->opt, gradstep_set(t->opt, "lr", ulp(x) / 4));
  fill_weights(x, 1);
  fill_gradient(x, -1);
  for (int s = 0; s < STEPS; s++)
    step(t);
  double mean = 0, variance = 0, covariance = 0, previous = 0;
  for (size_t i = 0; i < COUNT; i++) {
    double z =
        ((weight(x, i) - 1) / ulp(x) - STEPS / 4.0) / sqrt(STEPS * 0.25 * 0.75);
    mean += z / COUNT;
    variance += z * z / COUNT;
    covariance += z * previous / COUNT;
    previous = z;
  }
  expect_near(mean, 0, 5 / sqrt(COUNT));
  expect_near(variance, 1, 5 * sqrt(2.0 / COUNT));
  expect_near(covariance, 0, 5 / sqrt(COUNT));
  finish(t);
}
END_TEST

static double share_alike(const gradstep_tensor *x, const gradstep_tensor *y) {
  size_t alike = 0;
  for (size_t i = 0; i < x->count; i++)
    alike += weight(x, i) == weight(y, i);
  return (double)alike / (double)x->count;
}

START_TEST(draws_depend_on_the_seed_and_the_name) {
  constexpr int COUNT = 4096;
  const char *seeds[] = {"seed=1", "seed=1", "seed=2"};
  trainer *t[COUNT_OF(seeds)];
  for (size_t i = 0; i < COUNT_OF(seeds); i++) {
    t[i] = start(gradstep_sgd(), _i, seeds[i]);
    fill_weights(add(t[i], i == 1 ? "b" : "a", COUNT), 1);
    fill_weights(add(t[i], i == 1 ? "a" : "b", COUNT), 1);
    expect_ok(t[i]->opt, gradstep_set(t[i]->opt, "lr", ulp(t[i]->tensors) / 2));
    step_with(t[i], -1);
  }
  expect_alike(t[0], t[1]);
  expect_near(share_alike(&t[0]->tensors[0], &t[0]->tensors[1]), 0.5,
              allowance(0.5, COUNT));
  expect_near(share_alike(t[0]->tensors, t[2]->tensors), 0.5,
              allowance(0.5, COUNT));
  for (size_t i = 0; i < COUNT_OF(seeds); i++)
    finish(t[i]);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, small_updates_are_not_lost, BF16, F16 + 1);
  add_for_recipes(tests, with_masters_a_run_equals_the_f32_run);
  tcase_add_loop_test(tests, a_step_reads_every_gradient_code,
                      F32_GRADIENT_BF16, F32_GRADIENT_F16 + 1);
  tcase_add_loop_test(tests, a_step_of_zero_keeps_every_weight_code, 0, 4);
  tcase_add_loop_test(tests,
                      a_tie_goes_away_from_zero_in_bf16_and_to_even_in_f16,
                      BF16, F16 + 1);
  tcase_add_loop_test(tests, overwritten_weights_are_respected, BF16, F16 + 1);
  tcase_add_loop_test(tests, stochastic_rounding_is_unbiased, BF16_STOCHASTIC,
                      F16_STOCHASTIC + 1);
  tcase_add_loop_test(tests, draws_are_independent_from_step_to_step,
                      BF16_STOCHASTIC, F16_STOCHASTIC + 1);
  tcase_add_loop_test(tests, draws_depend_on_the_seed_and_the_name,
                      BF16_STOCHASTIC, F16_STOCHASTIC + 1);
}
