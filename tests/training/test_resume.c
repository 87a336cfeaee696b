/* The trainer's checkpoints, on a small made-up data set. */
#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define RESUME "--data data --out run --resume"
#define CHECKPOINT "run/checkpoint"

static const char *const recipes[] = {
    "--data data adamw weight_ema=0.9 max_grad_norm=0.5",
    "--data data momentum lr=0.1 --weights bf16 state_bits=16",
    "--data data adam --weights bf16 stochastic_rounding=1 state_bits=8",
    "--data data adagrad --weights f16 loss_scale=1e6 loss_scale_interval=2",
};

START_TEST(killed_and_resumed_it_ends_with_the_same_bits) {
  expect_exact_resume(recipes[_i]);
}
END_TEST

static const char *const changes[][2] = {
    {RESUME " adam", "made with adamw, not adam"},
    {RESUME " lr=0.002", "made with lr=0.001, not lr=0.002"},
    {RESUME " state_bits=8", "made with state_bits=32, not state_bits=8"},
    {RESUME " --epochs 50", "made with --epochs 5, not --epochs 50"},
    {RESUME " --batch 64", "made with --batch 128, not --batch 64"},
    {RESUME " --seed 2", "made with --seed 1, not --seed 2"},
    {RESUME " --weights bf16", "made with --weights f32, not --weights bf16"},
    {RESUME " --gradients bf16", "made with --gradients f32"},
    {RESUME " --validate", "made with no --validate, not --validate"},
    {"--data data --out run", "exists: add --resume"},
};

START_TEST(other_options_or_data_are_refused) {
  train_until_killed("--data data");
  contents before = read_file(CHECKPOINT);
  write_file("before", before.bytes, before.size);
  free(before.bytes);

  for (size_t i = 0; i < COUNT_OF(changes); i++)
    expect_refusal(changes[i][0], EXIT_FAILURE, changes[i][1]);
  write_idx("data/t10k-labels-idx1-ubyte.gz",
            (uint32_t[]){0x801, SAMPLE_IMAGES}, 2, (uint8_t[SAMPLE_IMAGES]){},
            SAMPLE_IMAGES);
  expect_refusal(RESUME, EXIT_FAILURE, "made with data of checksum");
  expect_same_files(CHECKPOINT, "before");
}
END_TEST

/* Tripling strides land in every part of the file, the optimizer's included. */
START_TEST(a_damaged_checkpoint_is_refused) {
  train_until_killed("--data data");
  contents file = read_file(CHECKPOINT);
  for (size_t at = 0; at < file.size; at = 3 * at + 3) {
    write_file(CHECKPOINT, file.bytes, at);
    expect_refusal(RESUME, EXIT_FAILURE, "truncated");
    file.bytes[at] ^= 1;
    write_file(CHECKPOINT, file.bytes, file.size);
    expect_refusal(RESUME, EXIT_FAILURE,
                   at < 29 ? "not a checkpoint of this trainer" : "corrupt");
    file.bytes[at] ^= 1;
  }
  write_file(CHECKPOINT, file.bytes, file.size - 1);
  expect_refusal(RESUME, EXIT_FAILURE, "truncated");
  write_file(CHECKPOINT, file.bytes, file.size + 1);
  expect_refusal(RESUME, EXIT_FAILURE, "goes on after its end");
  free(file.bytes);
}
END_TEST

/* A write past the limit kills the writer, or fails if SIGXFSZ is ignored. */
static void resume_with_small_files(void (*action)(int), int status,
                                    const char *words) {
  struct rlimit usual;
  ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
  ck_assert_int_eq(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
  ck_assert_int_eq(
      setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max}), 0);
  (void)signal(SIGXFSZ, action);
  expect_refusal(RESUME, status, words);
  ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
}

START_TEST(a_save_that_is_cut_short_loses_nothing) {
  train_until_killed("--data data");
  resume_with_small_files(SIG_IGN, EXIT_FAILURE, "File too large");
  resume_with_small_files(SIG_DFL, KILLED_BY + SIGXFSZ, "");
  outcome resumed = train(RESUME);
  expect_words(resumed.out, "resumed after epoch 1 ");
  train("--data data --out unbroken --resume");
  expect_same_files(CHECKPOINT, "unbroken/checkpoint");
}
END_TEST

void add_tests(TCase *tests) {
  use_scratch_folders(tests);
  tcase_add_loop_test(tests, killed_and_resumed_it_ends_with_the_same_bits, 0,
                      COUNT_OF(recipes));
  tcase_add_test(tests, other_options_or_data_are_refused);
  tcase_add_test(tests, a_damaged_checkpoint_is_refused);
  tcase_add_test(tests, a_save_that_is_cut_short_loses_nothing);
}
