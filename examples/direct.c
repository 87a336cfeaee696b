/* Steps Adam through its vtable, with no optimizer and no allocation, to the
 * minimum of (x - 3)^2 + (y + 1)^2. */
#include <gradstep.h>
#include <stdio.h>

constexpr int COUNT = 2;

int main(void) {
  static float w[COUNT], dw[COUNT];
  static float state[2 * COUNT]; /* init refuses less than state_size gives */

  const gradstep_algorithm *adam = gradstep_adam();
  gradstep_config config = {.size = sizeof config};
  gradstep_span span = {.size = sizeof span,
                        .type = GRADSTEP_F32,
                        .count = COUNT,
                        .weights = w,
                        .gradient = dw,
                        .state = state,
                        .state_size = sizeof state};
  int failed = gradstep_config_init(&config, adam) ||
               gradstep_config_set(&config, "lr", 0.1) ||
               adam->init(&config, &span);

  for (span.step = 1; span.step <= 300 && !failed; span.step++) {
    dw[0] = 2 * (w[0] - 3);
    dw[1] = 2 * (w[1] + 1);
    failed = adam->step(&config, &span) != GRADSTEP_OK;
  }

  if (failed)
    fprintf(stderr, "%s\n", gradstep_error(nullptr));
  else
    printf("minimum at (%.3f, %.3f)\n", w[0], w[1]);
  return failed;
}
