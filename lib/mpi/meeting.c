#include "meeting.h"

#include "platform/fpmode.h"

#include <math.h>
#include <stdio.h>

gradstep_status gradstep_mpi_meet(gradstep_mpi *opt, note mine) {
  if (opt->broken)
    return GRADSTEP_PEER_FAILED;
  return CALL_MPI(opt, MPI_Allgather, &mine, sizeof mine, MPI_BYTE, opt->notes,
                  sizeof mine, MPI_BYTE, opt->comm);
}

int gradstep_mpi_attending(const gradstep_mpi *opt, purpose wanted) {
  int count = 0;
  for (int rank = 0; rank < opt->ranks; rank++)
    count += opt->notes[rank].purpose == wanted;
  return count;
}

gradstep_status gradstep_mpi_quote(gradstep_mpi *opt, int rank,
                                   const char *text, char copy[SENTENCE_SIZE]) {
  memset(copy, 0, SENTENCE_SIZE);
  snprintf(copy, SENTENCE_SIZE, "%s", text);
  return CALL_MPI(opt, MPI_Bcast, copy, SENTENCE_SIZE, MPI_CHAR, rank,
                  opt->comm);
}

gradstep_status gradstep_mpi_blame(gradstep_mpi *opt, int rank,
                                   gradstep_status status) {
  char sentence[SENTENCE_SIZE];
  TRY(gradstep_mpi_quote(opt, rank, opt->error, sentence));
  /* A gradient that is not finite in the mean is no one rank's doing. */
  if (status == GRADSTEP_SKIPPED)
    return gradstep_mpi_fail(opt, status, "%s", sentence);
  return gradstep_mpi_fail(opt, status, "rank %d: %s", rank, sentence);
}

/* A cause outranks what it made the other ranks report. */
static int gravity(const note *report) {
  switch (report->status) {
  case GRADSTEP_OK:
    return 0;
  case GRADSTEP_NONFINITE:
  case GRADSTEP_SKIPPED:
    return report->saw_nonfinite ? 2 : 1; /* that rank can name the tensor */
  case GRADSTEP_PEER_FAILED:
    return 3;
  default:
    return 4;
  }
}

gradstep_status gradstep_mpi_verdict(gradstep_mpi *opt) {
  int worst = 0;
  for (int rank = 1; rank < opt->ranks; rank++)
    if (gravity(&opt->notes[rank]) > gravity(&opt->notes[worst]))
      worst = rank;
  gradstep_status status = opt->notes[worst].status;
  return status == GRADSTEP_OK ? status
                               : gradstep_mpi_blame(opt, worst, status);
}

gradstep_status gradstep_mpi_conclude(gradstep_mpi *opt,
                                      gradstep_status status) {
  note mine = {.purpose = TO_CONCLUDE,
               .status = status,
               .saw_nonfinite = opt->saw_nonfinite};
  /* Ranks that were still reading or summing give up, and come round. */
  do
    TRY(gradstep_mpi_meet(opt, mine));
  while (gradstep_mpi_attending(opt, TO_CONCLUDE) < opt->ranks);
  return gradstep_mpi_verdict(opt);
}

/* Adds in the order of the ranks: MPI_Allreduce doesn't promise every rank the
 * same bits. */
static gradstep_status sum_few(gradstep_mpi *opt, double *values,
                               size_t count) {
  note mine = {.purpose = TO_SUM};
  memcpy(mine.values, values, count * sizeof *values);
  do
    TRY(gradstep_mpi_meet(opt, mine));
  while (gradstep_mpi_attending(opt, TO_READ) > 0);
  if (gradstep_mpi_attending(opt, TO_SUM) < opt->ranks)
    return GRADSTEP_PEER_FAILED;

  fp_mode callers = fp_enter();
  for (size_t i = 0; i < count; i++) {
    opt->saw_nonfinite |= !isfinite(values[i]);
    values[i] = 0;
    for (int rank = 0; rank < opt->ranks; rank++)
      values[i] += opt->notes[rank].values[i];
  }
  fp_leave(callers);
  return GRADSTEP_OK;
}

int gradstep_mpi_sum(void *context, double *values, size_t count) {
  gradstep_mpi *opt = context;
  opt->saw_nonfinite = false;
  for (size_t i = 0; i < count; i += NOTE_VALUES)
    if (sum_few(opt, values + i, MIN(NOTE_VALUES, count - i)))
      return 1;
  return 0;
}

static int refuse_to_sum(void *, double *, size_t) { return 1; }

gradstep_status gradstep_mpi_sum_by(gradstep_mpi *opt, gradstep_summer *sum,
                                    void *context) {
  return gradstep_mpi_adopt(
      opt, gradstep_set_peers(opt->local, (size_t)opt->rank, (size_t)opt->ranks,
                              sum ? sum : refuse_to_sum, context));
}
