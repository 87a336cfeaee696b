/* A step never writes NaN or infinity. */
#include "inspect.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double poisons[] = {NAN, INFINITY, -INFINITY};

static void expect_finite(const element *e) {
  expect(isfinite(e->weight) && isfinite(e->master) && isfinite(e->average),
         "weight %g, master %g, average %g", e->weight, e->master, e->average);
  for (size_t a = 0; a < GRADSTEP_MAX_ARRAYS; a++)
    expect(isfinite(e->arrays[a]), "state %g", e->arrays[a]);
}

START_TEST(a_rejected_weight_trains_on_afterwards) {
  const double first[] = {NAN, 1e21};
  trainer *t = start(gradstep_adam(), F32, "lr=0.1");
  gradstep_tensor *x = add(t, "w", 1);
  set_gradient(x, 0, first[_i]);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "w");
  ck_assert(gradstep_step_taken(t->opt));
  ck_assert(weight(x, 0) == 0 && state_at(t, x, "exp_avg", 0) == 0 &&
            state_at(t, x, "exp_avg_sq", 0) == 0);
  /* Fresh moments under the corrections of steps 2 and 3. */
  expect_near(step_with(t, 1), -0.0744137, 1e-6);
  expect_near(step_with(t, 1), -0.1602599, 1e-6);
  finish(t);
}
END_TEST

static void poison_some(int r, int f, const char *settings) {
  /* 14 places, the last element too */
  constexpr int COUNT = 300;
  constexpr int STRIDE = 23;
  trainer *t = start_recipe(&recipes[r], f, settings);
  if (!t)
    return;
  trainer *clean = start_recipe(&recipes[r], f, settings);
  gradstep_tensor *x = add_random(t, "layer.7", COUNT);
  gradstep_tensor *y = add_random(clean, "layer.7", COUNT);
  train(t, 0, 2);
  train(clean, 0, 3);

  element *before = elements_of(t, x);
  randomize_gradients(t, 2);
  for (size_t i = 0; i < COUNT; i += STRIDE)
    set_gradient(x, i, poisons[i % COUNT_OF(poisons)]);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "layer.7");
  expect(strstr(gradstep_error(t->opt), "14"), "no count in \"%s\"",
         gradstep_error(t->opt));

  /* A block's 8-bit codes hang on its largest value, so on the neighbours. */
  size_t compared = setting_of(t, nullptr, "state_bits") == 8
                        ? offsetof(element, arrays)
                        : sizeof(element);
  element *after = elements_of(t, x), *stepped = elements_of(clean, y);
  for (size_t i = 0; i < COUNT; i++) {
    expect_finite(&after[i]);
    if (i % STRIDE)
      expect_same_bytes(&after[i], &stepped[i], compared);
    else
      expect_same_bytes(&after[i], &before[i], sizeof(element));
  }
  free(before);
  free(after);
  free(stepped);
  finish(t);
  finish(clean);
}

START_TEST(only_the_poisoned_elements_stay_behind) {
  for (int f = 0; f < FORMAT_COUNT; f++) {
    poison_some(_i, f, "");
    poison_some(_i, f, "weight_ema=0.5 weight_decay=0.1 grad_scale=2");
  }
}
END_TEST

START_TEST(every_lane_is_guarded) {
  constexpr int COUNT = 71;
  for (size_t lane = 0; lane < COUNT; lane++) {
    trainer *t = start(gradstep_sgd(), _i, "lr=1 zero_grad=1");
    gradstep_tensor *x = add(t, "w", COUNT);
    fill_gradient(x, 1);
    set_gradient(x, lane, NAN);
    expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "1 of");
    for (size_t i = 0; i < COUNT; i++) {
      expect_near(weight(x, i), i == lane ? 0 : -1, 0);
      expect_near(gradient(x, i), 0, 0);
    }
    finish(t);
  }
}
END_TEST

/* A gradient whose square overflows spoils the state, but not the weight. */
START_TEST(every_lane_of_the_state_is_guarded) {
  constexpr int COUNT = 71;
  for (size_t lane = 0; lane < COUNT; lane++) {
    trainer *t = start(gradstep_adagrad(), _i, "lr=1");
    gradstep_tensor *x = add(t, "w", COUNT);
    expect_ok(t->opt, gradstep_set(t->opt, "grad_scale", 0x1p50));
    fill_gradient(x, 1);
    set_gradient(x, lane, x->type == GRADSTEP_F64 ? 0x1p500 : 0x1p15);
    expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "1 of");
    for (size_t i = 0; i < COUNT; i++)
      expect_near(weight(x, i), i == lane ? 0 : -1, 0);
    expect_near(state_at(t, x, "sum", lane), 0, 0);
    finish(t);
  }
}
END_TEST

static double largest(gradstep_type type) {
  const double values[] = {[GRADSTEP_F32] = FLT_MAX,
                           [GRADSTEP_F64] = DBL_MAX,
                           [GRADSTEP_BF16] = 0x1.fep127,
                           [GRADSTEP_F16] = 65504};
  return values[type];
}

/* The 16-bit formats end below f32: a finite master can round to infinity. */
START_TEST(a_weight_stops_at_the_end_of_its_range) {
  trainer *t = start(gradstep_sgd(), _i, "");
  gradstep_tensor *x = add(t, "w", 40);
  double top = largest(x->type);
  double push = fmin(top, largest(x->gradient_type));
  expect_ok(t->opt, gradstep_set(t->opt, "lr", top / push / 1500));
  fill_weights(x, top);
  fill_gradient(x, -push);
  gradstep_status status = GRADSTEP_OK;
  for (int s = 0; s < 20 && status == GRADSTEP_OK; s++) {
    status = gradstep_step(t->opt);
    for (size_t i = 0; i < x->count; i++)
      expect_near(weight(x, i), top, 0);
  }
  ck_assert_int_eq(status, GRADSTEP_NONFINITE);
  finish(t);
}
END_TEST

static double extreme(rng *r, gradstep_type type) {
  const double scales[] = {1, 0.99, 0.5, 1e-3, 0};
  double top = largest(type), sign = random_below(r, 2) ? 1 : -1;
  double size = random_below(r, 2) ? top : sqrt(top) * 30;
  return sign * size * scales[random_below(r, COUNT_OF(scales))];
}

START_TEST(extreme_values_leave_everything_finite) {
  rng r = {(uint64_t)_i};
  for (int f = 0; f < FORMAT_COUNT; f++) {
    trainer *t = start_recipe(&recipes[_i], f, "lr=1 weight_ema=0.5");
    if (!t)
      continue;
    gradstep_tensor *x = add(t, "w", 150);
    for (int s = 0; s < 6; s++) {
      for (size_t i = 0; i < x->count; i++) {
        if (s % 3 == 0)
          set_weight(x, i, extreme(&r, x->type));
        set_gradient(x, i, extreme(&r, x->gradient_type));
      }
      gradstep_status status = gradstep_step(t->opt);
      ck_assert(status == GRADSTEP_OK || status == GRADSTEP_NONFINITE);
      element *elements = elements_of(t, x);
      for (size_t i = 0; i < x->count; i++)
        expect_finite(&elements[i]);
      free(elements);
    }
    finish(t);
  }
}
END_TEST

START_TEST(a_weight_that_is_not_finite_is_reported_and_left) {
  for (size_t p = 0; p < COUNT_OF(poisons); p++) {
    trainer *t = start(gradstep_momentum(), _i, "lr=1");
    gradstep_tensor *x = add(t, "w", 20);
    set_weight(x, 5, poisons[p]);
    fill_gradient(x, 1);
    expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "1 of");
    ck_assert(p ? weight(x, 5) == poisons[p] : isnan(weight(x, 5)));
    ck_assert(weight(x, 4) == -1 && state_at(t, x, "momentum_buffer", 5) == 0);
    finish(t);
  }
}
END_TEST

/* With eps = 0 a lane of padding works out 0 / 0. */
START_TEST(lanes_past_the_end_are_not_counted) {
  trainer *t = start(gradstep_adam(), _i, "eps=0 lr=0.5");
  add(t, "w", 3);
  expect_near(step_with(t, 1), -0.5, 1e-2);
  finish(t);
}
END_TEST

START_TEST(clipping_by_value_does_not_hide_a_nan) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1 max_grad_value=0.5");
  gradstep_tensor *x = add(t, "w", 2);
  set_gradient(x, 0, NAN);
  set_gradient(x, 1, 2);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "w");
  ck_assert(weight(x, 0) == 0 && weight(x, 1) == -0.5);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_rejected_weight_trains_on_afterwards, 0, 2);
  add_for_recipes(tests, only_the_poisoned_elements_stay_behind);
  add_for_formats(tests, every_lane_is_guarded);
  add_for_formats(tests, every_lane_of_the_state_is_guarded);
  add_for_formats(tests, a_weight_stops_at_the_end_of_its_range);
  add_for_recipes(tests, extreme_values_leave_everything_finite);
  add_for_formats(tests, a_weight_that_is_not_finite_is_reported_and_left);
  add_for_formats(tests, lanes_past_the_end_are_not_counted);
  add_for_formats(tests, clipping_by_value_does_not_hide_a_nan);
}
