/* More weights than an int can count. One small file is mapped again and again
 * to stand for all but the last of them, so the test needs little memory. */
#define _DEFAULT_SOURCE
#include "trainer.h"

#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t BODY = (size_t)1 << 31, TAIL = 17, PIECE = 1 << 24;

/* Zeros, in which the body repeats every PIECE bytes and the tail is apart. */
static void *map_array(size_t element_size) {
  char *array =
      mmap(nullptr, (BODY + TAIL) * element_size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  FILE *file = tmpfile();
  expect(array != MAP_FAILED && file && !ftruncate(fileno(file), (off_t)PIECE),
         "can't map the array");
  for (size_t at = 0; at < BODY * element_size; at += PIECE)
    expect(mmap(array + at, PIECE, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_FIXED, fileno(file), 0) != MAP_FAILED,
           "can't map a piece");
  (void)fclose(file);
  return array;
}

START_TEST(the_last_of_2_to_the_31_and_17_weights_moves) {
  const size_t count = BODY + TAIL;
  const double visits = (double)(BODY * sizeof(float)) / (double)PIECE;
  float *weights = map_array(sizeof(float));
  float *gradients = map_array(sizeof(float));
  gradients[5] = 1;
  gradients[count - 1] = 2;

  trainer *t = start(gradstep_sgd(), F32, "lr=0.5 skip_nonfinite=1");
  expect_ok(t->opt, gradstep_add_f32(t->opt, "w", weights, gradients, count));
  step(t);
  expect_near(weights[count - 1], -1, 0);
  expect_near(weights[5], -0.5 * visits, 0);
  expect_near(gradstep_grad_norm(t->opt), sqrt(visits + 4), 0);
  finish(t);

  gradstep_config config = {.size = sizeof config};
  gradstep_span span = {.size = sizeof span,
                        .type = GRADSTEP_F32,
                        .count = count,
                        .weights = weights,
                        .gradient = gradients,
                        .step = 1};
  expect_ok(nullptr, gradstep_config_init(&config, gradstep_sgd()));
  expect_ok(nullptr, gradstep_config_set(&config, "lr", 0.5));
  expect_ok(nullptr, gradstep_sgd()->step(&config, &span));
  expect_near(weights[count - 1], -2, 0);
  expect_near(weights[5], -visits, 0);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, the_last_of_2_to_the_31_and_17_weights_moves);
}
