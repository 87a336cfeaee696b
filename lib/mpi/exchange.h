/* Moving gradients and weights between ranks that have agreed to. */
#pragma once

#include "optimizer.h"

typedef enum {
  GRADIENTS,
  STEPPED_WEIGHTS, /* those of the tensors that have a gradient */
  ALL_WEIGHTS
} cargo;

/* Scratch for the functions below, for free(); NULL if out of memory. */
struct exchange *gradstep_mpi_new_exchange(int ranks);

/* Leaves the mean of each shard's gradient where its local optimizer reads. */
gradstep_status gradstep_mpi_reduce_scatter(gradstep_mpi *opt);

/* Copies each shard's weights from its rank to all the others. */
gradstep_status gradstep_mpi_gather(gradstep_mpi *opt, cargo weights);

/* Copies all of rank 0's weights to the others. */
gradstep_status gradstep_mpi_spread_weights(gradstep_mpi *opt);
