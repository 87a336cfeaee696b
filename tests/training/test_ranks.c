/* The MPI trainer on 2 ranks, beside the plain one. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* On shared memory and loopback only, with a time limit. */
static outcome train_on_2_ranks(const char *arguments) {
  char line[1024];
  (void)snprintf(line, sizeof line,
                 "--oversubscribe --mca btl self,vader "
                 "--mca oob_tcp_if_include lo --timeout 120 %s -n 2 "
                 "./train-mpi %s",
                 geteuid() == 0 ? "--allow-run-as-root" : "", arguments);
  expect(!access("train-mpi", F_OK) || !symlink(MPI_TRAINER, "train-mpi"),
         "cannot link to the trainer"); /* whose path may have spaces */
  return launch(MPIRUN, line);
}

/* The ranks sum the gradient in another order, so the runs agree to rounding:
 * here, to the last of the 4 decimals printed. */
static void expect_same_losses(const outcome *ranks, const outcome *plain) {
  expect(ranks->status == 0, "%s", ranks->err);
  expect_near(table_value(ranks, 5, TRAINING_LOSS),
              table_value(plain, 5, TRAINING_LOSS), 1.5e-4);
  expect_near(table_value(ranks, 5, TEST_LOSS),
              table_value(plain, 5, TEST_LOSS), 1.5e-4);
}

/* 300 images in batches of 23 give unequal shares, and in the last batch an
 * empty one. Momentum's steps would show a wrong scale. */
START_TEST(the_ranks_follow_one_process) {
  const char *arguments = "momentum lr=0.003 weight_ema=0.9 --data data "
                          "--batch 23";
  outcome ranks = train_on_2_ranks(arguments), plain = train(arguments);
  expect_same_losses(&ranks, &plain);
}
END_TEST

#define RECIPE "momentum lr=0.05 skip_nonfinite=1 --data data"

START_TEST(a_run_moves_between_one_process_and_the_ranks) {
  outcome plain = train(RECIPE);
  train_until_killed(RECIPE);
  outcome ranks = train_on_2_ranks(RECIPE " --out run --resume");
  expect_words(ranks.out, "resumed after epoch 1 ");
  expect_same_losses(&ranks, &plain);
  plain = train(RECIPE " --out run --resume");
  expect_words(plain.out, "resumed after epoch 5 ");
}
END_TEST

START_TEST(a_failure_on_rank_0_ends_the_job) {
  train_until_killed(RECIPE);
  contents file = read_file("run/checkpoint");
  write_file("run/checkpoint", file.bytes, file.size - 1);
  free(file.bytes);
  outcome ranks = train_on_2_ranks(RECIPE " --out run --resume");
  ck_assert_int_eq(ranks.status, EXIT_FAILURE);
  expect_words(ranks.err, "truncated");
}
END_TEST

void add_tests(TCase *tests) {
  use_scratch_folders(tests);
  tcase_add_test(tests, the_ranks_follow_one_process);
  tcase_add_test(tests, a_run_moves_between_one_process_and_the_ranks);
  tcase_add_test(tests, a_failure_on_rank_0_ends_the_job);
}
