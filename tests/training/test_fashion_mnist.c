/* The trainer on the real data set. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

START_TEST(adamw_reaches_87_5_percent_in_5_epochs) {
  outcome result = train("adamw lr=2e-3 --epochs 5");
  ck_assert_double_ge(table_value(&result, 5, TEST_ACCURACY), 87.5);
}
END_TEST

START_TEST(killed_and_resumed_it_ends_with_the_same_bits) {
  expect_exact_resume("adamw lr=2e-3 --epochs 2");
}
END_TEST

void add_tests(TCase *tests) {
  if (access(FASHION_MNIST, F_OK) != 0) {
    puts("Skipped: install dataset-fashion-mnist.");
    exit(77); /* meson's status for a skip */
  }
  use_scratch_folders(tests);
  tcase_add_test(tests, adamw_reaches_87_5_percent_in_5_epochs);
  tcase_add_test(tests, killed_and_resumed_it_ends_with_the_same_bits);
}
