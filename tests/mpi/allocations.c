/* Each allocation fails in turn on one rank: all hear of it, nothing changes,
 * and nothing leaks. */
#include "twins.h"

#include <errno.h>
#include <stdlib.h>

static long until_failure = -1; /* allocations; negative: never */
static long live_blocks;

static bool fails(void) {
  if (until_failure < 0)
    return false;
  if (until_failure-- > 0)
    return false;
  errno = ENOMEM;
  return true;
}

static void *counted(void *block) {
  live_blocks += block != nullptr;
  return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *block);

void *__wrap_malloc(size_t size) {
  return fails() ? nullptr : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
  return fails() ? nullptr : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
  void *moved = fails() ? nullptr : __real_realloc(block, size);
  return block ? moved : counted(moved);
}

char *__wrap_strdup(const char *text) {
  return fails() ? nullptr : counted(__real_strdup(text));
}

void __wrap_free(void *block) {
  live_blocks -= block != nullptr;
  __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int victim;

static void arm(long successes) {
  until_failure = world_rank == victim ? successes : -1;
}

/* Whether the victim's allocation failed. */
static bool disarm(void) {
  int failed = until_failure < 0;
  until_failure = -1;
  MPI_Bcast(&failed, 1, MPI_INT, victim, MPI_COMM_WORLD);
  return failed;
}

static void expect_victim_named(gradstep_mpi *opt, gradstep_status status) {
  expect_mpi(opt, status, GRADSTEP_NO_MEMORY, text("rank %d: ", victim));
}

START_TEST(creating) {
  victim = _i;
  long before = live_blocks, successes = 0;
  for (gradstep_mpi *opt = nullptr; !opt; successes++) {
    arm(successes);
    gradstep_status status =
        gradstep_mpi_create(&opt, gradstep_adam(), MPI_COMM_WORLD);
    if (disarm())
      expect_victim_named(nullptr, status);
    else
      expect(opt, "%s", gradstep_mpi_error(nullptr));
    gradstep_mpi_destroy(opt);
    expect_near(live_blocks, before, 0);
  }
  expect(successes > 1, "nothing was allocated");
}
END_TEST

START_TEST(adding) {
  victim = _i;
  static uint16_t weights[9000], gradient[9000];
  long before = live_blocks, successes = 0;
  for (bool failed = true; failed; successes++) {
    gradstep_mpi *opt;
    expect_mpi_ok(nullptr,
                  gradstep_mpi_create(&opt, gradstep_adam(), MPI_COMM_WORLD));
    arm(successes);
    gradstep_status status =
        gradstep_mpi_add_bf16(opt, "w", weights, gradient, 9000);
    failed = disarm();
    if (failed && world_rank == victim) {
      expect_mpi(opt, status, GRADSTEP_NO_MEMORY, "memory");
      status = gradstep_mpi_add_bf16(opt, "w", weights, gradient, 9000);
    }
    expect_mpi_ok(opt, status);
    arm(0);
    expect_mpi_ok(opt, gradstep_mpi_step(opt));
    expect(!disarm(), "a step allocated");
    gradstep_mpi_destroy(opt);
    expect_near(live_blocks, before, 0);
  }
  expect(successes > 1, "nothing was allocated");
}
END_TEST

static gradstep_status save(gradstep_mpi *opt) {
  return gradstep_mpi_save(opt, checkpoint_path());
}

static gradstep_status load(gradstep_mpi *opt) {
  return gradstep_mpi_load(opt, checkpoint_path());
}

/* Training goes on between failures, so a call half done would show. */
static void fail_until_done(twins *both,
                            gradstep_status (*call)(gradstep_mpi *)) {
  size_t files = files_in_folder();
  for (long successes = 0;; successes++) {
    train_both(both, 1);
    expect_same_weights(both);
    long before = live_blocks;
    arm(successes);
    gradstep_status status = call(both->sharded);
    if (!disarm()) {
      expect_mpi_ok(both->sharded, status);
      expect(successes > 0, "nothing was allocated");
      return;
    }
    expect_victim_named(both->sharded, status);
    expect_near(live_blocks, before, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    expect(files_in_folder() == files, "a file was left");
  }
}

START_TEST(saving_loading_and_swapping) {
  victim = _i;
  long before = live_blocks;
  twins both = make_twins(gradstep_adam(), MPI_COMM_WORLD);
  set_both(&both, nullptr, "weight_ema", 0.9);
  add_to_both(&both, 9000, GRADSTEP_BF16, GRADSTEP_BF16, nullptr);
  add_to_both(&both, 200000, GRADSTEP_F16, GRADSTEP_F16, nullptr);
  fail_until_done(&both, save);
  fail_until_done(&both, load);
  expect_ok(both.plain, gradstep_load(both.plain, checkpoint_path()));
  fail_until_done(&both, gradstep_mpi_swap_average);
  expect_ok(both.plain, gradstep_swap_average(both.plain));
  expect_same_weights(&both);
  free_twins(&both);
  expect_near(live_blocks, before, 0);
}
END_TEST

void add_tests(TCase *tests) {
  start_ranks(tests);
  tcase_add_loop_test(tests, creating, 0, world_size);
  tcase_add_loop_test(tests, adding, 0, world_size);
  tcase_add_loop_test(tests, saving_loading_and_swapping, 0, world_size);
}
