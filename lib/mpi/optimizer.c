/* Creating and destroying the handle. */
#include "optimizer.h"

#include "agreement.h"
#include "exchange.h"
#include "tensors.h"

#include <stdlib.h>

/* The bucket has a slot for each rank. It is small enough to stay in cache
 * between arriving and being summed, until messages would get too short. */
constexpr size_t BUCKET_SIZE = 2 << 20;
constexpr size_t MIN_SLOT = 64 << 10;
constexpr int MAX_RANKS =
    16384; /* so that offsets in the bucket fit in an int */

static size_t bucket_size(size_t ranks) {
  size_t slot = BUCKET_SIZE / ranks / MIN_SLOT * MIN_SLOT;
  return ranks * (slot ? slot : MIN_SLOT);
}

static bool mpi_is_running(void) {
  int started = 0, ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started && !ended;
}

/* Gives `opt` a communicator of its own, on which errors come back. */
static gradstep_status join(gradstep_mpi *opt, MPI_Comm comm) {
  if (!mpi_is_running())
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "MPI is not running: call MPI_Init first");
  if (comm == MPI_COMM_NULL)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "the communicator is MPI_COMM_NULL");
  int inter;
  TRY(CALL_MPI(opt, MPI_Comm_test_inter, comm, &inter));
  if (inter)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "the communicator is an intercommunicator");
  TRY(CALL_MPI(opt, MPI_Comm_rank, comm, &opt->rank));
  TRY(CALL_MPI(opt, MPI_Comm_size, comm, &opt->ranks));
  if (opt->ranks > MAX_RANKS)
    return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                             "there are %d ranks, and the most allowed is %d",
                             opt->ranks, MAX_RANKS);
  MPI_Comm own;
  TRY(CALL_MPI(opt, MPI_Comm_dup, comm, &own));
  opt->comm = own;
  return CALL_MPI(opt, MPI_Comm_set_errhandler, own, MPI_ERRORS_RETURN);
}

/* The local half of creating. */
static gradstep_status equip(gradstep_mpi *opt, const gradstep_mpi *home) {
  TRY(gradstep_mpi_adopt(opt, gradstep_create(&opt->local, opt->algorithm)));
  size_t ranks = (size_t)opt->ranks;
  opt->holdings = calloc(ranks, sizeof *opt->holdings);
  opt->notes = calloc(ranks, sizeof *opt->notes);
  opt->exchange = gradstep_mpi_new_exchange(opt->ranks);
  opt->bucket_size = bucket_size(ranks);
  opt->bucket = malloc(opt->bucket_size);
  if (!home || !opt->holdings || !opt->notes || !opt->exchange || !opt->bucket)
    return gradstep_mpi_fail(opt, GRADSTEP_NO_MEMORY,
                             "out of memory for the optimizer");
  TRY(gradstep_mpi_adopt(opt, gradstep_set(opt->local, "skip_nonfinite", 1)));
  return gradstep_mpi_sum_by(opt, nullptr, nullptr);
}

/* A meeting needs memory, which a rank may have failed to get. */
static gradstep_status all_equipped(gradstep_mpi *opt, gradstep_status mine) {
  struct {
    int status, rank;
  } worst = {(int)mine, opt->rank};
  TRY(CALL_MPI(opt, MPI_Allreduce, MPI_IN_PLACE, &worst, 1, MPI_2INT,
               MPI_MAXLOC, opt->comm));
  if (worst.status != GRADSTEP_OK)
    return gradstep_mpi_blame(opt, worst.rank, (gradstep_status)worst.status);
  return gradstep_mpi_begin(opt, TO_CREATE, GRADSTEP_OK);
}

static void release(gradstep_mpi *opt) {
  if (opt->comm != MPI_COMM_NULL && !opt->broken)
    MPI_Comm_free(&opt->comm);
  gradstep_destroy(opt->local);
  gradstep_mpi_free_tensors(opt);
  free(opt->holdings);
  free(opt->notes);
  free(opt->exchange);
  free(opt->bucket);
}

gradstep_status gradstep_mpi_create(gradstep_mpi **opt,
                                    const gradstep_algorithm *algorithm,
                                    MPI_Comm comm) {
  /* On the stack, so that a rank with no memory can still tell the others. */
  gradstep_mpi draft = {.algorithm = algorithm, .comm = MPI_COMM_NULL};
  gradstep_mpi *home = malloc(sizeof *home);
  gradstep_status status = join(&draft, comm);
  if (status == GRADSTEP_OK)
    status = all_equipped(
        &draft, opt ? equip(&draft, home)
                    : gradstep_mpi_fail(&draft, GRADSTEP_INVALID,
                                        "the place for the optimizer is NULL"));
  if (status == GRADSTEP_OK && opt && home) {
    *home = draft;
    *opt = home;
    return GRADSTEP_OK;
  }

  if (opt)
    *opt = nullptr;
  release(&draft);
  free(home);
  return gradstep_mpi_fail(nullptr, status, "%s", draft.error);
}

void gradstep_mpi_destroy(gradstep_mpi *opt) {
  if (!opt)
    return;
  opt->broken |= !mpi_is_running();
  gradstep_mpi_leave(opt);
  release(opt);
  free(opt);
}

gradstep_optimizer *gradstep_mpi_local(gradstep_mpi *opt) {
  return opt ? opt->local : nullptr;
}
