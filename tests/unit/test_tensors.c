/* Adding, describing and rebinding tensors. */
#include "inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

START_TEST(each_short_form_adds_its_type) {
  trainer *t = start(gradstep_sgd(), F32, "lr=0.5");
  float f[2] = {1, 1};
  double d[2] = {1, 1};
  uint16_t b[2] = {0x3f80, 0x3f80}, h[2] = {0x3c00, 0x3c00};
  expect_ok(t->opt, gradstep_add_f32(t->opt, "f32", f, f + 1, 1));
  expect_ok(t->opt, gradstep_add_f64(t->opt, "f64", d, d + 1, 1));
  expect_ok(t->opt, gradstep_add_bf16(t->opt, "bf16", b, b + 1, 1));
  expect_ok(t->opt, gradstep_add_f16(t->opt, "f16", h, h + 1, 1));
  expect_ok(t->opt, gradstep_add_f32(t->opt, "empty", nullptr, nullptr, 0));
  step(t);
  finish(t);
  ck_assert(f[0] == 0.5 && d[0] == 0.5 && b[0] == 0x3f00 && h[0] == 0x3800);
}
END_TEST

START_TEST(tensors_are_described_as_added) {
  trainer *t = start(gradstep_adam(), F32_GRADIENT_BF16, "");
  char name[] = "copied", group[] = "group";
  expect_ok(t->opt, gradstep_add_group(t->opt, group));
  add(t, "first", 2);
  gradstep_tensor *x =
      add_as(t, (gradstep_tensor){.name = name, .count = 9, .group = group});
  name[0] = group[0] = '?';

  gradstep_tensor seen = {.size = sizeof seen};
  ck_assert_uint_eq(gradstep_tensor_count(t->opt), 2);
  size_t index;
  expect_invalid(t->opt, gradstep_tensor_index(t->opt, name, &index), name);
  expect_ok(t->opt, gradstep_tensor_index(t->opt, "copied", &index));
  ck_assert_uint_eq(index, 1);
  expect_ok(t->opt, gradstep_tensor_at(t->opt, 1, &seen));
  ck_assert_str_eq(seen.name, "copied");
  ck_assert_str_eq(seen.group, "group");
  ck_assert(seen.weights == x->weights && seen.gradient == x->gradient);
  ck_assert(seen.count == 9 && seen.type == GRADSTEP_F32 &&
            seen.gradient_type == GRADSTEP_BF16);
  expect_invalid(t->opt, gradstep_tensor_at(t->opt, 2, &seen), "2");
  seen.size = 0;
  expect_invalid(t->opt, gradstep_tensor_at(t->opt, 0, &seen), "size");
  finish(t);
}
END_TEST

START_TEST(names_are_new_and_not_too_long) {
  trainer *t = start(gradstep_adam(), F32, "");
  add(t, "taken", 1);
  float f[2];
  char name[GRADSTEP_MAX_NAME + 2] = "";
  memset(name, 'n', GRADSTEP_MAX_NAME + 1);
  expect_refused(t, gradstep_add_f32(t->opt, "taken", f, f + 1, 1), "taken");
  expect_refused(t, gradstep_add_f32(t->opt, name, f, f + 1, 1), "1024");
  expect_refused(t, gradstep_add_group(t->opt, name), "1024");

  name[GRADSTEP_MAX_NAME] = '\0';
  expect_ok(t->opt, gradstep_add_group(t->opt, name));
  add_as(t, (gradstep_tensor){.name = name, .count = 1, .group = name});
  buffer saved = checkpoint_of(t);
  expect_ok(t->opt, load_bytes(t, saved));
  free(saved.data);
  finish(t);
}
END_TEST

START_TEST(a_malformed_description_is_refused) {
  trainer *t = start(gradstep_adam(), F32, "");
  double d[4];
  const gradstep_tensor good = {.size = sizeof good,
                                .name = "w",
                                .weights = d,
                                .gradient = d + 2,
                                .count = 1,
                                .type = GRADSTEP_F32};
  gradstep_tensor x;
#define expect_bad(change, words)                                              \
  x = good, x.change;                                                          \
  expect_refused(t, gradstep_add(t->opt, &x), words)
  expect_bad(size = 0, "size");
  expect_bad(type = (gradstep_type)0, "type");
  expect_bad(type = (gradstep_type)5, "type");
  expect_bad(gradient_type = (gradstep_type)5, "type");
  expect_bad(gradient_type = GRADSTEP_F64, "f64");
  expect_bad(group = "nowhere", "nowhere");
  expect_bad(weights = (char *)d + 1, "align");
  expect_bad(gradient = (char *)(d + 2) + 2, "align");
  expect_bad(count = SIZE_MAX, "");
  expect_bad(count = SIZE_MAX / 4 + 2, "");
  expect_bad(first = GRADSTEP_BLOCK, "");
  ck_assert_uint_eq(gradstep_tensor_count(t->opt), 0);
  expect_ok(t->opt, gradstep_add(t->opt, &good));
  finish(t);
}
END_TEST

typedef struct {
  size_t first, count;
} range;

static bool overlap(range a, range b) {
  return a.count && b.count && a.first < b.first + b.count &&
         b.first < a.first + a.count;
}

constexpr int ARENA = 400;
constexpr int CROWD = 40;

/* Whether tensor `self` may take these arrays, by comparing every pair. */
static bool fits(range (*bound)[2], size_t count, size_t self, range weights,
                 range gradient) {
  bool clash = overlap(weights, gradient);
  for (size_t i = 0; i < count; i++)
    if (i != self)
      clash |= overlap(weights, bound[i][0]) || overlap(weights, bound[i][1]) ||
               overlap(gradient, bound[i][0]);
  return !clash;
}

START_TEST(overlaps_are_found_through_any_adding_and_rebinding) {
  static float arena[ARENA + 16];
  range bound[CROWD][2];
  size_t count = 0;
  rng r = {(uint64_t)_i};
  trainer *t = start(gradstep_sgd(), F32, "");

  for (int attempt = 0; attempt < 3000; attempt++) {
    size_t self = random_below(&r, count < CROWD ? count + 1 : CROWD);
    size_t length = self < count ? bound[self][0].count : random_below(&r, 12);
    range w = {random_below(&r, ARENA), length};
    range g = {random_below(&r, ARENA), length};
    char name[16];
    (void)snprintf(name, sizeof name, "t%d", (int)self);

    gradstep_status status;
    if (self == count) {
      status = gradstep_add_f32(t->opt, name, arena + w.first, arena + g.first,
                                length);
    } else if (random_below(&r, 2)) {
      g = bound[self][1];
      status = gradstep_bind_weights(t->opt, name, arena + w.first);
    } else {
      w = bound[self][0];
      g.count = random_below(&r, 4) ? length : 0;
      status = gradstep_bind_gradient(t->opt, name,
                                      g.count ? arena + g.first : nullptr);
    }

    if (!fits(bound, count, self, w, g)) {
      expect_invalid(t->opt, status, "overlap");
      continue;
    }
    expect_ok(t->opt, status);
    bound[self][0] = w;
    bound[self][1] = g;
    count += self == count;
  }
  finish(t);
}
END_TEST

START_TEST(an_overlap_names_both_tensors) {
  trainer *t = start(gradstep_sgd(), F32, "");
  float *taken = add(t, "old", 8)->weights, spare[1];
  expect_refused(t, gradstep_add_f32(t->opt, "new", taken + 7, spare, 1),
                 "old");
  expect_refused(t, gradstep_add_f32(t->opt, "new", spare, taken, 1), "new");
  finish(t);
}
END_TEST

START_TEST(tensors_that_share_a_gradient_all_see_it) {
  for (int zero_grad = 0; zero_grad < 2; zero_grad++) {
    trainer *t = start(gradstep_sgd(), _i, "lr=1");
    expect_ok(t->opt, gradstep_set(t->opt, "zero_grad", zero_grad));
    gradstep_tensor *a = add(t, "a", 5), *b = add(t, "b", 5);
    expect_ok(t->opt, gradstep_bind_gradient(t->opt, "b", a->gradient));
    fill_gradient(a, 1);
    step(t);
    expect_near(weight(a, 4), -1, 0);
    expect_near(weight(b, 4), -1, 0);
    expect_near(gradient(a, 4), !zero_grad, 0);
    finish(t);
  }
}
END_TEST

START_TEST(state_follows_a_tensor_to_new_arrays) {
  trainer *moved = start(gradstep_adam(), _i, EVERY_STAGE);
  trainer *still = start(gradstep_adam(), _i, EVERY_STAGE);
  trainer *spare = start(gradstep_sgd(), _i, "");
  gradstep_tensor *x = add_random(moved, "w", 50), *y = add(spare, "w", 50);
  add_random(still, "w", 50);
  train(moved, 0, 3);

  copy_weights(spare, moved);
  expect_ok(moved->opt, gradstep_bind_weights(moved->opt, "w", y->weights));
  expect_ok(moved->opt, gradstep_bind_gradient(moved->opt, "w", y->gradient));
  fill_weights(x, 9);
  gradstep_tensor left = *x;
  *x = *y;
  train(moved, 3, 6);
  train(still, 0, 6);
  expect_alike(moved, still);
  expect_near(weight(&left, 49), 9, 0);

  expect_refused(moved, gradstep_bind_weights(moved->opt, "v", nullptr), "v");
  expect_refused(moved, gradstep_bind_gradient(moved->opt, "v", nullptr), "v");
  finish(moved);
  finish(still);
  finish(spare);
}
END_TEST

START_TEST(a_tensor_without_a_gradient_is_left_alone) {
  trainer *t = start(gradstep_adamw(), _i, EVERY_STAGE);
  add_random(t, "w", 50);
  train(t, 0, 2);
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "w", nullptr));
  buffer before = snapshot_of(t);
  train(t, 2, 4);
  expect_same(snapshot_of(t), before);
  finish(t);
}
END_TEST

/* Small tensors share memory for their state, and a load moves them all. */
START_TEST(neighbours_keep_their_state_apart) {
  const size_t counts[] = {600, 1, 17, 255, 9000, 33, 256, 2, 257, 8192, 15};
  const char *names[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"};
  trainer *together = start(gradstep_adam(), _i, "weight_ema=0.9");
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    together->offset = 5 * i;
    add_random(together, names[i], counts[i]);
  }
  train(together, 0, 2);
  buffer saved = checkpoint_of(together);
  expect_ok(together->opt, load_bytes(together, saved));
  free(saved.data);
  train(together, 2, 4);

  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    trainer *alone = start(gradstep_adam(), _i, "weight_ema=0.9");
    add_random(alone, names[i], counts[i]);
    train(alone, 0, 4);
    expect_alike(alone, together);
    finish(alone);
  }
  finish(together);
}
END_TEST

START_TEST(many_tensors_are_all_found_and_stepped) {
  const size_t count = 100000;
  float *weights = allocate(count, sizeof *weights);
  float *gradients = allocate(count, sizeof *gradients);
  trainer *t = start(gradstep_momentum(), F32, "lr=1");
  char name[16];
  for (size_t i = 0; i < count; i++) {
    size_t place = i * 7919 % count;
    gradients[place] = (float)place;
    (void)snprintf(name, sizeof name, "t%d", (int)i);
    expect_ok(t->opt, gradstep_add_f32(t->opt, name, weights + place,
                                       gradients + place, 1));
  }
  step(t);
  for (size_t i = 0; i < count; i++) {
    (void)snprintf(name, sizeof name, "t%d", (int)i);
    expect(steps_of(t, name) == 1, "%s was not stepped", name);
    expect_near(weights[i], -(double)i, 0);
  }
  finish(t);
  free(weights);
  free(gradients);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, each_short_form_adds_its_type);
  tcase_add_test(tests, tensors_are_described_as_added);
  tcase_add_test(tests, names_are_new_and_not_too_long);
  tcase_add_test(tests, a_malformed_description_is_refused);
  tcase_add_loop_test(
      tests, overlaps_are_found_through_any_adding_and_rebinding, 0, 8);
  tcase_add_test(tests, an_overlap_names_both_tensors);
  add_for_formats(tests, tensors_that_share_a_gradient_all_see_it);
  add_for_formats(tests, state_follows_a_tensor_to_new_arrays);
  add_for_formats(tests, a_tensor_without_a_gradient_is_left_alone);
  add_for_formats(tests, neighbours_keep_their_state_apart);
  tcase_add_test(tests, many_tensors_are_all_found_and_stepped);
}
