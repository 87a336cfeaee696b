/* Someone else's C99 program. It fits y = 3 x - 2 and prints what it found. */
#include <gradstep.h>
#include <stdio.h>

int main(void) {
  float line[2] = {0, 0}, gradient[2];
  gradstep_optimizer *opt;
  int failed = gradstep_version() != GRADSTEP_VERSION ||
               gradstep_create(&opt, gradstep_adam());
  if (failed)
    return 1;

  failed = gradstep_set(opt, "lr", 0.1) || gradstep_set_threads(opt, 2) ||
           gradstep_add_f32(opt, "line", line, gradient, 2);
  for (int step = 0; step < 500 && !failed; step++) {
    gradient[0] = gradient[1] = 0;
    for (int x = -2; x <= 2; x++) {
      float miss = line[0] * (float)x + line[1] - (float)(3 * x - 2);
      gradient[0] += miss * (float)x;
      gradient[1] += miss;
    }
    failed = gradstep_step(opt) != GRADSTEP_OK;
  }
  printf("%s%.3f %.3f\n", gradstep_error(opt), line[0], line[1]);
  gradstep_destroy(opt);
  return failed;
}
