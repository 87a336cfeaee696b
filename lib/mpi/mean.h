/* The arithmetic of the reduce-scatter. */
#pragma once

#include <gradstep.h>

/* The same run of a gradient from each of two or more ranks. */
typedef struct {
  gradstep_type type;
  size_t count;
  int rank, ranks;
  const char *own;      /* this rank's */
  const char *received; /* rank r's is r * stride bytes further on */
  size_t stride;
} addends;

/* Adds in the order of the ranks and divides by their number, in f64 for f64
 * and in f32 for the rest. `mean` is of that type, and may be `from->own`. */
void gradstep_mpi_mean(void *mean, const addends *from);
