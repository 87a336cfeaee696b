#include "testing.h"

#include <math.h>
#include <string.h>

constexpr int SCHEDULE_COUNT = 6;

static double factor(int schedule, uint64_t step, uint64_t warmup,
                     uint64_t total) {
  const double factors[SCHEDULE_COUNT] = {
      gradstep_schedule_constant(step, warmup),
      gradstep_schedule_linear(step, warmup, total, 0.1),
      gradstep_schedule_cosine(step, warmup, total, 0.1),
      gradstep_schedule_step(step, warmup, 7, 0.5),
      gradstep_schedule_exponential(step, warmup, 0.9),
      gradstep_schedule_wsd(step, warmup, total, 20, 0.1)};
  return factors[schedule];
}

START_TEST(each_warms_up_to_1_and_then_never_rises) {
  for (uint64_t warmup = 0; warmup < 12; warmup++) {
    for (uint64_t s = 0; s < warmup; s++)
      expect_near(factor(_i, s, warmup, 100), (double)(s + 1) / (double)warmup,
                  0);
    double previous = factor(_i, warmup, warmup, 100);
    expect_near(previous, 1, 0);
    for (uint64_t s = warmup; s < 120; s++) {
      double now = factor(_i, s, warmup, 100);
      expect(now >= 0 && now <= previous, "%g after %g", now, previous);
      previous = now;
    }
  }
}
END_TEST

START_TEST(the_largest_counts_stay_in_range) {
  const uint64_t steps[] = {0, 1ULL << 32, 1ULL << 63, UINT64_MAX - 1,
                            UINT64_MAX};
  for (size_t s = 0; s < COUNT_OF(steps); s++) {
    expect_near(factor(_i, steps[s], 0, UINT64_MAX), 0.5, 0.5);
    expect_near(factor(_i, steps[s], UINT64_MAX - 30, UINT64_MAX), 0.5, 0.5);
  }
}
END_TEST

START_TEST(each_decay_follows_its_formula) {
  const double pi = acos(-1);
  for (uint64_t s = 10; s < 1200; s++) {
    double since = (double)(s - 10), done = fmin(since / 1000, 1);
    double late = fmin(fmax((since - 800) / 200, 0), 1);
    expect_near(gradstep_schedule_constant(s, 10), 1, 0);
    expect_near(gradstep_schedule_linear(s, 10, 1010, 0.2), 1 - 0.8 * done,
                1e-15);
    expect_near(gradstep_schedule_cosine(s, 10, 1010, 0.2),
                0.2 + 0.4 * (1 + cos(pi * done)), 1e-15);
    expect_near(gradstep_schedule_step(s, 10, 30, 0.5),
                pow(0.5, floor(since / 30)), 0);
    expect_near(gradstep_schedule_exponential(s, 10, 0.99) / pow(0.99, since),
                1, 1e-13);
    expect_near(gradstep_schedule_wsd(s, 10, 1010, 200, 0.2), 1 - 0.8 * late,
                1e-15);
  }
}
END_TEST

START_TEST(a_decay_ends_exactly_at_its_last_value) {
  expect_near(gradstep_schedule_linear(50, 5, 50, 0.1), 0.1, 0);
  expect_near(gradstep_schedule_cosine(50, 5, 50, 0), 0, 0);
  expect_near(gradstep_schedule_wsd(50, 5, 50, 45, 0.1), 0.1, 0);
}
END_TEST

#define expect_nan(call, words)                                                \
  expect(isnan(call) && strstr(gradstep_error(nullptr), words),                \
         "%s said \"%s\"", #call, gradstep_error(nullptr))

START_TEST(bad_arguments_give_nan_and_a_sentence) {
  const double fractions[] = {-0.1, 1.1, NAN};
  for (size_t i = 0; i < COUNT_OF(fractions); i++) {
    expect_nan(gradstep_schedule_linear(0, 5, 10, fractions[i]), "last");
    expect_nan(gradstep_schedule_step(0, 5, 10, fractions[i]), "gamma");
    expect_nan(gradstep_schedule_cosine(0, 5, 10, fractions[i]), "last");
    expect_nan(gradstep_schedule_exponential(0, 5, fractions[i]), "gamma");
    expect_nan(gradstep_schedule_wsd(0, 5, 10, 2, fractions[i]), "last");
  }
  expect_nan(gradstep_schedule_linear(0, 11, 10, 0), "total");
  expect_nan(gradstep_schedule_step(0, 5, 0, 0.5), "period");
  expect_nan(gradstep_schedule_cosine(0, 11, 10, 0), "total");
  expect_nan(gradstep_schedule_wsd(0, 5, 10, 6, 0), "decay");
  expect_nan(gradstep_schedule_wsd(0, 5, 10, UINT64_MAX, 0), "decay");
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, each_warms_up_to_1_and_then_never_rises, 0,
                      SCHEDULE_COUNT);
  tcase_add_loop_test(tests, the_largest_counts_stay_in_range, 0,
                      SCHEDULE_COUNT);
  tcase_add_test(tests, each_decay_follows_its_formula);
  tcase_add_test(tests, a_decay_ends_exactly_at_its_last_value);
  tcase_add_test(tests, bad_arguments_give_nan_and_a_sentence);
}
