/* A tensor so long that each of two ranks has a shard past 2^31 weights.
 *
 * To fit in any machine, most of each array is one stretch of memory mapped
 * over and over. The gradient is zero there, so the weights stay as they are.
 * The stretches that matter are real: the first, the last, and those around
 * 2^31, where the shards meet, and 2^32. */
#define _GNU_SOURCE
#include "ranks.h"

#include <sys/mman.h>
#include <unistd.h>

constexpr size_t STRETCH = 1 << 21; /* elements */
constexpr size_t STRETCH_BYTES = STRETCH * sizeof(float);
constexpr size_t STRETCHES = 2049;

static const size_t real_stretches[] = {0, 1023, 1024, 2047, 2048};

static float *map(void *at, size_t bytes, int flags, int file) {
  void *memory = mmap(at, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  expect(memory != MAP_FAILED, "cannot map %zu bytes", bytes);
  return memory;
}

static float *huge_array(void) {
  int file = memfd_create("stretch", 0), own = MAP_PRIVATE | MAP_ANONYMOUS;
  expect(file >= 0 && ftruncate(file, STRETCH_BYTES) == 0, "no memory file");
  float *array = map(nullptr, STRETCHES * STRETCH_BYTES, MAP_SHARED, file);
  for (size_t k = 0; k < STRETCHES; k++)
    map(array + k * STRETCH, STRETCH_BYTES,
        MAP_SHARED | MAP_FIXED | MAP_POPULATE, file);
  for (size_t k = 0; k < COUNT_OF(real_stretches); k++)
    map(array + real_stretches[k] * STRETCH, STRETCH_BYTES, own | MAP_FIXED,
        -1);
  close(file);
  return array;
}

/* Never 0, and never the same at two indices 2^30, 2^31 or 2^32 apart. */
static float pattern(size_t index) { return (float)(1 + index % 1009); }

START_TEST(shards_past_two_billion_weights) {
  size_t count = STRETCHES * STRETCH - 3;
  float *weights = huge_array(), *gradient = huge_array();
  for (size_t k = 0; k < COUNT_OF(real_stretches); k++)
    for (size_t j = 0, i = real_stretches[k] * STRETCH; j < STRETCH; j++, i++) {
      weights[i] = world_rank == 0 ? 3 * pattern(i) : 0;
      gradient[i] = pattern(i) + (float)(2 * world_rank - (world_size - 1));
    }

  gradstep_mpi *opt;
  expect_mpi_ok(nullptr,
                gradstep_mpi_create(&opt, gradstep_sgd(), MPI_COMM_WORLD));
  gradstep_optimizer *local = gradstep_mpi_local(opt);
  expect_ok(local, gradstep_set(local, "lr", 1));
  expect_mpi_ok(opt, gradstep_mpi_add_f32(opt, "w", weights, gradient, count));
  expect_mpi_ok(opt, gradstep_mpi_broadcast(opt));
  expect_mpi_ok(opt, gradstep_mpi_step(opt));
  gradstep_mpi_destroy(opt);

  for (size_t k = 0; k < COUNT_OF(real_stretches); k++)
    for (size_t j = 0, i = real_stretches[k] * STRETCH; j < STRETCH; j++, i++) {
      float untouched = world_rank == 0 ? 3 * pattern(i) : 0;
      expect_near(weights[i], i < count ? 2 * pattern(i) : untouched, 0);
    }
  expect_near(weights[STRETCH], 0, 0);
  munmap(weights, STRETCHES * STRETCH_BYTES);
  munmap(gradient, STRETCHES * STRETCH_BYTES);
}
END_TEST

void add_tests(TCase *tests) {
  start_ranks(tests);
  tcase_add_test(tests, shards_past_two_billion_weights);
}
