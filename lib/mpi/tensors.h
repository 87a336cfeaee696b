/* The list of whole tensors. Nothing here communicates. */
#pragma once

#include "optimizer.h"

/* Reads each tensor's group from the local optimizer. It fails if the caller
 * has added or bound anything there. */
gradstep_status gradstep_mpi_refresh_tensors(gradstep_mpi *opt);

/* Fails if two gradients overlap, since a step writes them. Binding allows it,
 * so that tensors can trade arrays one call at a time. */
gradstep_status gradstep_mpi_check_gradients(gradstep_mpi *opt);

void gradstep_mpi_free_tensors(gradstep_mpi *opt);
