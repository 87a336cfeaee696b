/* weight_ema, and swapping the average in. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>

static void swap(trainer *t) {
  expect_ok(t->opt, gradstep_swap_average(t->opt));
}

START_TEST(the_average_starts_from_the_first_steps_weights) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1 weight_ema=0.75");
  gradstep_tensor *x = add(t, "w", 19);
  fill_weights(x, 9);
  expect_near(state_at(t, x, "average", 18), 9, 0);
  step_with(t, 1);
  expect_near(state_at(t, x, "average", 18), 8, 0);
  step_with(t, 4);
  expect_near(state_at(t, x, "average", 18), 7, 0);
  configure(t, nullptr, "weight_ema=0.5");
  step_with(t, 1);
  expect_near(state_at(t, x, "average", 18), 5, 0);
  finish(t);
}
END_TEST

START_TEST(a_slow_average_of_16_bit_weights_still_moves) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1 weight_ema=0.9999");
  gradstep_tensor *x = add(t, "w", 1);
  step_with(t, -1);
  step_with(t, -1);
  for (int s = 1; s < 100; s++)
    step_with(t, 0);
  expect_near(state_at(t, x, "average", 0), 1.00995066, 1e-5);
  finish(t);
}
END_TEST

START_TEST(swapping_shows_the_average_and_restores_every_bit) {
  trainer *t = start(gradstep_adam(), _i, "lr=0.1 weight_ema=0.9");
  gradstep_tensor *x = add_random(t, "w", 300);
  add(t, "empty", 0);
  train(t, 0, 5);
  element *elements = elements_of(t, x);
  buffer before = snapshot_of(t);

  swap(t);
  for (size_t i = 0; i < x->count; i++) {
    double rounded;
    set_value(x->type, &rounded, 0, elements[i].average);
    expect_near(weight(x, i), value_at(x->type, &rounded, 0), 0);
  }
  swap(t);
  expect_same(snapshot_of(t), before);
  free(elements);
  finish(t);
}
END_TEST

START_TEST(tensors_without_an_average_keep_their_weights) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1 weight_ema=0.5");
  expect_ok(t->opt, gradstep_add_group(t->opt, "plain"));
  configure(t, "plain", "weight_ema=0");
  gradstep_tensor *averaged = add(t, "averaged", 3);
  gradstep_tensor *plain =
      add_as(t, (gradstep_tensor){.name = "p", .count = 3, .group = "plain"});
  step_with(t, 1);
  step_with(t, 1);
  gradstep_tensor *unstepped = add(t, "unstepped", 3);
  fill_weights(unstepped, 5);
  for (int round = 0; round < 2; round++) {
    swap(t);
    expect_near(weight(averaged, 2), round ? -2 : -1.5, 0);
    expect_near(weight(plain, 2), -2, 0);
    expect_near(weight(unstepped, 2), 5, 0);
  }
  finish(t);
}
END_TEST

START_TEST(state_is_out_of_reach_while_swapped) {
  trainer *t = start(gradstep_adam(), BF16, "weight_ema=0.9");
  gradstep_optimizer *opt = t->opt;
  expect_ok(opt, gradstep_add_group(opt, "g"));
  add_random(t, "w", 1);
  train(t, 0, 3);
  buffer before = snapshot_of(t), saved = checkpoint_of(t), unwritten = {};
  float value = 0;

  swap(t);
  expect_invalid(opt, gradstep_step(opt), "swap");
  ck_assert(!gradstep_step_taken(opt));
  expect_invalid(opt, gradstep_save_to(opt, write_buffer, &unwritten), "swap");
  expect_invalid(opt, load_bytes(t, saved), "swap");
  expect_invalid(
      opt, gradstep_read_state(opt, "w", "average", GRADSTEP_F32, &value, 1),
      "swap");
  expect_invalid(
      opt, gradstep_write_state(opt, "w", "master", GRADSTEP_F32, &value, 1),
      "swap");
  expect_invalid(opt, gradstep_set_steps(opt, "w", 0), "swap");
  expect_invalid(opt, gradstep_assign(opt, "w", "g"), "swap");
  swap(t);

  expect_same(snapshot_of(t), before);
  free(saved.data);
  finish(t);
}
END_TEST

START_TEST(a_reset_keeps_swapped_in_averages_as_the_weights) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1 weight_ema=0.5");
  gradstep_tensor *x = add(t, "w", 3);
  step_with(t, 1);
  step_with(t, 1);
  swap(t);
  gradstep_reset(t->opt);
  expect_near(step_with(t, 1), -2.5, 0);
  expect_near(state_at(t, x, "average", 0), -2.5, 0);
  swap(t); /* and finishing while swapped frees what the swap took */
  finish(t);
}
END_TEST

START_TEST(there_is_nothing_to_swap_without_weight_ema) {
  trainer *t = start(gradstep_sgd(), F32, "");
  add(t, "w", 3);
  expect_refused(t, gradstep_swap_average(t->opt), "weight_ema");
  finish(t);
}
END_TEST

START_TEST(a_mended_weight_has_a_sane_average) {
  trainer *t = start(gradstep_sgd(), F32, "weight_ema=0.9");
  gradstep_tensor *x = add(t, "w", 1);
  fill_weights(x, NAN);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "w");
  fill_weights(x, 1);
  step(t);
  expect_near(state_at(t, x, "average", 0), 0.5, 0.5);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  add_for_formats(tests, the_average_starts_from_the_first_steps_weights);
  add_for_formats(tests, a_slow_average_of_16_bit_weights_still_moves);
  add_for_formats(tests, swapping_shows_the_average_and_restores_every_bit);
  add_for_formats(tests, tensors_without_an_average_keep_their_weights);
  tcase_add_test(tests, state_is_out_of_reach_while_swapped);
  add_for_formats(tests, a_reset_keeps_swapped_in_averages_as_the_weights);
  tcase_add_test(tests, there_is_nothing_to_swap_without_weight_ema);
  tcase_add_test(tests, a_mended_weight_has_a_sane_average);
}
