/* Each of the small examples finds the minimum of its bowl. */
#include "programs.h"

#include <stdlib.h>

START_TEST(the_example_reaches_its_minimum) {
  const char *name = getenv("EXAMPLE");
  expect(name, "set EXAMPLE to a program's name");
  outcome result = run(name);
  expect_success(result);
  ck_assert_str_eq(result.printed, "minimum at (3.000, -1.000)\n");
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, the_example_reaches_its_minimum);
}
