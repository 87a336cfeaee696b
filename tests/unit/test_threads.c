#include "inspect.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

constexpr int LARGE = 150001;
constexpr int WIDTH = 50;
constexpr int ROW_COUNT = 400;

/* Enough to be shared out, across and within tensors, sparse rows too. */
static trainer *start_large(int f) {
  static size_t rows[ROW_COUNT];
  rng r = {1};
  for (size_t i = 0; i < ROW_COUNT; i++)
    rows[i] = random_below(&r, ROW_COUNT);
  trainer *t = start(gradstep_adamw(), f, EVERY_STAGE);
  add(t, "small", 3);
  add(t, "large", LARGE);
  add(t, "empty", 0);
  add(t, "medium", 9000);
  gradstep_tensor *table = add(t, "table", ROW_COUNT * WIDTH);
  expect_ok(t->opt, gradstep_bind_rows(t->opt, "table", rows, ROW_COUNT,
                                       table->gradient, WIDTH));
  return t;
}

/* Trains, and returns the norm, the checkpoint and the weights. */
static buffer outcome(trainer *t) {
  gradstep_reset(t->opt);
  for (gradstep_tensor *x = t->tensors; x < t->tensors + t->count; x++)
    memset(x->weights, 0, x->count * gradstep_type_size(x->type));
  train(t, 0, 2);
  buffer result = checkpoint_of(t);
  double norm = gradstep_grad_norm(t->opt);
  write_buffer(&result, &norm, sizeof norm);
  for (gradstep_tensor *x = t->tensors; x < t->tensors + t->count; x++)
    write_buffer(&result, x->weights, x->count * gradstep_type_size(x->type));
  return result;
}

static void expect_outcome(trainer *t, const buffer *expected) {
  buffer actual = outcome(t);
  ck_assert_uint_eq(actual.size, expected->size);
  expect_same_bytes(actual.data, expected->data, actual.size);
  free(actual.data);
}

typedef struct {
  size_t calls, most_tasks;
} tally;

static void run_backwards(void *context, size_t count, gradstep_task *task,
                          void *job) {
  tally *seen = context;
  seen->calls++;
  if (count > seen->most_tasks)
    seen->most_tasks = count;
  while (count--)
    task(job, count);
}

static const int threaded_formats[] = {F32, F64, F16, BF16_STOCHASTIC_STATE_8};

START_TEST(any_threads_or_tasks_give_the_same_bits) {
  trainer *t = start_large(threaded_formats[_i]);
  buffer serial = outcome(t);
  const size_t counts[] = {2, 3, 17, 0};
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    expect_ok(t->opt, gradstep_set_threads(t->opt, counts[i]));
    expect_outcome(t, &serial);
  }

  tally seen = {};
  expect_ok(t->opt, gradstep_set_parallel_for(t->opt, run_backwards, &seen, 5));
  expect_outcome(t, &serial);
  ck_assert(seen.most_tasks > 1 && seen.most_tasks <= 5);
  free(serial.data);
  finish(t);
}
END_TEST

START_TEST(only_large_steps_go_to_the_parallel_for) {
  tally seen = {};
  trainer *t = start(gradstep_adam(), F32, "max_grad_norm=1");
  expect_ok(t->opt, gradstep_set_parallel_for(t->opt, run_backwards, &seen, 4));
  add(t, "small", 10000);
  step(t);
  ck_assert_uint_eq(seen.calls, 0);

  add(t, "large", LARGE);
  step(t);
  ck_assert_uint_ge(seen.calls, 2); /* the norm and the update */

  seen.calls = 0;
  expect_ok(t->opt, gradstep_set_threads(t->opt, 1));
  step(t);
  ck_assert_uint_eq(seen.calls, 0);
  finish(t);
}
END_TEST

START_TEST(threads_add_up_their_rejections_and_agree_on_a_skip) {
  trainer *t = start(gradstep_adam(), F32, "");
  gradstep_tensor *x = add(t, "large", LARGE);
  expect_ok(t->opt, gradstep_set_threads(t->opt, 4));
  for (size_t i = 0; i < LARGE; i += 1000)
    set_gradient(x, i, NAN);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_NONFINITE, "151");
  configure(t, nullptr, "skip_nonfinite=1 zero_grad=1");
  expect_failure(t, gradstep_step(t->opt), GRADSTEP_SKIPPED, "large");
  step(t);
  finish(t);
}
END_TEST

START_TEST(threads_zero_a_shared_gradient_only_after_all_read_it) {
  trainer *t = start(gradstep_sgd(), F32, "lr=1 zero_grad=1");
  gradstep_tensor *a = add(t, "a", LARGE), *b = add(t, "b", LARGE);
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "b", a->gradient));
  expect_ok(t->opt, gradstep_set_threads(t->opt, 4));
  step_with(t, 1);
  for (size_t i = 0; i < LARGE; i++)
    expect(weight(a, i) == -1 && weight(b, i) == -1 && gradient(a, i) == 0,
           "element %d", (int)i);
  finish(t);
}
END_TEST

START_TEST(a_pool_takes_many_steps_and_changes_of_size) {
  trainer *t = start(gradstep_sgd(), F32, "lr=1");
  gradstep_tensor *x = add(t, "large", LARGE);
  fill_gradient(x, 1);
  for (size_t s = 0; s < 100; s++) {
    if (s % 10 == 0)
      expect_ok(t->opt, gradstep_set_threads(t->opt, s / 10 % 4 + 1));
    step(t);
  }
  for (size_t i = 0; i < LARGE; i++)
    expect_near(weight(x, i), -100, 0);
  finish(t);
}
END_TEST

START_TEST(counts_out_of_range_are_refused) {
  trainer *t = start(gradstep_sgd(), F32, "");
  expect_refused(t, gradstep_set_threads(t->opt, GRADSTEP_MAX_THREADS + 1),
                 "1025");
  expect_refused(
      t, gradstep_set_parallel_for(t->opt, run_backwards, nullptr, 0), "0");
  finish(t);
}
END_TEST

typedef struct {
  const char *name;
  buffer result;
} own_run;

static void *run_own_optimizer(void *argument) {
  own_run *run = argument;
  gradstep_config config = {.size = sizeof config};
  expect_ok(nullptr, gradstep_config_init(&config, gradstep_adam()));
  trainer *t = start(gradstep_adam(), BF16_STOCHASTIC_STATE_8, EVERY_STAGE);
  add_random(t, "w", 600);
  for (uint64_t s = 0; s < 50; s++) {
    expect_invalid(nullptr, gradstep_config_set(&config, run->name, 1),
                   run->name);
    train(t, s, s + 1);
    expect(strstr(gradstep_error(nullptr), run->name),
           "another thread's error");
  }
  run->result = snapshot_of(t);
  finish(t);
  return nullptr;
}

START_TEST(separate_optimizers_run_on_separate_threads) {
  own_run runs[] = {{"north", {}}, {"south", {}}, {"east", {}}};
  pthread_t threads[COUNT_OF(runs)];
  for (size_t i = 0; i < COUNT_OF(runs); i++)
    ck_assert(
        !pthread_create(&threads[i], nullptr, run_own_optimizer, &runs[i]));
  for (size_t i = 0; i < COUNT_OF(runs); i++) {
    own_run alone = {"west", {}};
    run_own_optimizer(&alone);
    ck_assert(!pthread_join(threads[i], nullptr));
    expect_same(runs[i].result, alone.result);
  }
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, any_threads_or_tasks_give_the_same_bits, 0,
                      COUNT_OF(threaded_formats));
  tcase_add_test(tests, only_large_steps_go_to_the_parallel_for);
  tcase_add_test(tests, threads_add_up_their_rejections_and_agree_on_a_skip);
  tcase_add_test(tests, threads_zero_a_shared_gradient_only_after_all_read_it);
  tcase_add_test(tests, a_pool_takes_many_steps_and_changes_of_size);
  tcase_add_test(tests, counts_out_of_range_are_refused);
  tcase_add_test(tests, separate_optimizers_run_on_separate_threads);
}
