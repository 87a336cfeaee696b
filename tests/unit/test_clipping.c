/* Scaling gradients, and clipping them by norm and by value. */
#include "inspect.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Sides of 3 and 4, whose squares overflow or underflow in their type. */
static const struct {
  int format;
  double unit;
} triangles[] = {{F32, 1},
                 {F32, 1e19},
                 {F32, 8e37},
                 {F32, 1e-25},
                 {F32, 1e-38},
                 {F64, 1},
                 {F64, 1e160},
                 {F64, 3e307},
                 {F64, 1e-170},
                 {F64, 1e-308},
                 {F32_GRADIENT_BF16, 0x1p125},
                 {F32_GRADIENT_BF16, 0x1p-120},
                 {F32_GRADIENT_F16, 0x1p13},
                 {F32_GRADIENT_F16, 0x1p-24}};

START_TEST(the_norm_neither_overflows_nor_underflows) {
  double unit = triangles[_i].unit, limit = unit < 1 ? unit * 4 : 1;
  trainer *t = start(gradstep_sgd(), triangles[_i].format, "lr=1 clip_eps=0");
  expect_ok(t->opt, gradstep_set(t->opt, "max_grad_norm", limit));
  gradstep_tensor *a = add(t, "a", 70), *b = add(t, "b", 3);
  set_gradient(a, 33, 3 * unit);
  set_gradient(b, 2, 4 * unit);
  step(t);
  double tolerance = a->type == GRADSTEP_F64 ? 1e-15 : 3e-7;
  expect_near(gradstep_grad_norm(t->opt) / unit, 5, 5 * tolerance);
  expect_near(weight(a, 33) / limit, -0.6, tolerance);
  expect_near(weight(b, 2) / limit, -0.8, tolerance);
  finish(t);
}
END_TEST

START_TEST(sizes_far_apart_share_one_norm) {
  trainer *t = start(gradstep_sgd(), F64, "skip_nonfinite=1 lr=0");
  gradstep_tensor *x = add(t, "w", 3);
  for (int power = -1000; power <= 1000; power += 7) {
    double sides[] = {ldexp(1, power), ldexp(3, power - 9), DBL_MIN};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
      set_gradient(x, i, sides[i]);
    step(t);
    double norm = hypot(hypot(sides[0], sides[1]), sides[2]);
    expect_near(gradstep_grad_norm(t->opt) / norm, 1, 1e-15);
  }
  finish(t);
}
END_TEST

START_TEST(finite_gradients_with_a_norm_beyond_double_are_clipped) {
  trainer *t = start(gradstep_sgd(), F64, "lr=1 max_grad_norm=1");
  add(t, "w", 4);
  expect_near(step_with(t, DBL_MAX), -0.5, 1e-15);
  finish(t);
}
END_TEST

START_TEST(the_norm_is_global_over_types_and_groups) {
  trainer *t = start(gradstep_sgd(), F32, "skip_nonfinite=1");
  expect_ok(t->opt, gradstep_add_group(t->opt, "g"));
  for (int f = F32; f <= F16; f++) {
    t->format = &formats[f];
    add_as(t, (gradstep_tensor){.name = formats[f].name,
                                .count = 20011,
                                .group = f % 2 ? "g" : nullptr});
  }
  train(t, 0, 1);
  long double sum = 0;
  for (size_t k = 0; k < t->count; k++)
    for (size_t i = 0; i < t->tensors[k].count; i++)
      sum += gradient(&t->tensors[k], i) * gradient(&t->tensors[k], i);
  expect_near(gradstep_grad_norm(t->opt) / sqrt((double)sum), 1, 1e-7);
  finish(t);
}
END_TEST

START_TEST(the_norm_is_measured_only_when_needed) {
  const char *asking[] = {"max_grad_norm", "skip_nonfinite",
                          "dynamic_loss_scale"};
  trainer *t = start(gradstep_sgd(), F32, "");
  add(t, "w", 4);
  for (size_t i = 0; i < COUNT_OF(asking); i++) {
    expect_ok(t->opt, gradstep_set(t->opt, asking[i], 1));
    step_with(t, 3);
    expect_near(gradstep_grad_norm(t->opt), 6, 0);
    expect_ok(t->opt, gradstep_set(t->opt, asking[i], 0));
    step_with(t, 3);
    ck_assert(isnan(gradstep_grad_norm(t->opt)));
  }
  finish(t);
}
END_TEST

START_TEST(a_norm_under_the_limit_changes_no_bit) {
  trainer *clipped = start(gradstep_adam(), _i, "max_grad_norm=100");
  trainer *plain = start(gradstep_adam(), _i, "");
  add_random(clipped, "w", 300);
  add_random(plain, "w", 300);
  train(clipped, 0, 3);
  train(plain, 0, 3);
  expect_alike(clipped, plain);
  finish(clipped);
  finish(plain);
}
END_TEST

START_TEST(clip_eps_is_added_to_the_norm) {
  trainer *t = start(gradstep_sgd(), F64, "lr=1 max_grad_norm=1");
  gradstep_tensor *x = add(t, "w", 1);
  expect_near(step_with(t, 2), -2 / (2 + 1e-6), 1e-15);
  configure(t, nullptr, "clip_eps=0");
  fill_weights(x, 0);
  expect_near(step_with(t, 0), 0, 0);
  finish(t);
}
END_TEST

START_TEST(unscaling_then_the_norm_then_the_value_then_decay) {
  trainer *t = start(gradstep_sgd(), _i,
                     "lr=1 grad_scale=0.5 loss_scale=8 max_grad_norm=2.5 "
                     "clip_eps=0 max_grad_value=1.75 weight_decay=0.5");
  gradstep_tensor *x = add(t, "w", 2);
  fill_weights(x, 8);
  set_gradient(x, 0, 48);
  set_gradient(x, 1, -64);
  step(t);
  expect_near(gradstep_grad_norm(t->opt), 5, 0);
  expect_near(weight(x, 0), 8 - 1.5 - 4, 0);
  expect_near(weight(x, 1), 8 + 1.75 - 4, 0);
  ck_assert(gradient(x, 0) == 48 && gradient(x, 1) == -64);
  finish(t);
}
END_TEST

START_TEST(a_loss_scale_of_a_power_of_two_changes_no_bit) {
  trainer *scaled = start(gradstep_adam(), _i, "max_grad_norm=1 loss_scale=64");
  trainer *plain = start(gradstep_adam(), _i, "max_grad_norm=1");
  gradstep_tensor *x = add_random(scaled, "w", 300);
  gradstep_tensor *y = add_random(plain, "w", 300);
  for (uint64_t s = 0; s < 3; s++) {
    train(plain, s, s + 1);
    for (size_t i = 0; i < x->count; i++)
      set_gradient(x, i, 64 * gradient(y, i));
    step(scaled);
  }
  expect_alike(scaled, plain);
  finish(scaled);
  finish(plain);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_norm_neither_overflows_nor_underflows, 0,
                      COUNT_OF(triangles));
  tcase_add_test(tests, sizes_far_apart_share_one_norm);
  tcase_add_test(tests, finite_gradients_with_a_norm_beyond_double_are_clipped);
  tcase_add_test(tests, the_norm_is_global_over_types_and_groups);
  tcase_add_test(tests, the_norm_is_measured_only_when_needed);
  add_for_formats(tests, a_norm_under_the_limit_changes_no_bit);
  tcase_add_test(tests, clip_eps_is_added_to_the_norm);
  add_for_formats(tests, unscaling_then_the_norm_then_the_value_then_decay);
  add_for_formats(tests, a_loss_scale_of_a_power_of_two_changes_no_bit);
}
