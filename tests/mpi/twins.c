#include "twins.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void put(void *array, gradstep_type type, size_t index, double value) {
  float single = (float)value;
  if (type == GRADSTEP_F64)
    ((double *)array)[index] = value;
  else if (type == GRADSTEP_F32)
    ((float *)array)[index] = single;
  else
    expect(gradstep_convert((uint16_t *)array + index, type, &single,
                            GRADSTEP_F32, 1) == GRADSTEP_OK,
           "cannot convert");
}

gradstep_type mean_type(const twin *t) {
  return t->type == GRADSTEP_F64 ? GRADSTEP_F64 : GRADSTEP_F32;
}

twins make_twins(const gradstep_algorithm *algorithm, MPI_Comm comm) {
  twins both = {};
  MPI_Comm_rank(comm, &both.rank);
  MPI_Comm_size(comm, &both.ranks);
  expect_mpi_ok(nullptr, gradstep_mpi_create(&both.sharded, algorithm, comm));
  both.local = gradstep_mpi_local(both.sharded);
  expect_ok(nullptr, gradstep_create(&both.plain, algorithm));
  expect_ok(both.plain, gradstep_set(both.plain, "skip_nonfinite", 1));
  set_both(&both, nullptr, "lr", 0.01);
  return both;
}

void free_twins(twins *both) {
  gradstep_mpi_destroy(both->sharded);
  gradstep_destroy(both->plain);
  for (size_t i = 0; i < both->count; i++) {
    free(both->tensors[i].weights);
    free(both->tensors[i].gradient);
    free(both->tensors[i].plain_weights);
    free(both->tensors[i].mean);
  }
  free(both->tensors);
}

void set_both(twins *both, const char *group, const char *setting,
              double value) {
  expect_ok(both->local,
            gradstep_group_set(both->local, group, setting, value));
  expect_ok(both->plain,
            gradstep_group_set(both->plain, group, setting, value));
}

void add_group_to_both(twins *both, const char *group) {
  expect_ok(both->local, gradstep_add_group(both->local, group));
  expect_ok(both->plain, gradstep_add_group(both->plain, group));
}

void add_to_both(twins *both, size_t count, gradstep_type type,
                 gradstep_type gradient_type, const char *group) {
  twin *grown = realloc(both->tensors, (both->count + 1) * sizeof *grown);
  expect(grown, "out of memory");
  both->tensors = grown;
  twin *t = &grown[both->count];
  *t = (twin){.count = count,
              .bytes = count * gradstep_type_size(type),
              .gradient_bytes = count * gradstep_type_size(gradient_type),
              .type = type,
              .gradient_type = gradient_type};
  snprintf(t->name, sizeof t->name, "t%zu", both->count++);
  t->weights = allocate(t->bytes + 1, 1);
  t->plain_weights = allocate(t->bytes + 1, 1);
  t->gradient = allocate(t->gradient_bytes + 1, 1);
  t->mean = allocate(count + 1, gradstep_type_size(mean_type(t)));
  rng r = {both->count};
  for (size_t i = 0; i < count; i++)
    put(t->weights, type, i, random_between(&r, -1, 1));
  memcpy(t->plain_weights, t->weights, t->bytes);

  gradstep_tensor whole = {.size = sizeof whole,
                           .name = t->name,
                           .weights = t->weights,
                           .gradient = t->gradient,
                           .count = count,
                           .type = type,
                           .gradient_type = gradient_type,
                           .group = group};
  expect_mpi_ok(both->sharded, gradstep_mpi_add(both->sharded, &whole));
  whole.weights = t->plain_weights;
  whole.gradient = t->mean;
  whole.gradient_type = mean_type(t);
  expect_ok(both->plain, gradstep_add(both->plain, &whole));
}

void add_awkward_sizes(twins *both, gradstep_type type,
                       gradstep_type gradient_type) {
  static const size_t sizes[] = {1, 0, 2, 3, 257, 4096, 4097, 5121, 10007};
  for (size_t i = 0; i < COUNT_OF(sizes); i++)
    add_to_both(both, sizes[i], type, gradient_type, nullptr);
}

void fill_gradients(twins *both) {
  rng r = {1000 + both->steps++};
  int offset = 2 * both->rank - (both->ranks - 1); /* these sum to 0 */
  for (size_t k = 0; k < both->count; k++) {
    twin *t = &both->tensors[k];
    for (size_t i = 0; i < t->count; i++) {
      double mean = (double)random_below(&r, 129) - 64;
      double spread = 1 + (double)random_below(&r, 16);
      put(t->gradient, t->gradient_type, i, (mean + offset * spread) / 64);
      put(t->mean, mean_type(t), i, mean / 64);
    }
  }
}

void step_both(twins *both, gradstep_status status) {
  expect_mpi(both->sharded, gradstep_mpi_step(both->sharded), status, "");
  expect_status(both->plain, gradstep_step(both->plain), status, "");
}

void train_both(twins *both, int steps) {
  for (int step = 0; step < steps; step++) {
    fill_gradients(both);
    step_both(both, GRADSTEP_OK);
  }
}

void check_same_weights(const char *file, int line, const twins *both) {
  for (size_t k = 0; k < both->count; k++) {
    const twin *t = &both->tensors[k];
    check_same_bytes(file, line, t->name, t->weights, t->plain_weights,
                     t->bytes);
  }
}
