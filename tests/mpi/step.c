/* Any number of ranks trains as one process does on the mean gradient. */
#include "twins.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static twins awkward_adamw(gradstep_type type) {
  twins both = make_twins(gradstep_adamw(), MPI_COMM_WORLD);
  add_awkward_sizes(&both, type, type);
  return both;
}

static twin *largest(twins *both) { return &both->tensors[both->count - 1]; }

static void finish(twins *both) {
  train_both(both, 3);
  expect_same_weights(both);
  free_twins(both);
}

START_TEST(every_algorithm) {
  const gradstep_algorithm *algorithm;
  for (size_t i = 0; (algorithm = gradstep_algorithm_at(i)); i++) {
    twins both = make_twins(algorithm, MPI_COMM_WORLD);
    add_awkward_sizes(&both, GRADSTEP_F32, GRADSTEP_F32);
    add_awkward_sizes(&both, GRADSTEP_F64, GRADSTEP_F64);
    finish(&both);
  }
}
END_TEST

START_TEST(every_format) {
  static const gradstep_type types[] = {GRADSTEP_F32, GRADSTEP_BF16,
                                        GRADSTEP_F16};
  twins both = make_twins(gradstep_adamw(), MPI_COMM_WORLD);
  set_both(&both, nullptr, "state_bits", 8 << (_i / 2));
  set_both(&both, nullptr, "stochastic_rounding", _i % 2);
  for (size_t w = 0; w < COUNT_OF(types); w++)
    for (size_t g = 0; g < COUNT_OF(types); g++)
      add_awkward_sizes(&both, types[w], types[g]);
  finish(&both);
}
END_TEST

START_TEST(no_tensors) {
  twins both = make_twins(gradstep_adam(), MPI_COMM_WORLD);
  train_both(&both, 1);
  add_to_both(&both, 1, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  finish(&both);
}
END_TEST

START_TEST(more_than_a_bucket_holds) {
  twins both = make_twins(gradstep_adam(), MPI_COMM_WORLD);
  rng r = {7};
  for (int i = 0; i < 5000; i++) /* more pieces than a message takes */
    add_to_both(&both, random_below(&r, 9), GRADSTEP_F32, GRADSTEP_F32,
                nullptr);
  add_to_both(&both, 700001, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  add_to_both(&both, 1200001, GRADSTEP_BF16, GRADSTEP_BF16, nullptr);
  for (int i = 0; i < 40; i++)
    add_to_both(&both, random_below(&r, 20000), GRADSTEP_F64, GRADSTEP_F64,
                nullptr);
  expect_ok(both.local, gradstep_set_threads(both.local, 1 + world_rank % 2));
  finish(&both);
}
END_TEST

START_TEST(groups_clipping_and_a_schedule) {
  twins both = awkward_adamw(GRADSTEP_F32);
  add_group_to_both(&both, "slow");
  set_both(&both, "slow", "lr", 1e-4);
  set_both(&both, "slow", "weight_decay", 0);
  add_to_both(&both, 6000, GRADSTEP_F16, GRADSTEP_F16, "slow");
  expect_ok(both.local, gradstep_assign(both.local, "t7", "slow"));
  expect_ok(both.plain, gradstep_assign(both.plain, "t7", "slow"));
  set_both(&both, nullptr, "max_grad_norm", 1);
  set_both(&both, nullptr, "grad_scale", 0.5);
  for (uint64_t step = 0; step < 5; step++) {
    set_both(&both, nullptr, "lr_scale",
             gradstep_schedule_cosine(step, 2, 6, 0));
    train_both(&both, 1);
    expect(gradstep_grad_norm(both.plain) > 1, "nothing was clipped");
    expect_near(gradstep_grad_norm(both.local), gradstep_grad_norm(both.plain),
                0);
  }
  finish(&both);
}
END_TEST

START_TEST(inexact_sums_match_to_rounding) {
  twins both = make_twins(gradstep_momentum(), MPI_COMM_WORLD);
  set_both(&both, nullptr, "max_grad_norm", 10);
  add_to_both(&both, 10007, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  twin *t = largest(&both);
  rng r = {3};
  for (int step = 0; step < 10; step++) {
    for (size_t i = 0; i < t->count; i++) {
      double sum = 0;
      for (int rank = 0; rank < world_size; rank++) {
        float value = (float)random_between(&r, -1, 1);
        sum += value;
        if (rank == world_rank)
          put(t->gradient, GRADSTEP_F32, i, value);
      }
      put(t->mean, GRADSTEP_F32, i, sum / world_size);
    }
    step_both(&both, GRADSTEP_OK);
  }
  float *weights = t->weights, *others = t->plain_weights;
  for (size_t i = 0; i < t->count; i++)
    expect_near(weights[i], others[i], 4 * FLT_EPSILON);

  memcpy(others, weights, t->bytes);
  MPI_Bcast(others, (int)t->count, MPI_FLOAT, 0, MPI_COMM_WORLD);
  expect_same_weights(&both);
  free_twins(&both);
}
END_TEST

/* Summed in their own type, 256 + 1 would be 256, and 65504 + 65504 infinite.
 */
START_TEST(narrow_gradients_are_summed_in_f32) {
  twins both = make_twins(gradstep_sgd(), MPI_COMM_WORLD);
  add_to_both(&both, 1, GRADSTEP_F32, GRADSTEP_BF16, nullptr);
  add_to_both(&both, 1, GRADSTEP_F32, GRADSTEP_F16, nullptr);
  twin *t = both.tensors;
  put(t[0].gradient, GRADSTEP_BF16, 0, world_rank == 0 ? 256 : 1);
  put(t[0].mean, GRADSTEP_F32, 0, (255.0 + world_size) / world_size);
  put(t[1].gradient, GRADSTEP_F16, 0, 65504);
  put(t[1].mean, GRADSTEP_F32, 0, 65504);
  step_both(&both, GRADSTEP_OK);
  expect_same_weights(&both);
  free_twins(&both);
}
END_TEST

START_TEST(the_rounding_mode_changes_nothing) {
  twins both = make_twins(gradstep_sgd(), MPI_COMM_WORLD);
  set_both(&both, nullptr, "lr", 1024);
  add_to_both(&both, 1, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  put(both.tensors->gradient, GRADSTEP_F32, 0, world_rank == 0 ? 1 : 1e-20);
  put(both.tensors->mean, GRADSTEP_F32, 0, 1.0 / world_size);
  fesetround(FE_UPWARD);
  step_both(&both, GRADSTEP_OK);
  int mode = fegetround();
  fesetround(FE_TONEAREST);
  expect(mode == FE_UPWARD, "the mode was changed");
  expect_same_weights(&both);
  free_twins(&both);
}
END_TEST

static void expect_zero_gradients(const twins *both) {
  for (size_t k = 0; k < both->count; k++)
    for (size_t i = 0; i < both->tensors[k].gradient_bytes; i++)
      expect(((const char *)both->tensors[k].gradient)[i] == 0,
             "byte %zu of gradient %zu is not zero", i, k);
}

static void spoil_gradient(twin *t, size_t index, double value) {
  if (is_last_rank())
    put(t->gradient, t->gradient_type, index, value);
  put(t->mean, mean_type(t), index, value);
}

START_TEST(a_nonfinite_gradient_on_one_rank_skips_on_all) {
  twins both = awkward_adamw((gradstep_type)_i);
  set_both(&both, nullptr, "zero_grad", 1);
  train_both(&both, 1);
  expect_zero_gradients(&both);
  for (int end = 0; end < 2; end++) { /* in another's shard, then its own */
    fill_gradients(&both);
    twin *t = largest(&both);
    spoil_gradient(t, end ? t->count - 1 : 0, end ? INFINITY : NAN);
    step_both(&both, GRADSTEP_SKIPPED);
    expect(strstr(gradstep_mpi_error(both.sharded), t->name), "%s",
           gradstep_mpi_error(both.sharded));
    expect(!gradstep_step_taken(both.local), "the step was taken");
    expect_zero_gradients(&both);
    expect_same_weights(&both);
  }
  finish(&both);
}
END_TEST

START_TEST(without_skipping_every_rank_hears_of_elements_left) {
  twins both = awkward_adamw(GRADSTEP_F32);
  set_both(&both, nullptr, "skip_nonfinite", 0);
  fill_gradients(&both);
  spoil_gradient(largest(&both), largest(&both)->count - 1, NAN);
  step_both(&both, GRADSTEP_NONFINITE);
  expect(strstr(gradstep_mpi_error(both.sharded), largest(&both)->name), "%s",
         gradstep_mpi_error(both.sharded));
  finish(&both);
}
END_TEST

START_TEST(the_loss_scale_moves_alike) {
  twins both = awkward_adamw(GRADSTEP_F16);
  set_both(&both, nullptr, "loss_scale", 64);
  set_both(&both, nullptr, "dynamic_loss_scale", 1);
  set_both(&both, nullptr, "loss_scale_interval", 2);
  static const double scales[] = {64, 32, 32, 64, 64, 128};
  for (size_t step = 0; step < COUNT_OF(scales); step++) {
    fill_gradients(&both);
    if (step == 1)
      spoil_gradient(&both.tensors[0], 0, INFINITY);
    step_both(&both, step == 1 ? GRADSTEP_SKIPPED : GRADSTEP_OK);
    double scale;
    expect_ok(both.local, gradstep_get(both.local, "loss_scale", &scale));
    expect_near(scale, scales[step], 0);
  }
  finish(&both);
}
END_TEST

static void bind_gradients(twins *both, twin *t, void *gradient, void *mean) {
  expect_mpi_ok(both->sharded,
                gradstep_mpi_bind_gradient(both->sharded, t->name, gradient));
  expect_ok(both->plain, gradstep_bind_gradient(both->plain, t->name, mean));
}

START_TEST(a_tensor_without_a_gradient_is_left_alone) {
  twins both = awkward_adamw((gradstep_type)_i);
  set_both(&both, nullptr, "zero_grad", 1);
  train_both(&both, 1);
  for (size_t k = 0; k < both.count; k += 2)
    bind_gradients(&both, &both.tensors[k], nullptr, nullptr);
  train_both(&both, 2);
  expect_same_weights(&both);
  for (size_t k = 0; k < both.count; k += 2)
    bind_gradients(&both, &both.tensors[k], both.tensors[k].gradient,
                   both.tensors[k].mean);
  finish(&both);
}
END_TEST

static void *moved(void *old, size_t bytes) {
  void *copy = memcpy(allocate(bytes + 1, 1), old, bytes);
  free(old);
  return copy;
}

START_TEST(one_rank_alone_can_move_its_arrays) {
  twins both = awkward_adamw((gradstep_type)_i);
  train_both(&both, 1);
  for (size_t k = 0; k < both.count && is_last_rank(); k++) {
    twin *t = &both.tensors[k];
    t->weights = moved(t->weights, t->bytes);
    expect_mpi_ok(both.sharded,
                  gradstep_mpi_bind_weights(both.sharded, t->name, t->weights));
    t->gradient = moved(t->gradient, t->gradient_bytes);
    bind_gradients(&both, t, t->gradient, t->mean);
  }
  finish(&both);
}
END_TEST

static void swap_both(twins *both) {
  expect_mpi_ok(both->sharded, gradstep_mpi_swap_average(both->sharded));
  expect_ok(both->plain, gradstep_swap_average(both->plain));
  expect_same_weights(both);
}

START_TEST(averages_swap_in_and_out) {
  twins both = make_twins(gradstep_adamw(), MPI_COMM_WORLD);
  set_both(&both, nullptr, "weight_ema", 0.9);
  add_awkward_sizes(&both, (gradstep_type)_i, (gradstep_type)_i);
  train_both(&both, 3);
  twin *t = largest(&both);
  bind_gradients(&both, t, nullptr, nullptr);
  swap_both(&both);
  swap_both(&both);
  bind_gradients(&both, t, t->gradient, t->mean);

  swap_both(&both);
  fill_gradients(&both);
  step_both(&both, GRADSTEP_INVALID);
  swap_both(&both);
  step_both(&both, GRADSTEP_OK); /* the refusal left the gradients whole */

  swap_both(&both);
  expect_mpi_ok(both.sharded, gradstep_mpi_reset(both.sharded));
  gradstep_reset(both.plain);
  finish(&both);
}
END_TEST

START_TEST(optimizers_on_separate_communicators) {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, -world_rank, &half);
  twins some = make_twins(gradstep_rmsprop(), half);
  MPI_Comm_free(&half);
  twins all = awkward_adamw(GRADSTEP_F32);
  add_awkward_sizes(&some, GRADSTEP_F32, GRADSTEP_F32);
  train_both(&some, 1 + world_rank % 2);
  train_both(&all, 1);
  finish(&some);
  finish(&all);
}
END_TEST

void add_tests(TCase *tests) {
  start_ranks(tests);
  int first_type = GRADSTEP_F32, end_type = GRADSTEP_F16 + 1;
  tcase_add_test(tests, every_algorithm);
  tcase_add_loop_test(tests, every_format, 0, 6);
  tcase_add_test(tests, no_tensors);
  tcase_add_test(tests, more_than_a_bucket_holds);
  tcase_add_test(tests, groups_clipping_and_a_schedule);
  tcase_add_test(tests, inexact_sums_match_to_rounding);
  tcase_add_test(tests, narrow_gradients_are_summed_in_f32);
  tcase_add_test(tests, the_rounding_mode_changes_nothing);
  tcase_add_loop_test(tests, a_nonfinite_gradient_on_one_rank_skips_on_all,
                      first_type, end_type);
  tcase_add_test(tests, without_skipping_every_rank_hears_of_elements_left);
  tcase_add_test(tests, the_loss_scale_moves_alike);
  tcase_add_loop_test(tests, a_tensor_without_a_gradient_is_left_alone,
                      first_type, end_type);
  tcase_add_loop_test(tests, one_rank_alone_can_move_its_arrays, first_type,
                      end_type);
  tcase_add_loop_test(tests, averages_swap_in_and_out, first_type, end_type);
  tcase_add_test(tests, optimizers_on_separate_communicators);
}
