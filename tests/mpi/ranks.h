/* Running a Check suite on every rank of MPI_COMM_WORLD at once. */
#ifndef RANKS_H
#define RANKS_H

#include "testing.h"

#include <gradstep_mpi.h>

extern int world_rank, world_size;

/* Call this first in add_tests. A failed test then ends all the ranks. */
void start_ranks(TCase *tests);

/* The last rank plays the one that goes wrong. */
bool is_last_rank(void);

/* As expect_status, for the sentence in gradstep_mpi_error. */
#define expect_mpi(opt, call, status, words)                                   \
  check_mpi(__FILE__, __LINE__, #call, opt, call, status, words)
#define expect_mpi_ok(opt, call) expect_mpi(opt, call, GRADSTEP_OK, "")

void check_mpi(const char *file, int line, const char *call,
               const gradstep_mpi *opt, gradstep_status actual,
               gradstep_status expected, const char *words);

/* printf into a buffer that lasts until the next call. */
[[gnu::format(__printf__, 1, 2)]]
const char *text(const char *format, ...);

/* The same on every rank, in a folder that is emptied after each test. */
const char *checkpoint_path(void);
size_t files_in_folder(void);

#endif
