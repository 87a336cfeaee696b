/* Sparse rows. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>

/* The values are the start of the tensor's own gradient array. */
static gradstep_status bind_rows(trainer *t, const size_t *rows, size_t count,
                                 size_t width) {
  return gradstep_bind_rows(t->opt, t->tensors->name, rows, count,
                            t->tensors->gradient, width);
}

START_TEST(repeated_rows_are_summed_before_the_rule) {
  const size_t rows[] = {0, 0};
  trainer *t = start(gradstep_adagrad(), _i, "lr=0.1");
  gradstep_tensor *x = add(t, "w", 2);
  expect_ok(t->opt, bind_rows(t, rows, 2, 1));
  expect_near(step_with(t, 1), -0.1,
              gradstep_type_size(x->type) > 2 ? 1e-8 : 5e-4);
  expect_near(state_at(t, x, "sum", 0), 4, 0);
  expect_near(weight(x, 1), 0, 0);
  finish(t);
}
END_TEST

START_TEST(repeated_rows_are_summed_before_clipping) {
  const size_t rows[] = {2, 0, 2};
  trainer *t = start(gradstep_sgd(), _i,
                     "lr=1 max_grad_norm=2.5 clip_eps=0 max_grad_value=1.75 "
                     "zero_grad=1");
  gradstep_tensor *x = add(t, "w", 4);
  expect_ok(t->opt, bind_rows(t, rows, 3, 1));
  fill_gradient(x, 3);
  set_gradient(x, 0, 1);
  step(t);
  expect_near(gradstep_grad_norm(t->opt), 5, 0);
  ck_assert(weight(x, 0) == -1.5 && weight(x, 2) == -1.75);
  for (size_t i = 0; i < x->count; i++)
    expect_near(gradient(x, i), i < 3 ? 0 : 3, 0);
  finish(t);
}
END_TEST

START_TEST(a_sum_of_rows_is_not_rounded_to_their_type) {
  static const size_t rows[3000];
  trainer *t = start(gradstep_sgd(), _i, "lr=1");
  add(t, "w", COUNT_OF(rows));
  expect_ok(t->opt, bind_rows(t, rows, COUNT_OF(rows), 1));
  expect_near(step_with(t, 32), -96000, 0);
  finish(t);
}
END_TEST

static const size_t widths[] = {1, 7, 100, 256, 300, 1100};

START_TEST(all_rows_in_any_order_make_a_dense_step) {
  const size_t rows[] = {3, 0, 4, 2, 1};
  const char *stages = EVERY_STAGE " max_grad_norm=0";
  for (size_t w = 0; w < COUNT_OF(widths); w++) {
    size_t width = widths[w], count = width * COUNT_OF(rows);
    trainer *sparse = start(gradstep_adamw(), _i, stages);
    trainer *dense = start(gradstep_adamw(), _i, stages);
    gradstep_tensor *x = add_random(sparse, "w", count);
    gradstep_tensor *y = add_random(dense, "w", count);
    expect_ok(sparse->opt, bind_rows(sparse, rows, COUNT_OF(rows), width));
    for (uint64_t s = 0; s < 3; s++) {
      randomize_gradients(dense, s);
      for (size_t i = 0; i < count; i++)
        set_gradient(x, i, gradient(y, rows[i / width] * width + i % width));
      step(sparse);
      step(dense);
    }
    expect_alike(sparse, dense);
    finish(sparse);
    finish(dense);
  }
}
END_TEST

START_TEST(other_rows_keep_their_weights_and_state) {
  const size_t rows[] = {4, 1, 4};
  for (size_t w = 0; w < COUNT_OF(widths); w++) {
    trainer *t = start(gradstep_adamw(), _i, EVERY_STAGE " lr=0.1");
    gradstep_tensor *x = add_random(t, "w", 6 * widths[w]);
    train(t, 0, 2);
    element *before = elements_of(t, x);
    expect_ok(t->opt, bind_rows(t, rows, COUNT_OF(rows), widths[w]));
    train(t, 2, 6);
    element *after = elements_of(t, x);
    for (size_t i = 0; i < x->count; i++)
      if (i / widths[w] == 1 || i / widths[w] == 4)
        expect(after[i].average != before[i].average, "%d stood", (int)i);
      else
        expect_same_bytes(&after[i], &before[i], sizeof(element));
    ck_assert_uint_eq(steps_of(t, "w"), 6);
    free(before);
    free(after);
    finish(t);
  }
}
END_TEST

START_TEST(a_row_first_listed_late_starts_from_the_initial_state) {
  size_t row = 0;
  trainer *t = start(gradstep_adagrad(), _i,
                     "lr=1 initial_accumulator_value=3 weight_ema=0.5");
  gradstep_tensor *x = add(t, "w", 600);
  fill_weights(x, 2);
  expect_ok(t->opt, bind_rows(t, &row, 1, 2));
  step_with(t, 1);
  row = 299; /* each step reads the rows anew */
  step_with(t, 1);
  expect_near(weight(x, 599), 1.5, 1e-9);
  expect_near(state_at(t, x, "average", 599), 1.75, 1e-9);
  expect_near(state_at(t, x, "average", 300), 2, 0);
  expect_near(state_at(t, x, "sum", 300), 3, 0);
  finish(t);
}
END_TEST

START_TEST(a_row_out_of_range_refuses_the_whole_step) {
  size_t rows[] = {0, 1};
  trainer *t = start(gradstep_adam(), _i,
                     "zero_grad=1 dynamic_loss_scale=1 loss_scale_interval=1");
  gradstep_tensor *dense = add(t, "dense", 5), *x = add(t, "table", 74);
  expect_ok(t->opt,
            gradstep_bind_rows(t->opt, "table", rows, 2, x->gradient, 2));
  step_with(t, 1);
  randomize_gradients(t, 0);
  rows[1] = 37;
  expect_refused(t, gradstep_step(t->opt), "37");
  rows[1] = SIZE_MAX / 2 + 1; /* times the width, this wraps to 0 */
  expect_refused(t, gradstep_step(t->opt), "table");
  ck_assert(!gradstep_step_taken(t->opt) && gradient(dense, 0) != 0);
  rows[1] = 36;
  step(t);
  finish(t);
}
END_TEST

START_TEST(rows_must_tile_the_tensor_and_overlap_no_weights) {
  const size_t row = 0;
  trainer *t = start(gradstep_adam(), F32, "");
  gradstep_tensor *x = add(t, "w", 12);
  expect_refused(t, bind_rows(t, &row, 1, 0), "width");
  expect_refused(t, bind_rows(t, &row, 1, 5), "5");
  expect_refused(t, bind_rows(t, &row, SIZE_MAX / 4 + 2, 4), "");
  expect_refused(t, gradstep_bind_rows(t->opt, "w", &row, 1, x->weights, 4),
                 "overlap");
  expect_near(step_with(t, 1), -1e-3, 1e-9);
  expect_near(weight(x, 11), -1e-3, 1e-9);
  finish(t);
}
END_TEST

START_TEST(no_rows_move_nothing_and_a_dense_gradient_ends_them) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1 skip_nonfinite=1");
  gradstep_tensor *x = add(t, "w", 12);
  expect_ok(t->opt, gradstep_bind_rows(t->opt, "w", nullptr, 0, nullptr, 4));
  expect_near(step_with(t, 1), 0, 0);
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "w", x->gradient));
  step(t);
  expect_near(weight(x, 11), -1, 0);
  finish(t);
}
END_TEST

START_TEST(rows_are_guarded_and_can_skip_a_step) {
  const size_t rows[] = {2, 1, 2};
  trainer *t = start(gradstep_sgd(), _i, "lr=1");
  gradstep_tensor *x = add(t, "table", 6);
  expect_ok(t->opt, bind_rows(t, rows, 3, 2));
  fill_gradient(x, 1);
  set_gradient(x, 5, NAN);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "table");
  ck_assert(weight(x, 3) == -1 && weight(x, 4) == -2 && weight(x, 5) == 0);

  configure(t, nullptr, "skip_nonfinite=1 zero_grad=1");
  expect_failure(t, gradstep_step(t->opt), GRADSTEP_SKIPPED, "table");
  expect_near(gradient(x, 5), 0, 0);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  add_for_formats(tests, repeated_rows_are_summed_before_the_rule);
  add_for_formats(tests, repeated_rows_are_summed_before_clipping);
  tcase_add_loop_test(tests, a_sum_of_rows_is_not_rounded_to_their_type,
                      F32_GRADIENT_BF16, F32_GRADIENT_F16 + 1);
  add_for_formats(tests, all_rows_in_any_order_make_a_dense_step);
  add_for_formats(tests, other_rows_keep_their_weights_and_state);
  add_for_formats(tests, a_row_first_listed_late_starts_from_the_initial_state);
  add_for_f32_and_f64(tests, a_row_out_of_range_refuses_the_whole_step);
  tcase_add_test(tests, rows_must_tile_the_tensor_and_overlap_no_weights);
  add_for_f32_and_f64(tests,
                      no_rows_move_nothing_and_a_dense_gradient_ends_them);
  add_for_formats(tests, rows_are_guarded_and_can_skip_a_step);
}
