/* All-or-nothing steps, and the dynamic loss scale. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>

static void overflow(trainer *t) {
  gradstep_tensor *last = &t->tensors[t->count - 1];
  set_gradient(last, last->count - 1, INFINITY);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_SKIPPED, last->name);
  ck_assert(!gradstep_step_taken(t->opt));
}

START_TEST(a_skipped_first_step_leaves_momentum_fresh) {
  trainer *t = start(gradstep_momentum(), _i, "skip_nonfinite=1 lr=0.1");
  fill_gradient(add(t, "first", 40), 1);
  fill_gradient(add(t, "last", 37), 1);
  buffer before = snapshot_of(t);
  overflow(t);
  expect_same(snapshot_of(t), before);
  expect_near(step_with(t, 1), -0.1, 1e-8);
  ck_assert(gradstep_step_taken(t->opt));
  finish(t);
}
END_TEST

START_TEST(whatever_measures_the_norm_skips) {
  const char *measuring[] = {"skip_nonfinite=1", "max_grad_norm=1",
                             "dynamic_loss_scale=1"};
  const double poisons[] = {NAN, INFINITY, -INFINITY};
  for (size_t m = 0; m < COUNT_OF(measuring); m++) {
    trainer *t = start(gradstep_adamw(), _i, "weight_ema=0.9");
    configure(t, nullptr, measuring[m]);
    add_random(t, "good", 300);
    gradstep_tensor *x = add_random(t, "bad", 67);
    train(t, 0, 2);
    buffer before = contents_of(t);
    for (size_t i = 0; i < x->count; i++) {
      set_gradient(x, i, poisons[i % COUNT_OF(poisons)]);
      expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_SKIPPED, "bad");
      expect(!isfinite(gradstep_grad_norm(t->opt)), "the norm is finite");
      set_gradient(x, i, 1);
    }
    expect_same(contents_of(t), before);
    finish(t);
  }
}
END_TEST

START_TEST(a_skipped_step_zeroes_gradients_only_if_asked) {
  trainer *t = start(gradstep_adam(), _i, "skip_nonfinite=1");
  gradstep_tensor *a = add(t, "a", 300), *b = add(t, "b", 5);
  fill_gradient(a, 1);
  overflow(t);
  ck_assert(gradient(a, 299) == 1 && isinf(gradient(b, 4)));
  configure(t, nullptr, "zero_grad=1");
  overflow(t);
  for (size_t i = 0; i < a->count; i++)
    expect_near(gradient(a, i), 0, 0);
  step(t);
  finish(t);
}
END_TEST

START_TEST(a_skipped_step_leaves_no_trace_in_the_run) {
  trainer *t = start(gradstep_nadam(), _i, EVERY_STAGE);
  trainer *unbroken = start(gradstep_nadam(), _i, EVERY_STAGE);
  add_random(t, "w", 300);
  add_random(unbroken, "w", 300);
  for (uint64_t s = 0; s < 4; s++) {
    overflow(t);
    train(t, s, s + 1);
  }
  train(unbroken, 0, 4);
  expect_alike(t, unbroken);
  finish(t);
  finish(unbroken);
}
END_TEST

START_TEST(the_loss_scale_backs_off_and_grows) {
  const struct {
    bool finite;
    double scale_after;
  } steps[] = {{true, 16},  {true, 16},  {false, 4}, {true, 4},
               {true, 4},   {true, 32},  {true, 32}, {true, 32},
               {true, 256}, {false, 64}, {false, 16}};
  trainer *t = start(gradstep_sgd(), F16,
                     "lr=1 dynamic_loss_scale=1 loss_scale=16 "
                     "loss_scale_interval=3 loss_scale_growth=8 "
                     "loss_scale_backoff=0.25");
  gradstep_tensor *x = add(t, "w", 1);
  for (size_t s = 0; s < COUNT_OF(steps); s++) {
    /* The step divides by the scale that was in force before it. */
    fill_weights(x, 0);
    if (steps[s].finite)
      expect_near(step_with(t, setting_of(t, nullptr, "loss_scale")), -1, 0);
    else
      overflow(t);
    expect_near(setting_of(t, nullptr, "loss_scale"), steps[s].scale_after, 0);
  }
  finish(t);
}
END_TEST

START_TEST(a_fixed_loss_scale_stays) {
  trainer *t = start(gradstep_sgd(), F16,
                     "skip_nonfinite=1 loss_scale=16 loss_scale_interval=1");
  add(t, "w", 1);
  overflow(t);
  step_with(t, 1);
  step_with(t, 1);
  expect_near(setting_of(t, nullptr, "loss_scale"), 16, 0);
  finish(t);
}
END_TEST

START_TEST(the_loss_scale_never_reaches_zero_or_infinity) {
  trainer *t = start(gradstep_sgd(), _i,
                     "lr=1 dynamic_loss_scale=1 loss_scale_interval=1");
  gradstep_tensor *x = add(t, "w", 1);
  for (int s = 0; s < 1200; s++)
    overflow(t);
  double scale = setting_of(t, nullptr, "loss_scale");
  expect_ok(t->opt, gradstep_set(t->opt, "loss_scale", scale));
  expect_near(step_with(t, scale), -1, 2e-7);

  for (int s = 0; s < 2400; s++)
    step_with(t, 0);
  scale = setting_of(t, nullptr, "loss_scale");
  fill_weights(x, 0);
  expect_near(step_with(t, scale), -1, 2e-7);
  finish(t);
}
END_TEST

START_TEST(progress_towards_growth_survives_a_checkpoint) {
  trainer *t = start(gradstep_sgd(), F16,
                     "dynamic_loss_scale=1 loss_scale=8 loss_scale_interval=3");
  trainer *resumed = start(gradstep_sgd(), F16, "");
  add(t, "w", 1);
  add(resumed, "w", 1);
  overflow(t);
  train(t, 0, 2);
  buffer saved = checkpoint_of(t);
  expect_ok(resumed->opt, load_bytes(resumed, saved));
  expect_near(setting_of(resumed, nullptr, "loss_scale"), 4, 0);
  step(resumed);
  expect_near(setting_of(resumed, nullptr, "loss_scale"), 8, 0);
  free(saved.data);
  finish(t);
  finish(resumed);
}
END_TEST

void add_tests(TCase *tests) {
  add_for_f32_and_f64(tests, a_skipped_first_step_leaves_momentum_fresh);
  add_for_formats(tests, whatever_measures_the_norm_skips);
  add_for_formats(tests, a_skipped_step_zeroes_gradients_only_if_asked);
  add_for_formats(tests, a_skipped_step_leaves_no_trace_in_the_run);
  tcase_add_test(tests, the_loss_scale_backs_off_and_grows);
  tcase_add_test(tests, a_fixed_loss_scale_stays);
  add_for_f32_and_f64(tests, the_loss_scale_never_reaches_zero_or_infinity);
  tcase_add_test(tests, progress_towards_growth_survives_a_checkpoint);
}
