/* What the optimizer adds to the resident memory of the process, on Linux. */
#define _DEFAULT_SOURCE
#include "trainer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* Unlike statm, which lags, this file is counted from the page tables. */
static double anonymous_bytes(void) {
  char text[4096] = "";
  FILE *file = fopen("/proc/self/smaps_rollup", "r");
  expect(file && fread(text, 1, sizeof text - 1, file), "can't read smaps");
  (void)fclose(file);
  const char *line = strstr(text, "Anonymous:");
  expect(line, "smaps lacks a total");
  return 1024 * strtod(line + strlen("Anonymous:"), nullptr);
}

static const struct {
  const char *algorithm;
  int format;
  double least, most; /* bytes for each weight */
} budgets[] = {{"sgd", F32, 0, 0.02},
               {"adam", F32, 8, 8.02},
               {"adam", F32_STATE_16, 4, 4.02},
               {"adam", F32_STATE_8, 2, 2.1},
               {"adam", BF16, 10, 10.02},
               {"adam", F16, 12, 12.02},
               {"adam", BF16_STOCHASTIC, 8, 8.02},
               {"adam", BF16_STOCHASTIC_STATE_8, 2, 2.1}};

static void step_and_measure(int budget, size_t count, double *bytes_each) {
  const format *f = &formats[budgets[budget].format];
  size_t size = count * gradstep_type_size(f->type);
  /* Bytes of 0x3c make an ordinary number in every type. */
  char *arrays = memset(allocate(2, size), 0x3c, 2 * size);
  gradstep_tensor x = {.size = sizeof x,
                       .name = "w",
                       .weights = arrays,
                       .gradient = arrays + size,
                       .count = count,
                       .type = f->type};
  double before = anonymous_bytes();
  trainer *t = start(gradstep_find(budgets[budget].algorithm),
                     budgets[budget].format, "max_grad_norm=1");
  expect_ok(t->opt, gradstep_add(t->opt, &x));
  step(t);
  step(t);
  *bytes_each = (anonymous_bytes() - before) / (double)count;
  finish(t);
  free(arrays);
}

START_TEST(state_takes_its_bytes_for_each_weight_and_no_more) {
  double bytes;
  /* Huge pages would round the total up. An emulator may refuse this. */
  (void)prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  step_and_measure(_i, 1000, &bytes); /* so that the code is already loaded */
  step_and_measure(_i, 1 << 23, &bytes);
  printf("%s, %s: %.3f bytes a weight\n", budgets[_i].algorithm,
         formats[budgets[_i].format].name, bytes);
  ck_assert_double_ge(bytes, budgets[_i].least - 0.02);
  ck_assert_double_le(bytes, budgets[_i].most);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, state_takes_its_bytes_for_each_weight_and_no_more,
                      0, COUNT_OF(budgets));
}
