/* Arrays that touch a page which can't be read or written. */
#define _DEFAULT_SOURCE
#include "inspect.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static char *fenced_page(void) {
  char *pages = mmap(nullptr, 3 * page_size(), PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  expect(pages != MAP_FAILED && !mprotect(pages + page_size(), page_size(),
                                          PROT_READ | PROT_WRITE),
         "can't map a page");
  return pages + page_size();
}

static void *against_fence(char *page, bool at_end, gradstep_type type,
                           size_t count) {
  return at_end ? page + page_size() - count * gradstep_type_size(type) : page;
}

START_TEST(nothing_is_touched_past_either_end) {
  char *weights = fenced_page(), *gradients = fenced_page();
  for (size_t n = 0; n < 2 * 70; n++) {
    size_t count = n / 2 + 1;
    const char *stages = n % 4 < 2 ? EVERY_STAGE : "weight_ema=0.5";
    trainer *plain = start(gradstep_adamw(), _i, stages);
    trainer *fenced = start(gradstep_adamw(), _i, stages);
    add_random(plain, "w", count);
    gradstep_tensor *x = add(fenced, "w", count);
    x->weights = against_fence(weights, n % 2, x->type, count);
    x->gradient = against_fence(gradients, n % 2, x->gradient_type, count);
    expect_ok(fenced->opt, gradstep_bind_weights(fenced->opt, "w", x->weights));
    expect_ok(fenced->opt,
              gradstep_bind_gradient(fenced->opt, "w", x->gradient));
    randomize_weights(x);
    train(plain, 0, 2);
    train(fenced, 0, 2);
    for (int swaps = 0; swaps < 2; swaps++)
      expect_ok(fenced->opt, gradstep_swap_average(fenced->opt));
    expect_alike(fenced, plain);
    finish(plain);
    finish(fenced);
  }
}
END_TEST

START_TEST(a_conversion_stays_inside_its_arrays) {
  char *wide = fenced_page(), *narrow = fenced_page();
  for (size_t count = 1; count < 70; count++)
    for (gradstep_type type = GRADSTEP_BF16; type <= GRADSTEP_F16; type++) {
      float *values = against_fence(wide, true, GRADSTEP_F32, count);
      void *codes = against_fence(narrow, true, type, count);
      values[count - 1] = 1.5F + 0x1p-20F;
      expect_ok(nullptr,
                gradstep_convert(codes, type, values, GRADSTEP_F32, count));
      expect_ok(nullptr,
                gradstep_convert(values, GRADSTEP_F32, codes, type, count));
      expect_near(values[count - 1], 1.5, 0);
    }
}
END_TEST

START_TEST(gradients_may_be_read_only) {
  const size_t rows[] = {1, 0, 1};
  char *page = fenced_page();
  trainer *t = start(gradstep_adam(), _i, EVERY_STAGE " zero_grad=0");
  gradstep_tensor *dense = add(t, "dense", 100);
  add(t, "table", 20);
  dense->gradient = page;
  fill_gradient(dense, 1);
  ck_assert(!mprotect(page, page_size(), PROT_READ));
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "dense", page));
  expect_ok(t->opt, gradstep_bind_rows(t->opt, "table", rows, 3, page, 10));
  step(t);
  ck_assert(weight(dense, 99) < 0);
  finish(t);
}
END_TEST

/* So a sparse step's time can't depend on the size of the table. */
START_TEST(unlisted_rows_are_not_even_read) {
  char *page = fenced_page();
  size_t width = page_size() / gradstep_type_size(formats[_i].type), row = 1;
  trainer *t = start(gradstep_adam(), _i, "max_grad_norm=1");
  gradstep_tensor *x = add(t, "table", 3 * width);
  expect_ok(t->opt,
            gradstep_bind_rows(t->opt, "table", &row, 1, x->gradient, width));
  step_with(t, 1); /* lays down the state of the whole tensor */
  expect_ok(t->opt, gradstep_bind_weights(t->opt, "table", page - page_size()));
  step(t);
  ck_assert(value_at(x->type, page, width - 1) < 0);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  add_for_formats(tests, nothing_is_touched_past_either_end);
  tcase_add_test(tests, a_conversion_stays_inside_its_arrays);
  add_for_formats(tests, gradients_may_be_read_only);
  add_for_formats(tests, unlisted_rows_are_not_even_read);
}
