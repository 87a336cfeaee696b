/* How ranks keep in step.
 *
 * Wherever ranks might have parted ways they hold a meeting: an all-gather of
 * one small note each. All meetings are the same MPI call, so ranks that arrive
 * for different reasons still meet, and find that out rather than hang. Each
 * then holds the same notes and draws the same conclusion. Data moves only when
 * the last meeting showed that everyone is about to move it. */
#pragma once

#include "optimizer.h"

typedef enum {
  /* At the start of a collective function. */
  TO_CREATE,
  TO_DESTROY,
  TO_STEP,
  TO_BROADCAST,
  TO_SWAP_AVERAGE,
  TO_RESET,
  TO_SAVE,
  TO_SAVE_FILE,
  TO_LOAD,
  TO_LOAD_FILE,
  /* Inside one. */
  TO_COMPARE,
  TO_READ,
  TO_SUM,
  TO_CONCLUDE
} purpose;

constexpr int NOTE_VALUES = 4;

typedef struct note {
  purpose purpose;
  gradstep_status status;
  uint64_t number; /* a digest, or the bytes wanted by TO_READ */
  bool weights_unchecked, saw_nonfinite;
  double values[NOTE_VALUES]; /* TO_SUM */
} note;

/* Fills opt->notes. */
gradstep_status gradstep_mpi_meet(gradstep_mpi *opt, note mine);

/* How many ranks came to the last meeting for this purpose. */
int gradstep_mpi_attending(const gradstep_mpi *opt, purpose wanted);

/* Gives every rank a copy of the `text` that `rank` passes. */
gradstep_status gradstep_mpi_quote(gradstep_mpi *opt, int rank,
                                   const char *text, char copy[SENTENCE_SIZE]);

/* Fails on every rank with the sentence of `rank`. */
gradstep_status gradstep_mpi_blame(gradstep_mpi *opt, int rank,
                                   gradstep_status status);

/* If the last meeting's notes report failures, blames the gravest. */
gradstep_status gradstep_mpi_verdict(gradstep_mpi *opt);

/* Waits for every rank's `status`, and returns the verdict. */
gradstep_status gradstep_mpi_conclude(gradstep_mpi *opt,
                                      gradstep_status status);

/* A gradstep_summer whose context is the handle. */
int gradstep_mpi_sum(void *context, double *values, size_t count);

/* Sets how the local optimizer sums. Between collective calls it is NULL, so
 * that stepping or loading it directly fails rather than waits. */
gradstep_status gradstep_mpi_sum_by(gradstep_mpi *opt, gradstep_summer *sum,
                                    void *context);
