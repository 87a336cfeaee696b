#include "inspect.h"

#include <math.h>
#include <string.h>

START_TEST(listed_defaults_are_the_values_in_force) {
  trainer *t = start(gradstep_find(recipes[_i].algorithm), F32, "");
  const gradstep_setting *s;
  size_t count = 0;
  for (; (s = gradstep_setting_at(t->opt, count)); count++) {
    if (count < t->algorithm->setting_count)
      ck_assert_str_eq(s->name, t->algorithm->settings[count].name);
    for (size_t earlier = 0; earlier < count; earlier++)
      ck_assert_str_ne(s->name, gradstep_setting_at(t->opt, earlier)->name);
    expect_near(setting_of(t, nullptr, s->name), s->initial, 0);
    expect_ok(t->opt, gradstep_set(t->opt, s->name, s->initial));
  }
  ck_assert_uint_gt(count, t->algorithm->setting_count);
  finish(t);
}
END_TEST

START_TEST(values_out_of_range_are_refused_by_name) {
  trainer *t = start(gradstep_find(recipes[_i].algorithm), F32, "");
  const gradstep_setting *s;
  buffer before = snapshot_of(t);
  for (size_t i = 0; (s = gradstep_setting_at(t->opt, i)); i++) {
    const double bad[] = {
        NAN,
        INFINITY,
        -INFINITY,
        s->flags & GRADSTEP_ABOVE_MIN ? s->min : s->min - 1e-9,
        s->flags & GRADSTEP_BELOW_MAX ? s->max : nextafter(s->max, INFINITY),
        s->flags & GRADSTEP_WHOLE ? s->min + 0.5 : NAN};
    for (size_t b = 0; b < COUNT_OF(bad); b++)
      expect_invalid(t->opt, gradstep_set(t->opt, s->name, bad[b]), s->name);
  }
  expect_same(snapshot_of(t), before);
  finish(t);
}
END_TEST

START_TEST(a_sentence_has_the_value_and_what_is_allowed) {
  trainer *t = start(gradstep_adam(), F32, "");
  double value = 7;
  expect_refused(t, gradstep_set(t->opt, "beta1", 1.5), "1.5");
  expect_refused(t, gradstep_set(t->opt, "beta1", 1.5), "0");
  expect_refused(t, gradstep_set(t->opt, "beta1", 1), "beta1");
  expect_refused(t, gradstep_set(t->opt, "lr", -0.25), "-0.25");
  expect_refused(t, gradstep_set(t->opt, "state_bits", 24), "state_bits");
  expect_refused(t, gradstep_set(t->opt, "rho", 0.5), "rho");
  expect_refused(t, gradstep_get(t->opt, "rho", &value), "rho");
  ck_assert(value == 7);
  finish(t);
}
END_TEST

static const struct {
  const char *algorithm, *setting;
  double value;
} resizing[] = {
    {"sgd", "momentum", 0.9},     {"momentum", "momentum", 0},
    {"rmsprop", "momentum", 0.9}, {"rmsprop", "centered", 1},
    {"adam", "amsgrad", 1},       {"adam", "weight_ema", 0.9},
    {"adam", "state_bits", 16},   {"adam", "stochastic_rounding", 1}};

START_TEST(the_size_of_the_state_is_fixed_by_the_first_tensor) {
  const char *name = resizing[_i].setting;
  trainer *t = start(gradstep_find(resizing[_i].algorithm), BF16, "");
  double initial = setting_of(t, nullptr, name);
  expect_ok(t->opt, gradstep_set(t->opt, name, resizing[_i].value));
  expect_ok(t->opt, gradstep_set(t->opt, name, initial));
  add(t, "w", 5);
  expect_refused(t, gradstep_set(t->opt, name, resizing[_i].value), name);
  expect_ok(t->opt, gradstep_set(t->opt, name, initial));
  finish(t);
}
END_TEST

START_TEST(a_change_takes_hold_at_the_next_step) {
  trainer *t = start(gradstep_momentum(), F64, "lr=1 momentum=0.5");
  add(t, "w", 1);
  expect_near(step_with(t, 1), -1, 0);
  configure(t, nullptr, "momentum=0.25 lr=4");
  expect_near(step_with(t, 1), -1 - 4 * 1.25, 0);
  configure(t, nullptr, "lr_scale=0.5");
  expect_near(step_with(t, 0), -6 - 2 * 0.3125, 0);
  expect_near(setting_of(t, nullptr, "lr"), 4, 0);
  finish(t);
}
END_TEST

START_TEST(lr_scale_is_a_factor_of_lr_decay_included) {
  trainer *scaled = start_recipe(&recipes[_i], F64, "lr=0.5 lr_scale=0.25");
  trainer *plain = start_recipe(&recipes[_i], F64, "lr=0.125");
  add_random(scaled, "w", 9);
  add_random(plain, "w", 9);
  train(scaled, 0, 7);
  train(plain, 0, 7);
  expect_alike(scaled, plain);
  finish(scaled);
  finish(plain);
}
END_TEST

START_TEST(the_initial_accumulator_may_be_set_after_adding) {
  trainer *t = start(gradstep_adagrad(), _i, "lr=1");
  gradstep_tensor *x = add(t, "w", 3);
  configure(t, nullptr, "initial_accumulator_value=3");
  for (int run = 0; run < 2; run++) {
    fill_weights(x, 0);
    expect_near(state_at(t, x, "sum", 2), 3, 0);
    expect_near(step_with(t, 1), -0.5, 1e-9);
    gradstep_reset(t->opt);
  }
  finish(t);
}
END_TEST

START_TEST(following_a_framework_replaces_the_algorithms_settings) {
  trainer *t = start(gradstep_adam(), F32, "beta1=0.5 max_grad_norm=2");
  expect_ok(t->opt, gradstep_follow(t->opt, "keras"));
  expect_near(setting_of(t, nullptr, "eps"), 1e-7, 0);
  expect_near(setting_of(t, nullptr, "beta1"), 0.9, 0);
  expect_near(setting_of(t, nullptr, "max_grad_norm"), 2, 0);
  expect_refused(t, gradstep_follow(t->opt, "caffe"), "caffe");

  trainer *fresh = start(gradstep_adam(), F32, "max_grad_norm=2");
  expect_ok(t->opt, gradstep_follow(t->opt, "pytorch"));
  expect_same(snapshot_of(t), snapshot_of(fresh));
  finish(t);
  finish(fresh);
}
END_TEST

START_TEST(following_cannot_resize_the_state) {
  trainer *t = start(gradstep_adam(), F32, "amsgrad=1");
  add(t, "w", 3);
  expect_refused(t, gradstep_follow(t->opt, "optax"), "");
  finish(t);
}
END_TEST

START_TEST(a_reset_run_equals_a_new_one) {
  for (int f = 0; f < FORMAT_COUNT; f++) {
    trainer *t = start_recipe(&recipes[_i], f, EVERY_STAGE);
    if (!t)
      continue;
    trainer *fresh = start_recipe(&recipes[_i], f, EVERY_STAGE);
    add_random(t, "w", 40);
    add(fresh, "w", 40);
    train(t, 0, 3);
    copy_weights(fresh, t);
    gradstep_reset(t->opt);
    expect_alike(t, fresh);
    train(t, 3, 6);
    train(fresh, 3, 6);
    expect_alike(t, fresh);
    finish(t);
    finish(fresh);
  }
}
END_TEST

void add_tests(TCase *tests) {
  add_for_recipes(tests, listed_defaults_are_the_values_in_force);
  add_for_recipes(tests, values_out_of_range_are_refused_by_name);
  tcase_add_test(tests, a_sentence_has_the_value_and_what_is_allowed);
  tcase_add_loop_test(tests, the_size_of_the_state_is_fixed_by_the_first_tensor,
                      0, COUNT_OF(resizing));
  tcase_add_test(tests, a_change_takes_hold_at_the_next_step);
  add_for_recipes(tests, lr_scale_is_a_factor_of_lr_decay_included);
  add_for_formats(tests, the_initial_accumulator_may_be_set_after_adding);
  tcase_add_test(tests, following_a_framework_replaces_the_algorithms_settings);
  tcase_add_test(tests, following_cannot_resize_the_state);
  add_for_recipes(tests, a_reset_run_equals_a_new_one);
}
