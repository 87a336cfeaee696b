/* What a run shows: a table, a progress bar and the curves. */
#ifndef TRAINING_REPORT_H
#define TRAINING_REPORT_H

#include "run.h"

/* The table's heading, and the lines of epochs that were resumed. */
void report_start(const run *r);

/* After a batch: the bar, if standard error is a terminal. */
void report_progress(const run *r, size_t batch);

/* After an epoch: its line in the table. */
void report_epoch(const run *r);

/* Writes curves.csv and curves.png, if the run has an output folder. */
void report_curves(const run *r);

#endif
