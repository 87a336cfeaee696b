#include "testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int EXIT_SKIPPED = 77; /* meson reports it as a skip */

void end_test(const char *message) {
  ck_abort_msg("%s", message);
  abort();
}

int main(int argc, char **argv) {
  const char *tier = getenv("GRADSTEP_ISA");
  if (tier && strcmp(tier, gradstep_isa()) != 0) {
    printf("Skipped: this CPU lacks %s.\n", tier);
    return EXIT_SKIPPED;
  }

  TCase *tests = tcase_create(gradstep_isa());
  tcase_set_timeout(tests, 0); /* meson keeps the time */
  add_tests(tests);

  Suite *suite = suite_create(argc ? argv[0] : "gradstep");
  suite_add_tcase(suite, tests);
  SRunner *runner = srunner_create(suite);
  srunner_run_all(runner, CK_ENV);
  bool passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
  srunner_free(runner);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
