/* Bodies, tails and alignment of the vector loops. */
#include "inspect.h"

#include <stdlib.h>

constexpr int LONGEST = 130;
constexpr int MARGIN = 17;
constexpr int ROOM = LONGEST + 2 * MARGIN;

/* Multiples of 1/32, so that every format holds the results exactly. */
static double slope(size_t i, bool varied) {
  return varied ? (double)(i + 1) / 32 : 1;
}

static void step_between_margins(int f, size_t count, bool varied) {
  trainer *room = start(gradstep_sgd(), f, "");
  gradstep_tensor *x = add(room, "room", ROOM), inner = *x;
  fill_weights(x, 1);
  fill_gradient(x, 3);
  inner.count = count;
  inner.weights = (char *)x->weights + MARGIN * gradstep_type_size(x->type);
  inner.gradient =
      (char *)x->gradient + MARGIN * gradstep_type_size(x->gradient_type);
  for (size_t i = 0; i < count; i++)
    set_gradient(&inner, i, slope(i, varied));

  trainer *t = start(gradstep_sgd(), f,
                     varied ? "lr=0.5 zero_grad=1" : "lr=0.5 zero_grad=0");
  expect_ok(t->opt, gradstep_add(t->opt, &inner));
  step(t);

  for (size_t i = 0; i < ROOM; i++) {
    bool inside = i >= MARGIN && i < MARGIN + count;
    expect_near(weight(x, i), inside ? 1 - slope(i - MARGIN, varied) / 2 : 1,
                0);
    expect_near(gradient(x, i), inside ? !varied : 3, 0);
  }
  finish(t);
  finish(room);
}

START_TEST(every_length_is_stepped_and_no_neighbour) {
  for (size_t count = 0; count <= LONGEST; count++) {
    step_between_margins(_i, count, false);
    step_between_margins(_i, count, true);
  }
}
END_TEST

static trainer *run_at(int f, size_t weight_offset, size_t gradient_offset) {
  constexpr int COUNT = 45;
  trainer *t = start(gradstep_adamw(), f, EVERY_STAGE);
  t->offset = weight_offset;
  gradstep_tensor *x = add_random(t, "w", COUNT);
  size_t size = gradstep_type_size(x->gradient_type);
  char *gradients = allocate(gradient_offset + COUNT, size);
  x->gradient = gradients + gradient_offset * size;
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "w", x->gradient));
  train(t, 0, 2);
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "w", nullptr));
  free(gradients);
  return t;
}

START_TEST(alignment_changes_no_bit) {
  trainer *aligned = run_at(_i, 0, 0);
  for (size_t w = 0; w < 16; w++)
    for (size_t g = 0; g < 16; g++) {
      trainer *t = run_at(_i, w, g);
      expect_alike(t, aligned);
      finish(t);
    }
  finish(aligned);
}
END_TEST

START_TEST(the_tail_runs_the_same_rule_as_the_body) {
  for (int f = F32; f <= F16; f++) {
    trainer *t = start_recipe(&recipes[_i], f, "weight_ema=0.9");
    gradstep_tensor *x = add(t, "w", 3 * GRADSTEP_BLOCK + 64 + 16 + 3);
    fill_weights(x, 0.3);
    for (int s = 1; s < 8; s++)
      step_with(t, 0.7 / s - 0.2);
    element *elements = elements_of(t, x);
    for (size_t i = 1; i < x->count; i++)
      expect_same_bytes(&elements[i], elements, sizeof *elements);
    free(elements);
    finish(t);
  }
}
END_TEST

/* Common formats have loops of their own, but not with zero_grad. */
START_TEST(a_fitted_loop_gives_the_bits_of_the_general_one) {
  for (int f = 0; f < FORMAT_COUNT; f++) {
    trainer *fitted = start_recipe(&recipes[_i], f, "zero_grad=0");
    if (!fitted)
      continue;
    trainer *general = start_recipe(&recipes[_i], f, "zero_grad=1");
    add_random(fitted, "w", 1301);
    add_random(general, "w", 1301);
    train(fitted, 0, 3);
    train(general, 0, 3);
    expect_alike(fitted, general);
    finish(fitted);
    finish(general);
  }
}
END_TEST

START_TEST(an_empty_tensor_anywhere_has_no_effect) {
  const char *names[] = {"a", "b"};
  trainer *plain = start(gradstep_adam(), _i, EVERY_STAGE);
  for (size_t i = 0; i < COUNT_OF(names); i++)
    add_random(plain, names[i], 33);
  train(plain, 0, 3);

  for (size_t place = 0; place <= COUNT_OF(names); place++) {
    trainer *t = start(gradstep_adam(), _i, EVERY_STAGE);
    for (size_t i = 0; i <= COUNT_OF(names); i++) {
      if (i == place)
        add(t, "empty", 0);
      if (i < COUNT_OF(names))
        add_random(t, names[i], 33);
    }
    train(t, 0, 3);
    expect_alike(plain, t);
    finish(t);
  }
  finish(plain);
}
END_TEST

static trainer *trained_beside(int recipe, int f, float *frozen, size_t count) {
  trainer *t = start_recipe(&recipes[recipe], f, "max_grad_norm=1");
  add_random(t, "short", 300);
  add_random(t, "next", 70);
  add_random(t, "long", 5000);
  expect_ok(t->opt, gradstep_add(t->opt, &(gradstep_tensor){
                                             .size = sizeof(gradstep_tensor),
                                             .name = "frozen",
                                             .weights = frozen,
                                             .count = count,
                                             .type = GRADSTEP_F32}));
  train(t, 0, 3);
  return t;
}

/* A large model's tensors, even its short ones, get loops that prefetch. */
START_TEST(the_size_of_the_model_changes_no_bit) {
  const size_t count = 4 << 20;
  float *frozen = allocate(count, sizeof *frozen);
  for (int f = F32; f <= BF16; f++) {
    trainer *small = trained_beside(_i, f, frozen, 1);
    trainer *large = trained_beside(_i, f, frozen, count);
    expect_alike(large, small);
    finish(small);
    finish(large);
  }
  free(frozen);
}
END_TEST

void add_tests(TCase *tests) {
  add_for_formats(tests, every_length_is_stepped_and_no_neighbour);
  add_for_formats(tests, alignment_changes_no_bit);
  add_for_recipes(tests, the_tail_runs_the_same_rule_as_the_body);
  add_for_recipes(tests, a_fitted_loop_gives_the_bits_of_the_general_one);
  add_for_formats(tests, an_empty_tensor_anywhere_has_no_effect);
  add_for_recipes(tests, the_size_of_the_model_changes_no_bit);
}
