/* Finds the minimum of (x - 3)^2 + (y + 1)^2 with Adam. */
#include <gradstep.h>
#include <stdio.h>

int main(void) {
  float w[2] = {0, 0}, dw[2] = {0, 0};
  gradstep_optimizer *opt;
  int failed = gradstep_create(&opt, gradstep_adam()) ||
               gradstep_set(opt, "lr", 0.1) ||
               gradstep_add_f32(opt, "w", w, dw, 2);

  for (int step = 0; step < 300 && !failed; step++) {
    dw[0] = 2 * (w[0] - 3); /* your backward pass goes here */
    dw[1] = 2 * (w[1] + 1);
    failed = gradstep_step(opt) != GRADSTEP_OK;
  }

  if (failed)
    fprintf(stderr, "%s\n", gradstep_error(opt));
  else
    printf("minimum at (%.3f, %.3f)\n", w[0], w[1]);
  gradstep_destroy(opt);
  return failed;
}
