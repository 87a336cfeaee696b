#include "inspect.h"

static trainer *start_with_group(const char *algorithm, const char *settings,
                                 const char *own) {
  trainer *t = start(gradstep_find(algorithm), F32, settings);
  expect_ok(t->opt, gradstep_add_group(t->opt, "head"));
  configure(t, "head", own);
  return t;
}

static gradstep_tensor *add_to_group(trainer *t, const char *name) {
  return add_as(t,
                (gradstep_tensor){.name = name, .count = 9, .group = "head"});
}

START_TEST(a_group_follows_the_optimizer_but_for_its_own_settings) {
  trainer *t = start_with_group("sgd", "lr=1", "lr=0.25");
  gradstep_tensor *plain = add(t, "plain", 1), *own = add_to_group(t, "own");
  step_with(t, 1);
  ck_assert(weight(plain, 0) == -1 && weight(own, 0) == -0.25);

  configure(t, nullptr, "lr=2 lr_scale=0.5 maximize=1");
  step_with(t, 1);
  ck_assert(weight(plain, 0) == 0 && weight(own, 0) == -0.125);
  ck_assert(setting_of(t, "head", "lr") == 0.25 &&
            setting_of(t, "head", "maximize") == 1);
  finish(t);
}
END_TEST

START_TEST(a_setting_given_at_the_inherited_value_is_still_its_own) {
  trainer *t = start_with_group("sgd", "lr=1", "lr=1");
  configure(t, nullptr, "lr=2");
  expect_near(setting_of(t, "head", "lr"), 1, 0);
  finish(t);
}
END_TEST

START_TEST(a_group_trains_as_an_optimizer_of_its_own) {
  const char *own = "lr=0.1 amsgrad=1 weight_decay=0.2 weight_ema=0.5 "
                    "max_grad_value=0.5 seed=3";
  trainer *t = start_with_group("adam", "", own);
  trainer *alone = start(gradstep_adam(), _i, own);
  configure(t, "head", formats[_i].settings);
  configure(t, "head", "seed=3");
  add_random(t, "body", 20);
  t->format = &formats[_i];
  randomize_weights(add_to_group(t, "w"));
  add_random(alone, "w", 9);
  train(t, 0, 5);
  train(alone, 0, 5);
  expect_alike(alone, t);
  finish(t);
  finish(alone);
}
END_TEST

START_TEST(groups_are_listed_in_order_and_their_names_last) {
  trainer *t = start_with_group("sgd", "", "");
  const char *first = gradstep_group_at(t->opt, 0);
  for (size_t i = 1; i <= 26; i++) {
    const char name[] = {(char)('z' + 1 - i), '\0'};
    expect_ok(t->opt, gradstep_add_group(t->opt, name));
    ck_assert_str_eq(gradstep_group_at(t->opt, i), name);
  }
  ck_assert_ptr_null(gradstep_group_at(t->opt, 27));
  ck_assert_str_eq(first, "head");
  finish(t);
}
END_TEST

START_TEST(unknown_and_repeated_groups_are_refused) {
  trainer *t = start_with_group("adam", "", "");
  add(t, "w", 1);
  double value;
  expect_refused(t, gradstep_add_group(t->opt, "head"), "head");
  expect_refused(t, gradstep_group_set(t->opt, "tail", "lr", 1), "tail");
  expect_refused(t, gradstep_group_get(t->opt, "tail", "lr", &value), "tail");
  expect_refused(t, gradstep_group_set(t->opt, "head", "lr", -1), "lr");
  expect_refused(t, gradstep_assign(t->opt, "w", "tail"), "tail");
  expect_refused(t, gradstep_assign(t->opt, "missing", "head"), "missing");
  finish(t);
}
END_TEST

START_TEST(settings_of_the_whole_step_belong_to_no_group) {
  const char *names[] = {"grad_scale",         "loss_scale",
                         "dynamic_loss_scale", "loss_scale_growth",
                         "loss_scale_backoff", "loss_scale_interval",
                         "max_grad_norm",      "clip_eps",
                         "skip_nonfinite",     "zero_grad"};
  trainer *t = start_with_group("adam", "", "");
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    double value = setting_of(t, nullptr, names[i]);
    expect_refused(t, gradstep_group_set(t->opt, "head", names[i], value),
                   names[i]);
  }
  finish(t);
}
END_TEST

START_TEST(only_an_empty_group_can_resize_its_state) {
  trainer *t = start_with_group("adam", "", "");
  add(t, "outside", 1);
  configure(t, "head", "amsgrad=1");
  add_to_group(t, "inside");
  expect_refused(t, gradstep_group_set(t->opt, "head", "amsgrad", 0),
                 "amsgrad");
  expect_ok(t->opt, gradstep_assign(t->opt, "inside", nullptr));
  configure(t, "head", "amsgrad=0");
  finish(t);
}
END_TEST

START_TEST(the_optimizer_cannot_resize_a_group_that_follows_it) {
  trainer *t = start_with_group("adam", "", "");
  add_to_group(t, "inside");
  expect_refused(t, gradstep_set(t->opt, "amsgrad", 1), "amsgrad");
  finish(t);
}
END_TEST

START_TEST(the_optimizer_cannot_put_a_group_in_conflict) {
  trainer *t = start_with_group("rmsprop", "", "state_bits=8");
  expect_refused(t, gradstep_set(t->opt, "centered", 1), "state_bits");
  finish(t);
}
END_TEST

START_TEST(a_tensor_takes_its_state_into_a_like_group) {
  trainer *t = start_with_group("momentum", "lr=1 momentum=0.5", "lr=2");
  add(t, "w", 1);
  step_with(t, 1);
  expect_ok(t->opt, gradstep_assign(t->opt, "w", "head"));
  expect_near(step_with(t, 0), -1 - 2 * 0.5, 0);
  expect_ok(t->opt, gradstep_assign(t->opt, "w", nullptr));
  expect_near(step_with(t, 0), -2 - 0.25, 0);
  finish(t);
}
END_TEST

START_TEST(only_a_tensor_without_state_joins_an_unlike_group) {
  trainer *t = start_with_group("adam", "", "amsgrad=1 state_bits=8");
  gradstep_tensor *x = add(t, "w", 300);
  step_with(t, 1);
  expect_refused(t, gradstep_assign(t->opt, "w", "head"), "state");
  gradstep_reset(t->opt);
  expect_ok(t->opt, gradstep_assign(t->opt, "w", "head"));
  step_with(t, 1);
  expect_near(state_at(t, x, "max_exp_avg_sq", 299), 1e-3, 0.25e-3);
  finish(t);
}
END_TEST

/* The two layouts have the same size, but not the same meaning. */
START_TEST(another_array_of_the_same_size_is_other_state) {
  trainer *t =
      start_with_group("rmsprop", "momentum=0.9", "momentum=0 centered=1");
  add(t, "w", 4);
  step_with(t, 1);
  expect_refused(t, gradstep_assign(t->opt, "w", "head"), "state");
  finish(t);
}
END_TEST

START_TEST(an_f64_tensor_cannot_join_a_group_with_narrow_state) {
  trainer *t = start_with_group("adam", "", "state_bits=16");
  t->format = &formats[F64];
  add(t, "w", 4);
  expect_refused(t, gradstep_assign(t->opt, "w", "head"), "f64");
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, a_group_follows_the_optimizer_but_for_its_own_settings);
  tcase_add_test(tests,
                 a_setting_given_at_the_inherited_value_is_still_its_own);
  add_for_formats(tests, a_group_trains_as_an_optimizer_of_its_own);
  tcase_add_test(tests, groups_are_listed_in_order_and_their_names_last);
  tcase_add_test(tests, unknown_and_repeated_groups_are_refused);
  tcase_add_test(tests, settings_of_the_whole_step_belong_to_no_group);
  tcase_add_test(tests, only_an_empty_group_can_resize_its_state);
  tcase_add_test(tests, the_optimizer_cannot_resize_a_group_that_follows_it);
  tcase_add_test(tests, the_optimizer_cannot_put_a_group_in_conflict);
  tcase_add_test(tests, a_tensor_takes_its_state_into_a_like_group);
  tcase_add_test(tests, only_a_tensor_without_state_joins_an_unlike_group);
  tcase_add_test(tests, another_array_of_the_same_size_is_other_state);
  tcase_add_test(tests, an_f64_tensor_cannot_join_a_group_with_narrow_state);
}
