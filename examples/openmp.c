/* Runs gradstep's steps on the program's OpenMP threads, so that two pools
 * don't compete for the cores. Each pair of weights descends
 * (x - 3)^2 + (y + 1)^2. */
#include <gradstep.h>
#include <omp.h>
#include <stdio.h>

constexpr int COUNT = 1 << 19; /* a small step would stay on one thread */

static void parallel_for(void *, size_t count, gradstep_task *task, void *job) {
#pragma omp parallel for
  for (size_t i = 0; i < count; i++)
    task(job, i);
}

int main(void) {
  static float w[COUNT], dw[COUNT];
  size_t tasks = (size_t)omp_get_max_threads();
  gradstep_optimizer *opt;
  int failed = gradstep_create(&opt, gradstep_sgd()) ||
               gradstep_set(opt, "lr", 0.2) ||
               gradstep_set_parallel_for(opt, parallel_for, nullptr, tasks) ||
               gradstep_add_f32(opt, "w", w, dw, COUNT);

  for (int step = 0; step < 30 && !failed; step++) {
#pragma omp parallel for
    for (size_t i = 0; i < COUNT; i += 2) {
      dw[i] = 2 * (w[i] - 3);
      dw[i + 1] = 2 * (w[i + 1] + 1);
    }
    failed = gradstep_step(opt) != GRADSTEP_OK;
  }

  double x = 0, y = 0; /* the means over all pairs */
  for (size_t i = 0; i < COUNT; i += 2) {
    x += 2.0 * w[i] / COUNT;
    y += 2.0 * w[i + 1] / COUNT;
  }
  if (failed)
    fprintf(stderr, "%s\n", gradstep_error(opt));
  else
    printf("minimum at (%.3f, %.3f)\n", x, y);
  gradstep_destroy(opt);
  return failed;
}
