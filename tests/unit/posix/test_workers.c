/* The pool's threads, as Linux sees them, and across a fork. */
#define _POSIX_C_SOURCE 200809L
#include "inspect.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

static trainer *start_stepped(size_t threads) {
  trainer *t = start(gradstep_adam(), F32, "max_grad_norm=1");
  expect_ok(t->opt, gradstep_set_threads(t->opt, threads));
  add(t, "w", 200000);
  train(t, 0, 1);
  return t;
}

static void step_as_serially(trainer *t) {
  trainer *serial = start_stepped(1);
  train(serial, 1, 3);
  train(t, 1, 3);
  expect_alike(t, serial);
  finish(serial);
}

static void leave_idle(trainer *t) { (void)t; }

static void resize_and_step(trainer *t) {
  expect_ok(t->opt, gradstep_set_threads(t->opt, 2));
  step_as_serially(t);
}

static void in_child(trainer *t, void (*work)(trainer *)) {
  pid_t child = check_fork();
  ck_assert_int_ge(child, 0);
  if (child == 0) {
    work(t);
    finish(t);
    check_waitpid_and_exit(0);
  }
  int status;
  ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

static void step_in_grandchild(trainer *t) {
  in_child(t, step_as_serially);
  step_as_serially(t);
}

static void (*const works[])(trainer *) = {step_as_serially, leave_idle,
                                           resize_and_step, step_in_grandchild};

START_TEST(child_and_parent_both_carry_on) {
  trainer *t = start_stepped(3);
  in_child(t, works[_i]);
  step_as_serially(t);
  finish(t);
}
END_TEST

/* A thread that ends may take its file with it at any moment. */
static size_t count_threads(const char *state) {
  glob_t files;
  size_t count = 0;
  expect(!glob("/proc/self/task/*/status", 0, nullptr, &files), "no /proc");
  for (size_t i = 0; i < files.gl_pathc; i++) {
    char text[256] = "";
    FILE *file = fopen(files.gl_pathv[i], "r");
    if (!file)
      continue;
    count += fread(text, 1, sizeof text - 1, file) && strstr(text, state);
    (void)fclose(file);
  }
  globfree(&files);
  return count;
}

/* If that never comes about, meson's time limit fails the suite. */
static void await_threads(const char *state, size_t count) {
  while (count_threads(state) != count)
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, nullptr);
}

START_TEST(workers_sleep_when_idle_and_end_with_the_optimizer) {
  size_t before = count_threads("State:");
  trainer *t = start_stepped(4);
  ck_assert_uint_eq(count_threads("State:"), before + 3);
  await_threads("(sleeping)", before + 3 - 1); /* all but this one */
  finish(t);
  await_threads("State:", before);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, workers_sleep_when_idle_and_end_with_the_optimizer);
  tcase_add_loop_test(tests, child_and_parent_both_carry_on, 0,
                      COUNT_OF(works));
}
