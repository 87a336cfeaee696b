#define _POSIX_C_SOURCE 200809L
#include "ranks.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int world_rank, world_size;

static char folder[] = "mpi-test-XXXXXX";
static char path[sizeof folder + 16];
static bool test_unfinished;

bool is_last_rank(void) { return world_rank == world_size - 1; }

const char *checkpoint_path(void) { return path; }

size_t files_in_folder(void) {
  DIR *listing = opendir(folder);
  expect(listing, "cannot list %s", folder);
  size_t count = 0;
  while (readdir(listing))
    count++;
  closedir(listing);
  return count - 2; /* "." and ".." */
}

/* Check goes on to the next test after a failure, while the other ranks are
 * still in the last. */
static void abort_after_failure(void) {
  if (test_unfinished)
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void before_test(void) {
  abort_after_failure();
  test_unfinished = true;
  MPI_Barrier(MPI_COMM_WORLD);
}

static void after_test(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank == 0)
    remove(path);
  test_unfinished = false;
}

static void end_ranks(void) {
  abort_after_failure();
  if (world_rank == 0)
    rmdir(folder);
  MPI_Finalize();
}

void start_ranks(TCase *tests) {
  setenv("CK_FORK", "no", 1);
  setenv("CK_TAP_LOG_FILE_NAME", "-", 1); /* report before any abort */
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  if (world_rank == 0 && !mkdtemp(folder)) {
    perror(folder);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
  MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
  snprintf(path, sizeof path, "%s/checkpoint", folder);
  atexit(end_ranks);
  tcase_add_checked_fixture(tests, before_test, after_test);
}

void check_mpi(const char *file, int line, const char *call,
               const gradstep_mpi *opt, gradstep_status actual,
               gradstep_status expected, const char *words) {
  const char *sentence = gradstep_mpi_error(opt);
  if (actual != expected || !strstr(sentence, words))
    fail_at(file, line, "on rank %d, %s gave %d, \"%.999s\"; not %d, \"%s\"",
            world_rank, call, actual, sentence, expected, words);
}

const char *text(const char *format, ...) {
  static char buffer[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(buffer, sizeof buffer, format, arguments);
  va_end(arguments);
  return buffer;
}
