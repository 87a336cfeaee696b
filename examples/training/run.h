/* All of a training run but its optimizer, which is where the plain trainer and
 * the MPI one differ. */
#ifndef TRAINING_RUN_H
#define TRAINING_RUN_H

#include "dataset.h"
#include "network.h"
#include "options.h"

constexpr int SLICES = 20;

typedef struct epoch_record {
  score train[SLICES]; /* of the batches in each part of the epoch */
  score test;
  uint64_t skipped, partial; /* steps that met NaN or infinity */
} epoch_record;

typedef struct run {
  options options;
  dataset data;
  network net;
  char *recipe;         /* all that decides the result, a line for each */
  size_t batches;       /* in an epoch */
  size_t epoch;         /* how many are done */
  epoch_record *record; /* for each epoch */
} run;

/* Gives `opt` its settings and groups, reads the data, and makes the network,
 * whose tensors are left to add. */
run run_create(options o, gradstep_optimizer *opt);
void run_free(run *r);

/* Sets the learning rate for a batch of the current epoch. */
void run_schedule(const run *r, gradstep_optimizer *opt, size_t batch);

/* Records a batch's score and the status of its step. False if that status is
 * one after which training can't go on. */
bool run_record(run *r, size_t batch, score result, gradstep_status status);

/* The sum of an epoch's training scores so far. */
score epoch_training_score(const epoch_record *record);

#endif
