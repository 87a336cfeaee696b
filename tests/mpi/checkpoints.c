/* Checkpoints move between numbers of ranks, and fail on all ranks or none. */
#define _XOPEN_SOURCE 700
#include "twins.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static twins model(MPI_Comm comm) {
  twins both = make_twins(gradstep_adamw(), comm);
  set_both(&both, nullptr, "weight_ema", 0.9);
  set_both(&both, nullptr, "max_grad_norm", 1);
  add_awkward_sizes(&both, GRADSTEP_BF16, GRADSTEP_BF16);
  add_to_both(&both, 5000, GRADSTEP_F64, GRADSTEP_F64, nullptr);
  add_group_to_both(&both, "small state");
  set_both(&both, "small state", "state_bits", 8);
  add_to_both(&both, 20001, GRADSTEP_F32, GRADSTEP_F32, "small state");
  return both;
}

/* A model on the first `ranks` ranks. The others get one each, to ignore. */
static twins model_on(int ranks) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank < ranks ? 0 : world_rank, 0, &comm);
  twins both = model(comm);
  MPI_Comm_free(&comm);
  return both;
}

static void train_plain(twins *both, int steps) {
  for (int step = 0; step < steps; step++) {
    fill_gradients(both);
    expect_ok(both->plain, gradstep_step(both->plain));
  }
}

/* What a run does before it is saved: the settings change too. */
static void first_leg(twins *both) {
  set_both(both, nullptr, "lr", 0.05);
  train_both(both, 2);
}

static void second_leg(twins *both) {
  train_both(both, 2);
  expect_same_weights(both);
  expect_mpi_ok(both->sharded, gradstep_mpi_swap_average(both->sharded));
  expect_ok(both->plain, gradstep_swap_average(both->plain));
  expect_same_weights(both);
}

/* The plain twin runs unbroken, and the ranks start from the checkpoint. */
static void resume_on(int ranks) {
  twins both = model_on(ranks);
  if (world_rank < ranks) {
    expect_ok(both.plain, gradstep_set(both.plain, "lr", 0.05));
    train_plain(&both, 2);
    for (twin *t = both.tensors; t < both.tensors + both.count; t++)
      memcpy(t->weights, t->plain_weights, t->bytes);
    expect_mpi_ok(both.sharded,
                  gradstep_mpi_load(both.sharded, checkpoint_path()));
    second_leg(&both);
  }
  free_twins(&both);
}

START_TEST(saved_on_n_ranks_resumed_on_m) {
  twins both = model_on(_i);
  first_leg(&both);
  if (world_rank < _i) {
    const char *path = checkpoint_path();
    expect_mpi_ok(both.sharded,
                  gradstep_mpi_save(both.sharded, world_rank ? nullptr : path));
    gradstep_reset(both.plain);
    expect_ok(both.plain, gradstep_load(both.plain, path));
    second_leg(&both);
  }
  free_twins(&both);
  for (int ranks = 1; ranks <= world_size; ranks++)
    resume_on(ranks);
}
END_TEST

START_TEST(saved_by_the_plain_library) {
  twins both = model(MPI_COMM_WORLD);
  first_leg(&both);
  expect_ok(both.plain, gradstep_set(both.plain, "skip_nonfinite", 0));
  if (world_rank == 0)
    expect_ok(both.plain, gradstep_save(both.plain, checkpoint_path()));
  resume_on(world_size);

  double skip;
  expect_mpi_ok(both.sharded,
                gradstep_mpi_load(both.sharded, checkpoint_path()));
  expect_ok(both.local, gradstep_get(both.local, "skip_nonfinite", &skip));
  expect_near(skip, 1, 0);
  free_twins(&both);
}
END_TEST

/* Bytes in memory, which end at `limit`. */
typedef struct {
  char *bytes;
  size_t position, limit;
} tape;

static size_t write_tape(void *context, const void *bytes, size_t size) {
  tape *t = context;
  size = size < t->limit - t->position ? size : t->limit - t->position;
  memcpy(t->bytes + t->position, bytes, size);
  t->position += size;
  return size;
}

static size_t read_tape(void *context, void *bytes, size_t size) {
  tape *t = context;
  size = size < t->limit - t->position ? size : t->limit - t->position;
  memcpy(bytes, t->bytes + t->position, size);
  t->position += size;
  return size;
}

static gradstep_status save_tape(twins *both, tape t) {
  return gradstep_mpi_save_to(both->sharded, world_rank ? nullptr : write_tape,
                              &t);
}

static gradstep_status load_tape(twins *both, tape t) {
  return gradstep_mpi_load_from(both->sharded, world_rank ? nullptr : read_tape,
                                &t);
}

/* Rank 0 gets the bytes, and every rank the limit. */
static tape record(twins *both, size_t room) {
  tape t = {allocate(room, 1), 0, room};
  expect_mpi_ok(both->sharded,
                gradstep_mpi_save_to(both->sharded, write_tape, &t));
  MPI_Bcast(&t.position, sizeof t.position, MPI_BYTE, 0, MPI_COMM_WORLD);
  return (tape){t.bytes, 0, t.position};
}

START_TEST(callbacks_carry_several_buckets_and_no_byte_more) {
  twins both = model(MPI_COMM_WORLD);
  add_to_both(&both, 1000003, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  first_leg(&both);
  tape saved = record(&both, 16 << 20), longer = saved;
  longer.limit += 1000;
  expect_mpi_ok(both.sharded, gradstep_mpi_reset(both.sharded));
  expect_mpi_ok(both.sharded,
                gradstep_mpi_load_from(both.sharded, read_tape, &longer));
  expect(longer.position == (world_rank ? 0 : saved.limit), "read %zu of %zu",
         longer.position, saved.limit);
  second_leg(&both);
  free(saved.bytes);
  free_twins(&both);
}
END_TEST

START_TEST(damage_anywhere_changes_no_rank) {
  twins both = model(MPI_COMM_WORLD);
  first_leg(&both);
  tape saved = record(&both, 1 << 20);
  train_both(&both, 1);
  for (size_t sixteenth = 0; sixteenth <= 16; sixteenth++) {
    size_t at = (saved.limit - 1) * sixteenth / 16;
    tape cut = {saved.bytes, 0, at};
    expect_mpi(both.sharded, load_tape(&both, cut), GRADSTEP_BAD_CHECKPOINT,
               "");
    saved.bytes[at] ^= 1;
    expect_mpi(both.sharded, load_tape(&both, saved), GRADSTEP_BAD_CHECKPOINT,
               "");
    saved.bytes[at] ^= 1;
    expect_mpi(both.sharded,
               save_tape(&both, (tape){saved.bytes + saved.limit, 0, at / 2}),
               GRADSTEP_IO, "rank 0: ");
  }
  second_leg(&both);
  free(saved.bytes);
  free_twins(&both);
}
END_TEST

START_TEST(bad_files_are_refused_on_every_rank) {
  twins both = model(MPI_COMM_WORLD);
  gradstep_mpi *opt = both.sharded;
  const char *path = checkpoint_path();
  first_leg(&both);
  expect_mpi(opt, gradstep_mpi_load(opt, path), GRADSTEP_IO, path);
  expect_mpi(opt, gradstep_mpi_load(opt, "."), GRADSTEP_IO, "directory");
  expect_mpi(opt, gradstep_mpi_save(opt, text("%s/below", path)), GRADSTEP_IO,
             "/below");
  expect_mpi(opt, gradstep_mpi_save(opt, nullptr), GRADSTEP_INVALID, "NULL");
  expect_mpi(opt, gradstep_mpi_load(opt, nullptr), GRADSTEP_INVALID, "NULL");
  expect_mpi(opt, gradstep_mpi_save_to(opt, nullptr, nullptr), GRADSTEP_INVALID,
             "NULL");
  expect_mpi(opt, gradstep_mpi_load_from(opt, nullptr, nullptr),
             GRADSTEP_INVALID, "NULL");

  expect_mpi_ok(opt, gradstep_mpi_save(opt, path));
  add_to_both(&both, 5, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  expect_mpi(opt, gradstep_mpi_load(opt, path), GRADSTEP_BAD_CHECKPOINT, "");

  expect_mpi_ok(opt, gradstep_mpi_save(opt, path));
  train_both(&both, 1);
  if (world_rank == 0) {
    FILE *file = fopen(path, "ab");
    expect(file && fputc('!', file) != EOF && !fclose(file), "cannot append");
  }
  expect_mpi(opt, gradstep_mpi_load(opt, path), GRADSTEP_BAD_CHECKPOINT,
             "other bytes follow");
  second_leg(&both);
  free_twins(&both);
}
END_TEST

/* As if the disk filled up after `bytes`. */
static gradstep_status save_at_most(gradstep_mpi *opt, rlim_t bytes) {
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max});
  gradstep_status status = gradstep_mpi_save(opt, checkpoint_path());
  setrlimit(RLIMIT_FSIZE, &usual);
  return status;
}

START_TEST(a_failed_save_leaves_the_old_file) {
  twins both = model(MPI_COMM_WORLD);
  gradstep_mpi *opt = both.sharded;
  first_leg(&both);
  expect_mpi_ok(opt, gradstep_mpi_save(opt, checkpoint_path()));
  train_both(&both, 1);
  tape saved = record(&both, 1 << 20);
  for (size_t third = 0; third <= 3; third++)
    expect_mpi(opt, save_at_most(opt, (saved.limit - 1) * third / 3),
               GRADSTEP_IO, "File too large");
  free(saved.bytes);

  expect_mpi_ok(opt, gradstep_mpi_swap_average(opt));
  expect_mpi(opt, gradstep_mpi_save(opt, checkpoint_path()), GRADSTEP_INVALID,
             "swap");
  expect_mpi(opt, gradstep_mpi_load(opt, checkpoint_path()), GRADSTEP_INVALID,
             "swap");
  expect(files_in_folder() == 1, "a temporary file was left");
  free_twins(&both);
  resume_on(world_size);
}
END_TEST

void add_tests(TCase *tests) {
  start_ranks(tests);
  tcase_add_loop_test(tests, saved_on_n_ranks_resumed_on_m, 1, world_size + 1);
  tcase_add_test(tests, saved_by_the_plain_library);
  tcase_add_test(tests, callbacks_carry_several_buckets_and_no_byte_more);
  tcase_add_test(tests, damage_anywhere_changes_no_rank);
  tcase_add_test(tests, bad_files_are_refused_on_every_rank);
  tcase_add_test(tests, a_failed_save_leaves_the_old_file);
}
