/* A committed checkpoint of format 1, with a tensor in every format, which
 * every later version must load. Its state is written by name, not trained, so
 * it depends on the format alone. `ninja rewrite-fixture` writes it again,
 * which is right only until the format has been released. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The file never changes, so it lacks the formats that are listed later. */
constexpr int STORED_FORMATS = BF16_STOCHASTIC_STATE_8 + 1;

static const char path[] = FIXTURES "/format-1.gradstep";
static const char *const arrays[] = {"exp_avg", "exp_avg_sq", "average",
                                     "master"};
enum { FIRST_MOMENT, SECOND_MOMENT, AVERAGE, MASTER };
constexpr int COUNT = GRADSTEP_BLOCK + 3;

static double visible_weight(size_t i) { return 1 + (double)(i % 8) / 8; }

/* Values that each array holds exactly, however it is stored. */
static double stored(int f, size_t array, size_t i) {
  double coarse = ldexp(4 + (double)((i + f) % 4), -(int)(i % 7 + i / 256));
  bool has_master = gradstep_type_size(formats[f].type) == 2 &&
                    !strstr(formats[f].settings, "stochastic_rounding");
  switch (array) {
  case FIRST_MOMENT:
    return i % 3 ? coarse : -coarse;
  case SECOND_MOMENT:
    return coarse / 1024;
  case AVERAGE:
    return (double)i / 4096 - f;
  default:
    return visible_weight(i) + (has_master ? ((double)i - 100) * 0x1p-20 : 0);
  }
}

static uint64_t stored_steps(int f) { return (1ULL << 3 * f) + 2; }

static gradstep_tensor *add_format(trainer *t, int f, const char *group) {
  t->format = &formats[f];
  gradstep_tensor *x =
      add_as(t, (gradstep_tensor){
                    .name = formats[f].name, .count = COUNT, .group = group});
  for (size_t i = 0; i < COUNT; i++)
    set_weight(x, i, visible_weight(i));
  return x;
}

static trainer *start_stored(void) {
  trainer *t =
      start(gradstep_adamw(), F32,
            "lr=0.25 beta2=0.95 weight_ema=0.5 max_grad_norm=2 "
            "dynamic_loss_scale=1 loss_scale=512 loss_scale_interval=3");
  step(t);
  step(t);
  for (int f = 0; f < STORED_FORMATS; f++) {
    const char *group = *formats[f].settings ? formats[f].name : nullptr;
    if (group) {
      expect_ok(t->opt, gradstep_add_group(t->opt, group));
      configure(t, group, formats[f].settings);
    }
    gradstep_tensor *x = add_format(t, f, group);
    expect_ok(t->opt, gradstep_set_steps(t->opt, x->name, stored_steps(f)));
    for (size_t a = 0; a < COUNT_OF(arrays); a++) {
      double values[COUNT];
      for (size_t i = 0; i < COUNT; i++)
        values[i] = stored(f, a, i);
      expect_ok(t->opt, write_state(t, x, arrays[a], values));
    }
  }
  add(t, "unstepped", 2);
  return t;
}

START_TEST(the_fixture_holds_its_values) {
  trainer *t = start(gradstep_adamw(), F32, "");
  for (int f = 0; f < STORED_FORMATS; f++)
    add_format(t, f, nullptr);
  add(t, "unstepped", 2);
  expect_ok(t->opt, gradstep_load(t->opt, path));

  for (int f = 0; f < STORED_FORMATS; f++) {
    note_case("%s", formats[f].name);
    ck_assert(steps_of(t, formats[f].name) == stored_steps(f));
    element *elements = elements_of(t, &t->tensors[f]);
    for (size_t i = 0; i < COUNT; i++) {
      expect_near(elements[i].arrays[0], stored(f, FIRST_MOMENT, i), 0);
      expect_near(elements[i].arrays[1], stored(f, SECOND_MOMENT, i), 0);
      expect_near(elements[i].average, stored(f, AVERAGE, i), 0);
      expect_near(elements[i].master, stored(f, MASTER, i), 0);
    }
    free(elements);
  }
  ck_assert(steps_of(t, "unstepped") == 0);
  expect_near(setting_of(t, nullptr, "beta2"), 0.95, 0);
  expect_near(setting_of(t, "f32-state8", "state_bits"), 8, 0);
  expect_near(setting_of(t, "f16-stochastic", "seed"), 7, 0);

  trainer *original = start_stored();
  train(t, 0, 1);
  train(original, 0, 1);
  expect_alike(t, original);
  expect_near(setting_of(t, nullptr, "loss_scale"), 1024, 0);
  finish(t);
  finish(original);
}
END_TEST

START_TEST(every_platform_saves_the_fixtures_bytes) {
  trainer *t = start_stored();
  if (getenv("REWRITE_FIXTURES"))
    expect_ok(t->opt, gradstep_save(t->opt, path));
  expect_same(checkpoint_of(t), file_contents(path));
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, every_platform_saves_the_fixtures_bytes);
  tcase_add_test(tests, the_fixture_holds_its_values);
}
