/* One model trained twice on every rank: by the ranks together, each on its own
 * gradient, and by a plain optimizer on the mean. */
#ifndef TWINS_H
#define TWINS_H

#include "ranks.h"

typedef struct {
  char name[24]; /* "t0", "t1", ... */
  size_t count, bytes, gradient_bytes;
  gradstep_type type, gradient_type;
  void *weights, *gradient;
  void *plain_weights, *mean; /* the mean is f64 for f64, else f32 */
} twin;

typedef struct {
  gradstep_mpi *sharded;
  gradstep_optimizer *local, *plain;
  int rank, ranks;
  twin *tensors;
  size_t count;
  uint64_t steps; /* seeds the gradients */
} twins;

twins make_twins(const gradstep_algorithm *algorithm, MPI_Comm comm);
void free_twins(twins *both);

/* A `group` of NULL is the optimizer. */
void set_both(twins *both, const char *group, const char *setting,
              double value);
void add_group_to_both(twins *both, const char *group);
void add_to_both(twins *both, size_t count, gradstep_type type,
                 gradstep_type gradient_type, const char *group);

/* Sizes that are empty, fewer than the ranks, odd, and either side of where
 * tensors start to be cut. */
void add_awkward_sizes(twins *both, gradstep_type type,
                       gradstep_type gradient_type);

/* Gradients differ between ranks, but they, their sums and their squares are
 * exact in every type. The mean doesn't depend on the number of ranks. */
void fill_gradients(twins *both);

/* Steps both, expecting `status`. train_both fills the gradients first. */
void step_both(twins *both, gradstep_status status);
void train_both(twins *both, int steps);

/* The plain weights are the same on all ranks, so this compares ranks too. */
#define expect_same_weights(both) check_same_weights(__FILE__, __LINE__, both)
void check_same_weights(const char *file, int line, const twins *both);

void put(void *array, gradstep_type type, size_t index, double value);
gradstep_type mean_type(const twin *t);

#endif
