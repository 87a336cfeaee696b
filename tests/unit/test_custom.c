/* A user's own algorithm. It is Adagrad's bare rule, with no decay and no
 * guard, so in every stage and format it should act as the built-in one. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LR, EPS };

static const gradstep_setting settings[] = {
    {sizeof(gradstep_setting), "lr", 1e-2, 0, INFINITY, 0},
    {sizeof(gradstep_setting), "eps", 1e-10, 0, INFINITY, 0},
    {sizeof(gradstep_setting), "initial_accumulator_value", 0, 0, INFINITY, 0}};

static const gradstep_array arrays[] = {{sizeof(gradstep_array), "sum", nullptr,
                                         "initial_accumulator_value",
                                         GRADSTEP_MAGNITUDE}};

#define BARE_RULE(real, root)                                                  \
  for (size_t i = 0; i < span->count; i++) {                                   \
    real g = ((const real *)span->gradient)[i];                                \
    real sum = ((real *)span->state)[i] += g * g;                              \
    ((real *)span->weights)[i] -= (real)config->values[LR] * g /               \
                                  (root(sum) + (real)config->values[EPS]);     \
  }

static gradstep_status bare_step(const gradstep_config *config,
                                 gradstep_span *span) {
  if (span->type == GRADSTEP_F64) {
    BARE_RULE(double, sqrt)
  } else {
    BARE_RULE(float, sqrtf)
  }
  return GRADSTEP_OK;
}

static const gradstep_algorithm bare = {.size = sizeof bare,
                                        .name = "bare",
                                        .settings = settings,
                                        .setting_count = COUNT_OF(settings),
                                        .arrays = arrays,
                                        .array_count = COUNT_OF(arrays),
                                        .state_size = gradstep_arrays_size,
                                        .init = gradstep_arrays_init,
                                        .step = bare_step,
                                        .reset = gradstep_arrays_init};

/* With lr a power of two, the order of the rule's products can't matter. */
static trainer *run(const gradstep_algorithm *algorithm, int f,
                    const char *stages) {
  static const size_t rows[] = {3, 1, 3};
  trainer *t = start(algorithm, f, stages);
  configure(t, nullptr, "lr=0.125 lr_scale=0.5 initial_accumulator_value=0.1");
  expect_ok(t->opt, gradstep_add_group(t->opt, "slow"));
  configure(t, "slow", "lr=0.03125");
  gradstep_tensor *x = add_random(t, "dense", 1301);
  gradstep_tensor *table = add_random(t, "table", 400);
  expect_ok(t->opt, gradstep_assign(t->opt, "table", "slow"));
  expect_ok(t->opt,
            gradstep_bind_rows(t->opt, "table", rows, 3, table->gradient, 100));
  train(t, 0, 2);
  gradstep_reset(t->opt);
  train(t, 2, 4);

  randomize_gradients(t, 4);
  set_gradient(x, 3, NAN);
  set_gradient(x, 1300, NAN);
  bool measured = setting_of(t, nullptr, "max_grad_norm") != 0;
  expect_status(t->opt, gradstep_step(t->opt),
                measured ? GRADSTEP_SKIPPED : GRADSTEP_NONFINITE,
                measured ? "dense" : "2 of");

  buffer saved = checkpoint_of(t);
  train(t, 5, 6);
  expect_ok(t->opt, load_bytes(t, saved));
  free(saved.data);
  train(t, 6, 8);
  return t;
}

static void expect_as_built_in(const gradstep_algorithm *algorithm, int f,
                               const char *stages) {
  trainer *built_in = run(gradstep_adagrad(), f, stages);
  trainer *own = run(algorithm, f, stages);
  expect_alike(own, built_in);
  finish(own);
  finish(built_in);
}

START_TEST(it_gets_every_stage_in_every_format) {
  expect_as_built_in(&bare, _i, "");
  expect_as_built_in(&bare, _i, EVERY_STAGE);
  expect_as_built_in(&bare, _i, "maximize=1 weight_decay=0.1 weight_ema=0.5");
  expect_as_built_in(&bare, _i, "weight_decay=0.1 decoupled_weight_decay=1");
}
END_TEST

START_TEST(it_runs_on_threads) {
  trainer *threaded = start(&bare, BF16_STOCHASTIC_STATE_8, EVERY_STAGE);
  trainer *serial = start(&bare, BF16_STOCHASTIC_STATE_8, EVERY_STAGE);
  expect_ok(threaded->opt, gradstep_set_threads(threaded->opt, 3));
  add(threaded, "w", 150001);
  add(serial, "w", 150001);
  train(threaded, 0, 2);
  train(serial, 0, 2);
  expect_alike(threaded, serial);
  finish(threaded);
  finish(serial);
}
END_TEST

/* As built against a header whose vtable ended at `reset`. It lies at the end
 * of its allocation, so AddressSanitizer sees any read of a later member. */
START_TEST(a_shorter_vtable_runs) {
  gradstep_algorithm older = bare;
  older.size = offsetof(gradstep_algorithm, reset) + sizeof older.reset;
  void *exact = memcpy(allocate(older.size, 1), &older, older.size);
  expect_as_built_in(exact, _i, EVERY_STAGE);
  free(exact);
}
END_TEST

START_TEST(a_shorter_vtable_is_not_trusted_past_its_size) {
  gradstep_algorithm older = bare;
  older.size = offsetof(gradstep_algorithm, data);
  older.data = gradstep_lion()->data;
  expect_as_built_in(&older, F32, "");
}
END_TEST

static gradstep_status step_through_adagrad(const gradstep_config *config,
                                            gradstep_span *span) {
  gradstep_config inner = *config;
  inner.algorithm = gradstep_adagrad();
  return inner.algorithm->step(&inner, span);
}

START_TEST(it_can_hand_its_span_to_a_built_in_algorithm) {
  gradstep_algorithm wrapper = *gradstep_adagrad();
  wrapper.name = "wrapper";
  wrapper.step = step_through_adagrad;
  expect_as_built_in(&wrapper, _i, "");
  expect_as_built_in(&wrapper, _i, "weight_ema=0.5");
  expect_as_built_in(&wrapper, _i, EVERY_STAGE);
}
END_TEST

static gradstep_status step_through_sgd(const gradstep_config *config,
                                        gradstep_span *span) {
  return gradstep_sgd()->step(config, span);
}

START_TEST(it_can_have_no_state) {
  gradstep_algorithm wrapper = *gradstep_sgd();
  wrapper.name = "wrapper";
  wrapper.step = step_through_sgd;
  trainer *own = start(&wrapper, _i, "lr=0.125");
  trainer *built_in = start(gradstep_sgd(), _i, "lr=0.125");
  add_random(own, "w", 1301);
  add_random(built_in, "w", 1301);
  train(own, 0, 2);
  train(built_in, 0, 2);
  expect_alike(own, built_in);
  finish(own);
  finish(built_in);
}
END_TEST

static gradstep_status init_from_weights(const gradstep_config *,
                                         gradstep_span *span) {
  memcpy(span->state, span->weights,
         span->count * gradstep_type_size(span->type));
  return GRADSTEP_OK;
}

START_TEST(its_init_sees_the_weights) {
  gradstep_algorithm anchored = bare;
  anchored.init = anchored.reset = init_from_weights;
  trainer *t = start(&anchored, _i, "");
  gradstep_tensor *x = add(t, "w", 700);
  for (int value = 2; value <= 3; value++) {
    fill_weights(x, value);
    step_with(t, 0);
    expect_near(state_at(t, x, "sum", 699), value, 0);
    gradstep_reset(t->opt);
  }
  finish(t);
}
END_TEST

START_TEST(an_exact_array_refuses_state_bits) {
  gradstep_array exact = arrays[0];
  exact.flags |= GRADSTEP_EXACT;
  gradstep_algorithm algorithm = bare;
  algorithm.arrays = &exact;
  trainer *t = start(&algorithm, F32, "");
  expect_refused(t, gradstep_set(t->opt, "state_bits", 16), "sum");
  expect_refused(t, gradstep_follow(t->opt, "keras"), "bare");
  finish(t);
}
END_TEST

START_TEST(a_malformed_algorithm_is_refused) {
  gradstep_optimizer *opt;
  gradstep_algorithm a;
  gradstep_setting s[COUNT_OF(settings)];
  gradstep_array array;
#define expect_malformed(change, words)                                        \
  a = bare, a.settings = memcpy(s, settings, sizeof s);                        \
  array = arrays[0], a.arrays = &array, (change);                              \
  expect_invalid(nullptr, gradstep_create(&opt, &a), words)
  expect_malformed(a.size = offsetof(gradstep_algorithm, reset), "size");
  expect_malformed(a.name = nullptr, "name");
  expect_malformed(a.settings = nullptr, "");
  expect_malformed(a.setting_count = 0, "settings");
  expect_malformed(a.setting_count = GRADSTEP_MAX_SETTINGS + 1, "32");
  expect_malformed(a.arrays = nullptr, "");
  expect_malformed(a.array_count = GRADSTEP_MAX_ARRAYS + 1, "4");
  expect_malformed(a.state_size = nullptr, "state_size");
  expect_malformed(a.init = nullptr, "init");
  expect_malformed(a.step = nullptr, "step");
  expect_malformed(a.reset = nullptr, "reset");
  expect_malformed(s[0].name = "rate", "lr");
  expect_malformed(s[1].size = 0, "");
  expect_malformed(s[1].name = nullptr, "");
  expect_malformed(s[1].name = "lr", "lr");
  expect_malformed(s[1].initial = -1, "eps");
  expect_malformed(array.size = 0, "");
  expect_malformed(array.name = nullptr, "");
  expect_malformed(array.name = "master", "master");
  expect_malformed(array.name = "average", "average");
  expect_malformed(array.needs = "unknown", "unknown");
  expect_malformed(array.initial = "unknown", "unknown");
}
END_TEST

static gradstep_status refuse_span(const gradstep_config *, gradstep_span *) {
  return GRADSTEP_IO;
}

START_TEST(a_failed_step_of_its_own_is_reported) {
  gradstep_algorithm failing = bare;
  failing.step = refuse_span;
  trainer *t = start(&failing, _i, "weight_decay=0.5 decoupled_weight_decay=1");
  gradstep_tensor *x = add(t, "w", 700);
  fill_weights(x, 1);
  fill_gradient(x, 1);
  expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_IO, "bare");
  expect_near(weight(x, 699), 1, 0);
  expect_near(state_at(t, x, "sum", 699), 0, 0);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  add_for_formats(tests, it_gets_every_stage_in_every_format);
  tcase_add_test(tests, it_runs_on_threads);
  add_for_f32_and_f64(tests, a_shorter_vtable_runs);
  tcase_add_test(tests, a_shorter_vtable_is_not_trusted_past_its_size);
  add_for_formats(tests, it_can_hand_its_span_to_a_built_in_algorithm);
  add_for_formats(tests, it_can_have_no_state);
  add_for_formats(tests, its_init_sees_the_weights);
  tcase_add_test(tests, an_exact_array_refuses_state_bits);
  tcase_add_test(tests, a_malformed_algorithm_is_refused);
  add_for_formats(tests, a_failed_step_of_its_own_is_reported);
}
