/* Random mixtures of algorithm, options, formats, stages, lengths and
 * alignments. Each step is compared with the model's step from the same state,
 * so the tolerances are those of one step's rounding. */
#include "model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int SEEDS = 10;
constexpr int RUNS_PER_SEED = 60;
constexpr int TENSORS = 3;
constexpr int STEPS = 4;
static const char *const names[TENSORS] = {"a", "b", "c"};

static bool coin(rng *r) { return random_below(r, 2); }

/* Switches go either way. A setting that is off by default is left off half
 * the time, and all others lie where the rules are well conditioned. */
static void randomize_setting(trainer *t, rng *r, const char *group,
                              const gradstep_setting *setting) {
  double value = random_between(r, 0.5, 0.99);
  if (setting->flags & GRADSTEP_WHOLE || (!setting->initial && coin(r)))
    value = setting->flags & GRADSTEP_WHOLE && coin(r);
  gradstep_status status =
      gradstep_group_set(t->opt, group, setting->name, value);
  expect(status == GRADSTEP_OK || strstr(gradstep_error(t->opt), "state_bits"),
         "%s", gradstep_error(t->opt));
}

/* At their defaults these magnify one rounding: a tiny eps in a quotient, and
 * a beta1 of 0.9 in Lion's sign, where 16-bit values can cancel exactly. */
static bool is_delicate(const char *setting) {
  return strcmp(setting, "eps") == 0 || strcmp(setting, "beta1") == 0;
}

static void randomize_group(trainer *t, rng *r, const char *group) {
  configure(t, group, t->format->settings);
  for (size_t i = 0; i < t->algorithm->setting_count; i++)
    if (coin(r) || is_delicate(t->algorithm->settings[i].name))
      randomize_setting(t, r, group, &t->algorithm->settings[i]);
  const char *stages[] = {"weight_ema=0.7", "max_grad_value=0.3"};
  for (size_t i = 0; i < COUNT_OF(stages); i++)
    if (coin(r))
      configure(t, group, stages[i]);
}

static trainer *start_random(rng *r) {
  const char *stages[] = {"grad_scale=0.7", "loss_scale=3", "max_grad_norm=2",
                          "skip_nonfinite=1", "zero_grad=1"};
  const recipe *recipe = &recipes[random_below(r, RECIPE_COUNT)];
  trainer *t = start(gradstep_find(recipe->algorithm), F32, "");
  for (size_t i = 0; i < COUNT_OF(stages); i++)
    if (coin(r))
      configure(t, nullptr, stages[i]);
  for (size_t i = 0; i < TENSORS; i++) {
    t->format = &formats[random_below(r, FORMAT_COUNT)];
    t->offset = random_below(r, 16);
    expect_ok(t->opt, gradstep_add_group(t->opt, names[i]));
    randomize_group(t, r, names[i]);
    size_t longest = random_below(r, 4) ? 70 : 1400;
    gradstep_tensor x = {.name = names[i], .group = names[i]};
    x.count = 1 + random_below(r, longest);
    randomize_weights(add_as(t, x));
  }
  return t;
}

typedef struct {
  size_t rows[8], count, width; /* a count of 0: dense */
} sparsity;

static void bind_randomly(trainer *t, rng *r, const gradstep_tensor *x,
                          sparsity *s) {
  *s = (sparsity){.count = 0};
  if (random_below(r, 4) || steps_of(t, x->name) == 0) {
    expect_ok(t->opt, gradstep_bind_gradient(t->opt, x->name, x->gradient));
    return;
  }
  for (s->width = 1 + random_below(r, x->count); x->count % s->width;)
    s->width--;
  size_t height = x->count / s->width;
  s->count = 1 + random_below(r, height < 8 ? height : 8);
  for (size_t i = 0; i < s->count; i++)
    s->rows[i] = random_below(r, height);
  expect_ok(t->opt, gradstep_bind_rows(t->opt, x->name, s->rows, s->count,
                                       x->gradient, s->width));
}

/* The gradient of each weight, unscaled; NaN where it has none. */
static double *dense_gradient(const gradstep_tensor *x, const sparsity *s,
                              double scale) {
  double *g = allocate(x->count, sizeof *g);
  for (size_t i = 0; i < x->count; i++)
    g[i] = s->count ? NAN : scale * gradient(x, i);
  for (size_t i = 0; i < s->count * s->width; i++) {
    double *sum = &g[s->rows[i / s->width] * s->width + i % s->width];
    *sum = (isnan(*sum) ? 0 : *sum) + scale * gradient(x, i);
  }
  return g;
}

/* Within the arithmetic's rounding, and one `gap` of the format that holds it.
 */
static void expect_close(const gradstep_tensor *x, double actual,
                         double expected, double gap) {
  double rounding = x->type == GRADSTEP_F64 ? 1e-12 : 3e-6;
  expect_near(actual, expected,
              rounding * (1 + fabs(expected)) + gap * fabs(expected));
}

static void expect_modelled(trainer *t, const gradstep_tensor *x,
                            const element *before, const double *g,
                            double clip) {
  double bits = setting_of(t, x->group, "state_bits");
  double state_gap = bits == 8 ? 0x1p-2 : bits == 16 ? 0x1p-7 : 0;
  double weight_gap = x->type == GRADSTEP_BF16  ? 0x1p-7
                      : x->type == GRADSTEP_F16 ? 0x1p-10
                                                : 0;
  bool has_master = !setting_of(t, x->group, "stochastic_rounding");
  uint64_t number = steps_of(t, x->name);
  model_read_settings(t, x->group);

  element *after = elements_of(t, x);
  for (size_t i = 0; i < x->count; i++) {
    element e =
        isnan(g[i]) ? before[i] : model_step(before[i], clip * g[i], number);
    expect_close(x, after[i].weight, e.master, weight_gap);
    expect_close(x, after[i].master, e.master, has_master ? 0 : weight_gap);
    expect_close(x, after[i].average, e.average, 0);
    for (size_t a = 0; a < GRADSTEP_MAX_ARRAYS; a++)
      expect_close(x, after[i].arrays[a], e.arrays[a], state_gap);
  }
  free(after);
}

static void step_beside_model(trainer *t, rng *r) {
  sparsity sparse[TENSORS];
  element *before[TENSORS];
  double *g[TENSORS], squares = 0;
  double scale = setting_of(t, nullptr, "grad_scale") /
                 setting_of(t, nullptr, "loss_scale");
  expect_ok(t->opt,
            gradstep_set(t->opt, "lr_scale", random_between(r, 0.1, 1)));
  randomize_gradients(t, random_bits(r));
  for (size_t k = 0; k < TENSORS; k++) {
    const gradstep_tensor *x = &t->tensors[k];
    bind_randomly(t, r, x, &sparse[k]);
    before[k] = elements_of(t, x);
    g[k] = dense_gradient(x, &sparse[k], scale);
    for (size_t i = 0; i < x->count; i++)
      squares += isnan(g[k][i]) ? 0 : g[k][i] * g[k][i];
  }

  step(t);
  double limit = setting_of(t, nullptr, "max_grad_norm"), clip = 1;
  if (limit) {
    double norm = gradstep_grad_norm(t->opt);
    expect_near(norm / sqrt(squares), 1, 1e-6);
    clip = fmin(1, limit / (norm + 1e-6));
  }
  for (size_t k = 0; k < TENSORS; k++) {
    expect_modelled(t, &t->tensors[k], before[k], g[k], clip);
    free(before[k]);
    free(g[k]);
  }
}

START_TEST(random_steps_follow_the_model) {
  for (int run = _i * RUNS_PER_SEED; run < (_i + 1) * RUNS_PER_SEED; run++) {
    rng r = {(uint64_t)run};
    trainer *t = start_random(&r);
    for (int s = 0; s < STEPS; s++) {
      note_case("run %d, of %s, at step %d", run, t->algorithm->name, s);
      step_beside_model(t, &r);
      /* Some rules change their ways after many steps. */
      const char *name = names[random_below(&r, TENSORS)];
      expect_ok(t->opt,
                gradstep_set_steps(t->opt, name, 1 + random_below(&r, 60)));
    }
    finish(t);
  }
}
END_TEST

START_TEST(random_runs_resume_with_the_same_bits) {
  for (int run = _i * RUNS_PER_SEED; run < (_i + 1) * RUNS_PER_SEED; run++) {
    trainer *t = start_random(&(rng){(uint64_t)run});
    trainer *resumed = start(t->algorithm, F32, "");
    note_case("run %d, of %s", run, t->algorithm->name);
    for (size_t k = TENSORS; k--; resumed->offset += 5) {
      gradstep_tensor x = t->tensors[k];
      x.group = nullptr;
      add_as(resumed, x);
    }
    train(t, 0, (uint64_t)run % 3);
    resume(resumed, t);
    /* The order of the tensors is the order of the norm's sum. */
    configure(t, nullptr, "max_grad_norm=0");
    configure(resumed, nullptr, "max_grad_norm=0");
    train(t, 3, 5);
    train(resumed, 3, 5);
    expect_alike(resumed, t);
    finish(t);
    finish(resumed);
  }
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, random_steps_follow_the_model, 0, SEEDS);
  tcase_add_loop_test(tests, random_runs_resume_with_the_same_bits, 0,
                      SEEDS / 2);
}
