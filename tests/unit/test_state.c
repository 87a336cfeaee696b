/* Reading and writing state by name. */
#include "inspect.h"

#include <float.h>
#include <math.h>

static const struct {
  const char *algorithm, *settings, *array;
  double value; /* after one step with a gradient of 2 */
} names[] = {{"momentum", "", "momentum_buffer", 2},
             {"adagrad", "", "sum", 4},
             {"rmsprop", "", "square_avg", 0.04},
             {"rmsprop", "momentum=0.9", "momentum_buffer", 10},
             {"rmsprop", "centered=1", "grad_avg", 0.02},
             {"adadelta", "", "square_avg", 0.4},
             {"adadelta", "", "acc_delta", 1e-6},
             {"adam", "", "exp_avg", 0.2},
             {"adam", "", "exp_avg_sq", 0.004},
             {"adam", "amsgrad=1", "max_exp_avg_sq", 0.004},
             {"adamax", "", "exp_inf", 2},
             {"lion", "", "exp_avg", 0.02}};

START_TEST(arrays_have_pytorchs_names_and_meanings) {
  trainer *t =
      start(gradstep_find(names[_i].algorithm), F32, names[_i].settings);
  gradstep_tensor *x = add(t, "w", 300);
  step_with(t, 2);
  expect_near(state_at(t, x, names[_i].array, 299) / names[_i].value, 1, 1e-5);
  finish(t);
}
END_TEST

constexpr int COUNT = 300;

static void copy_array(trainer *to, trainer *from, const char *array) {
  double values[COUNT];
  gradstep_type type =
      from->format->type == GRADSTEP_F64 ? GRADSTEP_F64 : GRADSTEP_F32;
  expect_ok(from->opt,
            gradstep_read_state(from->opt, "w", array, type, values, COUNT));
  expect_ok(to->opt,
            gradstep_write_state(to->opt, "w", array, type, values, COUNT));
}

START_TEST(a_run_moves_to_another_optimizer_by_names_alone) {
  const char *arrays[] = {"master", "exp_avg", "average", "exp_avg_sq"};
  for (size_t steps_at = 0; steps_at <= COUNT_OF(arrays); steps_at++) {
    trainer *t = start(gradstep_nadam(), _i, EVERY_STAGE);
    trainer *moved = start(gradstep_nadam(), _i, EVERY_STAGE);
    add_random(t, "w", COUNT);
    add(moved, "w", COUNT);
    train(t, 0, 4);
    for (size_t a = 0; a <= COUNT_OF(arrays); a++) {
      if (a == steps_at)
        expect_ok(moved->opt, gradstep_set_steps(moved->opt, "w", 4));
      if (a < COUNT_OF(arrays))
        copy_array(moved, t, arrays[a]);
    }
    expect_alike(moved, t);
    train(t, 4, 7);
    train(moved, 4, 7);
    expect_alike(moved, t);
    finish(t);
    finish(moved);
  }
}
END_TEST

START_TEST(state_written_before_the_first_step_is_used) {
  const double sum = 3;
  trainer *t =
      start(gradstep_adagrad(), _i, "lr=1 initial_accumulator_value=99");
  gradstep_tensor *x = add(t, "w", 1);
  expect_ok(t->opt, write_state(t, x, "sum", &sum));
  expect_near(step_with(t, 1), -0.5, 1e-9);
  finish(t);
}
END_TEST

START_TEST(writing_the_master_sets_the_weights) {
  const double master = 1.25;
  trainer *t = start(gradstep_sgd(), _i, "");
  gradstep_tensor *x = add(t, "w", 1);
  expect_ok(t->opt, write_state(t, x, "master", &master));
  expect_near(weight(x, 0), master, 0);
  finish(t);
}
END_TEST

START_TEST(a_bad_last_value_writes_none) {
  trainer *t = start(gradstep_adam(), _i, "weight_ema=0.5");
  gradstep_tensor *x = add_random(t, "w", COUNT);
  double values[COUNT] = {}, *last = &values[COUNT - 1];
  for (uint64_t s = 0; s < 2; s++) {
    *last = NAN;
    expect_refused(t, write_state(t, x, "exp_avg", values), "299");
    expect_refused(t, write_state(t, x, "master", values), "master");
    *last = -INFINITY;
    expect_refused(t, write_state(t, x, "average", values), "finite");
    *last = -1;
    expect_refused(t, write_state(t, x, "exp_avg_sq", values), "negative");
    *last = FLT_MAX;
    if (x->type == GRADSTEP_F16)
      expect_refused(t, write_state(t, x, "master", values), "master");
    train(t, s, s + 1);
  }
  finish(t);
}
END_TEST

START_TEST(the_largest_float_does_not_round_to_infinity) {
  const double values[] = {FLT_MAX, 1};
  trainer *t = start(gradstep_adam(), _i, "");
  gradstep_tensor *x = add(t, "w", 2);
  expect_ok(t->opt, write_state(t, x, "exp_avg_sq", values));
  expect_near(state_at(t, x, "exp_avg_sq", 0) / FLT_MAX, 1, 0.125);
  if (x->type != GRADSTEP_F16) {
    expect_ok(t->opt, write_state(t, x, "master", values));
    expect_near(weight(x, 0) / FLT_MAX, 1, 0x1p-8);
  }
  finish(t);
}
END_TEST

START_TEST(wrong_names_types_and_counts_are_refused) {
  const struct {
    const char *tensor, *array;
    gradstep_type type;
    size_t count;
    const char *words;
  } bad[] = {{"missing", "exp_avg", GRADSTEP_F32, 4, "missing"},
             {"w", "velocity", GRADSTEP_F32, 4, "velocity"},
             {"w", "max_exp_avg_sq", GRADSTEP_F32, 4, "max_exp_avg_sq"},
             {"w", "average", GRADSTEP_F32, 4, "average"},
             {"w", "exp_avg", GRADSTEP_F64, 4, "f32"},
             {"w", "exp_avg", GRADSTEP_BF16, 4, "f32"},
             {"w", "exp_avg", GRADSTEP_F32, 3, "3"},
             {"w", "exp_avg", GRADSTEP_F32, 5, "5"}};
  trainer *t = start(gradstep_adam(), BF16, "");
  add(t, "w", 4);
  step_with(t, 1);
  double values[5] = {};
  for (size_t i = 0; i < COUNT_OF(bad); i++) {
    expect_refused(t,
                   gradstep_read_state(t->opt, bad[i].tensor, bad[i].array,
                                       bad[i].type, values, bad[i].count),
                   bad[i].words);
    expect_refused(t,
                   gradstep_write_state(t->opt, bad[i].tensor, bad[i].array,
                                        bad[i].type, values, bad[i].count),
                   bad[i].words);
    expect_near(values[0], 0, 0);
  }
  expect_refused(t, gradstep_set_steps(t->opt, "missing", 1), "missing");
  finish(t);
}
END_TEST

START_TEST(the_largest_step_count_can_be_stepped_and_loaded) {
  trainer *t = start(gradstep_adam(), F32, "");
  add(t, "w", 1);
  expect_refused(t, gradstep_set_steps(t->opt, "w", UINT64_MAX), "");
  expect_ok(t->opt, gradstep_set_steps(t->opt, "w", INT64_MAX));
  step(t);
  resume(t, t);
  finish(t);
}
END_TEST

START_TEST(an_average_written_by_name_outlasts_the_first_step) {
  const double average = 8;
  trainer *t = start(gradstep_sgd(), F32, "weight_ema=0.75");
  gradstep_tensor *x = add(t, "w", 1);
  expect_ok(t->opt, write_state(t, x, "average", &average));
  step_with(t, 0);
  expect_near(state_at(t, x, "average", 0), 6, 0);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, arrays_have_pytorchs_names_and_meanings, 0,
                      COUNT_OF(names));
  add_for_formats(tests, a_run_moves_to_another_optimizer_by_names_alone);
  add_for_formats(tests, state_written_before_the_first_step_is_used);
  add_for_formats(tests, writing_the_master_sets_the_weights);
  add_for_formats(tests, a_bad_last_value_writes_none);
  add_for_formats(tests, the_largest_float_does_not_round_to_infinity);
  tcase_add_test(tests, wrong_names_types_and_counts_are_refused);
  tcase_add_test(tests, the_largest_step_count_can_be_stepped_and_loaded);
  tcase_add_test(tests, an_average_written_by_name_outlasts_the_first_step);
}
