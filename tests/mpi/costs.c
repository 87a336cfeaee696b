/* The memory and the traffic that docs/mpi.md states, measured. */
#include "ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr double MIB = 1024.0 * 1024;
constexpr size_t WEIGHTS = 12 << 20;

/* The bucket, and 2 MiB for MPI's buffers and the pages of code. */
constexpr double OVERHEAD = 4 * MIB;

/* VmRSS is the process's resident memory, and VmHWM its peak. */
static double resident(const char *field) {
  FILE *status = fopen("/proc/self/status", "r");
  expect(status, "cannot open /proc/self/status");
  char line[256];
  double bytes = 0;
  while (fgets(line, sizeof line, status))
    if (strncmp(line, field, strlen(field)) == 0)
      bytes = 1024 * strtod(line + strlen(field) + 1, nullptr);
  fclose(status);
  return bytes;
}

static size_t discard(void *context, const void *, size_t size) {
  *(size_t *)context += size;
  return size;
}

static gradstep_mpi *adam_over(char *weights, char *gradient, size_t count,
                               size_t tensor_size, gradstep_type type) {
  gradstep_mpi *opt;
  expect_mpi_ok(nullptr,
                gradstep_mpi_create(&opt, gradstep_adam(), MPI_COMM_WORLD));
  for (size_t first = 0; first < count; first += tensor_size) {
    size_t offset = first * gradstep_type_size(type);
    gradstep_tensor tensor = {.size = sizeof tensor,
                              .name = text("%zu", first),
                              .weights = weights + offset,
                              .gradient = gradient + offset,
                              .count = tensor_size,
                              .type = type};
    expect_mpi_ok(opt, gradstep_mpi_add(opt, &tensor));
  }
  return opt;
}

static void forget_peak(void) {
  FILE *control = fopen("/proc/self/clear_refs", "w");
  expect(control && fputs("5", control) >= 0 && fclose(control) == 0,
         "cannot reset the peak");
}

START_TEST(each_rank_holds_its_share_even_while_saving) {
  gradstep_type type = _i ? GRADSTEP_BF16 : GRADSTEP_F32;
  /* Two moments; for bf16 also the master's low half and the mean. */
  double state = (_i ? 8 + 2 : 8) * (double)WEIGHTS;
  double mean = _i && world_size > 1 ? 4.0 * WEIGHTS : 0;
  double share = (state + mean) / world_size;
  size_t bytes = 2 * WEIGHTS * gradstep_type_size(type), saved = 0;
  char *arrays = memset(allocate(bytes, 1), 0x3c, bytes);

  forget_peak();
  double before = resident("VmRSS");
  gradstep_mpi *opt =
      adam_over(arrays, arrays + bytes / 2, WEIGHTS, WEIGHTS, type);
  expect_mpi_ok(opt, gradstep_mpi_step(opt));
  expect_mpi_ok(opt, gradstep_mpi_save_to(opt, discard, &saved));
  double peak = resident("VmHWM") - before;
  printf("# rank %d of %d: %.1f MiB at the peak, for a share of %.1f\n",
         world_rank, world_size, peak / MIB, share / MIB);
  expect_near(peak, share, OVERHEAD);
  expect(world_rank > 0 || saved >= state, "only %zu bytes were saved", saved);
  gradstep_mpi_destroy(opt);
  free(arrays);
}
END_TEST

/* Counted through MPI's profiling interface. */
static size_t exchanges, bytes_sent;

int MPI_Alltoallw(const void *sendbuf, const int sendcounts[],
                  const int sdispls[], const MPI_Datatype sendtypes[],
                  void *recvbuf, const int recvcounts[], const int rdispls[],
                  const MPI_Datatype recvtypes[], MPI_Comm comm) {
  exchanges++;
  for (int rank = 0; rank < world_size; rank++) {
    int size;
    MPI_Type_size(sendtypes[rank], &size);
    bytes_sent += (size_t)size * (size_t)sendcounts[rank];
  }
  return PMPI_Alltoallw(sendbuf, sendcounts, sdispls, sendtypes, recvbuf,
                        recvcounts, rdispls, recvtypes, comm);
}

START_TEST(small_tensors_share_messages_and_are_dealt_evenly) {
  gradstep_type type = _i ? GRADSTEP_BF16 : GRADSTEP_F32;
  size_t count = 1200 * 100, bytes = count * gradstep_type_size(type);
  char *arrays = allocate(2, bytes);
  gradstep_mpi *opt = adam_over(arrays, arrays + bytes, count, 100, type);
  exchanges = bytes_sent = 0;
  expect_mpi_ok(opt, gradstep_mpi_step(opt));
  expect_near(exchanges, world_size > 1 ? 2 : 0, 0);
  expect_near(bytes_sent, 2.0 * bytes * (world_size - 1) / world_size, 0);
  gradstep_mpi_destroy(opt);
  free(arrays);
}
END_TEST

/* A rule of strict turns would give one of two ranks all the large ones. */
START_TEST(uneven_tensors_are_dealt_evenly) {
  gradstep_mpi *opt = adam_over(nullptr, nullptr, 0, 0, GRADSTEP_F32);
  gradstep_optimizer *local = gradstep_mpi_local(opt);
  float *weights = allocate(300 * 5000, sizeof *weights);
  static const size_t sizes[] = {4000, 10, 4000, 10, 4999, 10};
  size_t total = 0, held = 0;
  for (size_t i = 0; i < 300; i++) {
    gradstep_tensor tensor = {.size = sizeof tensor,
                              .name = text("%zu", i),
                              .weights = weights + total,
                              .count = sizes[i % COUNT_OF(sizes)],
                              .type = GRADSTEP_F32};
    total += tensor.count;
    expect_mpi_ok(opt, gradstep_mpi_add(opt, &tensor));
    expect_ok(local, gradstep_tensor_at(local, i, &tensor));
    held += tensor.count;
  }
  expect_near(held, (double)total / world_size, 4096);
  gradstep_mpi_destroy(opt);
  free(weights);
}
END_TEST

START_TEST(many_small_tensors_are_dealt_in_runs_and_all_stepped) {
  const size_t tensors = 1000, size = 1024, count = tensors * size;
  float *weights = allocate(2 * count, sizeof *weights);
  float *gradient = weights + count;
  gradstep_mpi *opt =
      adam_over((char *)weights, (char *)gradient, count, size, GRADSTEP_F32);
  gradstep_optimizer *local = gradstep_mpi_local(opt);
  size_t held = 0, runs = 0;
  bool held_last = false;
  for (size_t i = 0; i < tensors; i++) {
    gradstep_tensor shard = {.size = sizeof shard};
    expect_ok(local, gradstep_tensor_at(local, i, &shard));
    held += shard.count;
    runs += shard.count > 0 && !held_last;
    held_last = shard.count > 0;
    expect_near(held, (double)((i + 1) * size) / world_size, 4096);
  }
  expect(2 * runs < held / size, "%zu tensors in %zu runs", held / size, runs);

  /* Adam's first step is lr against the sign of the mean. */
  for (size_t i = 0; i < count; i++)
    gradient[i] = (float)(world_rank + 1) * (i / size % 3 ? 1.0f : -1.0f);
  expect_mpi_ok(opt, gradstep_mpi_step(opt));
  for (size_t i = 0; i < count; i++)
    expect_near(weights[i], i / size % 3 ? -1e-3 : 1e-3, 1e-8);
  gradstep_mpi_destroy(opt);
  free(weights);
}
END_TEST

void add_tests(TCase *tests) {
  start_ranks(tests);
  if (!SANITIZED) /* shadow memory would be counted */
    tcase_add_loop_test(tests, each_rank_holds_its_share_even_while_saving, 0,
                        2);
  tcase_add_loop_test(tests, small_tensors_share_messages_and_are_dealt_evenly,
                      0, 2);
  tcase_add_test(tests, uneven_tensors_are_dealt_evenly);
  tcase_add_test(tests, many_small_tensors_are_dealt_in_runs_and_all_stepped);
}
