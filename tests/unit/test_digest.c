/* Every tier, compiler and CPU must give the bits of the committed x86-64 run:
 * a hash for each recipe, over all formats and stages. The inputs take no
 * libm. After a change that is meant to alter results, `ninja rewrite-digest`
 * writes the hashes again. */
#include "inspect.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char path[] = FIXTURES "/digests.txt";

static void mix(uint64_t *digest, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
    uint64_t word;
    memcpy(&word, (const char *)bytes + i, sizeof word);
    *digest = random_bits(&(rng){*digest ^ word});
  }
}

static double scheduled(uint64_t s) {
  return gradstep_schedule_cosine(s, 2, 11, 0.1) *
         gradstep_schedule_exponential(s, 0, 0.97) *
         gradstep_schedule_step(s, 0, 3, 0.9) *
         gradstep_schedule_wsd(s, 1, 9, 5, 0.3) *
         gradstep_schedule_linear(s, 0, 13, 0.7);
}

/* Where instruction sets are apt to differ: signed zeros, subnormals, results
 * on the brink of underflow, overflow and NaN. */
static void add_edges(const gradstep_tensor *x, uint64_t s) {
  const double edges[] = {0,      -0.0,  1e-40,  -1e-310, 0x1p-126, 3e-7,
                          -1e-19, 1e-37, 1e-153, 60000,   1e21,     1e300};
  for (size_t i = 0; i < COUNT_OF(edges) - (s == 3 ? 0 : 3); i++) {
    set_gradient(x, i, edges[i]);
    if (s == 0)
      set_weight(x, 2 * i, edges[i]);
  }
}

static void run(uint64_t *digest, const recipe *recipe, int f,
                const char *stages) {
  static const size_t rows[] = {7, 2, 7, 0, 7, 9};
  trainer *t = start_recipe(recipe, f, stages);
  if (!t)
    return;
  gradstep_tensor *x = add_random(t, "dense", GRADSTEP_BLOCK + 83);
  gradstep_tensor *table = add_random(t, "table", 10 * 9);
  add_random(t, "old", 5);
  expect_ok(t->opt, gradstep_set_steps(t->opt, "old", 1234));
  expect_ok(t->opt, gradstep_bind_rows(t->opt, "table", rows, COUNT_OF(rows),
                                       table->gradient, 9));
  for (uint64_t s = 0; s < 8; s++) {
    expect_ok(t->opt, gradstep_set(t->opt, "lr_scale", scheduled(s)));
    randomize_gradients(t, s);
    add_edges(x, s);
    gradstep_status status = gradstep_step(t->opt);
    double norm = gradstep_grad_norm(t->opt);
    double report[] = {status, norm > 0 ? norm : 0}; /* NaNs have many forms */
    mix(digest, report, sizeof report);
  }
  buffer contents = contents_of(t);
  mix(digest, contents.data, contents.size);
  free(contents.data);
  finish(t);
}

static void digest_line(char *line, size_t size, const recipe *recipe) {
  uint64_t digest = 0;
  for (int f = 0; f < FORMAT_COUNT; f++) {
    run(&digest, recipe, f, "");
    run(&digest, recipe, f, EVERY_STAGE " dynamic_loss_scale=1");
  }
  (void)snprintf(line, size, "%016" PRIx64 " %s%s%s\n", digest,
                 recipe->algorithm, *recipe->settings ? " " : "",
                 recipe->settings);
}

START_TEST(results_have_the_committed_bits) {
  char line[256];
  digest_line(line, sizeof line, &recipes[_i]);
  note_case("%s", path);
  buffer committed = file_contents(path);
  write_buffer(&committed, "", 1);
  expect(strstr((char *)committed.data, line), "not committed: %s", line);
  free(committed.data);
}
END_TEST

START_TEST(rewrite_the_digests) {
  FILE *file = fopen(path, "wb");
  expect(file, "can't write %s", path);
  for (int r = 0; r < RECIPE_COUNT; r++) {
    char line[256];
    digest_line(line, sizeof line, &recipes[r]);
    ck_assert_int_ge(fputs(line, file), 0);
  }
  ck_assert_int_eq(fclose(file), 0);
}
END_TEST

void add_tests(TCase *tests) {
  if (getenv("REWRITE_FIXTURES"))
    tcase_add_test(tests, rewrite_the_digests);
  add_for_recipes(tests, results_have_the_committed_bits);
}
