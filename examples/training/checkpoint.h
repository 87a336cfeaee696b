/* The file "checkpoint" in the output folder: the run's recipe, scores and
 * weights, and then the optimizer's own checkpoint. Being one file, its parts
 * can never be from different steps. Failures end the program. */
#ifndef TRAINING_CHECKPOINT_H
#define TRAINING_CHECKPOINT_H

#include "output.h"
#include "run.h"

/* Makes the output folder, if the run has one. Under --resume it reads the
 * run's part of a checkpoint there, and returns the file for gradstep_load_from
 * and checkpoint_close. NULL if there is nothing to resume. */
FILE *checkpoint_open(run *r);

/* `failure` is the optimizer's sentence if its load failed, or else NULL. */
void checkpoint_close(const run *r, FILE *file, const char *failure);

/* Writes the run's part of a new file, for gradstep_save_to to go on with. */
output checkpoint_begin(const run *r);

/* Replaces the old checkpoint atomically, and waits for the disk. After a
 * `failure` of the optimizer's save, it keeps the old one. */
void checkpoint_commit(const run *r, output *out, const char *failure);

/* Callbacks whose context is a FILE. */
gradstep_writer write_to_file;
gradstep_reader read_from_file;

#endif
