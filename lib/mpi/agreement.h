/* The check with which every collective function starts. */
#pragma once

#include "meeting.h"

/* GRADSTEP_OK if every rank has come for `call`, is `ready`, and agrees with
 * the rest on settings, groups and tensors. Otherwise all fail alike. */
gradstep_status gradstep_mpi_begin(gradstep_mpi *opt, purpose call,
                                   gradstep_status ready);

/* Straight after that: the same for weights, if any rank's are unchecked. */
gradstep_status gradstep_mpi_compare_weights(gradstep_mpi *opt);

/* The same for step counts: parts that differ in them would never load. */
gradstep_status gradstep_mpi_compare_steps(gradstep_mpi *opt);

/* Turns away the other ranks' calls until they have all come to destroy. */
void gradstep_mpi_leave(gradstep_mpi *opt);
