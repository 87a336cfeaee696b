/* An algorithm of your own: quasi-hyperbolic momentum (Ma and Yarats, 2019).
 *
 *   b = beta b + (1 - beta) g
 *   w = w - lr ((1 - nu) g + nu b)
 */
#include <gradstep.h>
#include <math.h>
#include <stdio.h>

enum { LR, BETA, NU, SETTING_COUNT };

static const gradstep_setting settings[SETTING_COUNT] = {
    [LR] = {sizeof(gradstep_setting), "lr", 1e-3, 0, INFINITY, 0},
    [BETA] = {sizeof(gradstep_setting), "beta", 0.9, 0, 1, GRADSTEP_BELOW_MAX},
    [NU] = {sizeof(gradstep_setting), "nu", 0.7, 0, 1, 0},
};

static const gradstep_array buffer = {.size = sizeof buffer,
                                      .name = "momentum_buffer"};

/* With these two the rule is written once, in double, for both types. */
static double load(gradstep_type type, const void *array, size_t i) {
  return type == GRADSTEP_F64 ? ((const double *)array)[i]
                              : ((const float *)array)[i];
}

static void store(gradstep_type type, void *array, size_t i, double value) {
  if (type == GRADSTEP_F64)
    ((double *)array)[i] = value;
  else
    ((float *)array)[i] = (float)value;
}

static gradstep_status qhm_step(const gradstep_config *config,
                                gradstep_span *span) {
  double lr = config->values[LR], beta = config->values[BETA],
         nu = config->values[NU];
  gradstep_type type = span->type;
  for (size_t i = 0; i < span->count; i++) {
    double w = load(type, span->weights, i), g = load(type, span->gradient, i);
    double b = beta * load(type, span->state, i) + (1 - beta) * g;
    store(type, span->state, i, b);
    store(type, span->weights, i, w - lr * ((1 - nu) * g + nu * b));
  }
  return GRADSTEP_OK;
}

static const gradstep_algorithm qhm = {
    .size = sizeof qhm,
    .name = "qhm",
    .settings = settings,
    .setting_count = SETTING_COUNT,
    .arrays = &buffer,
    .array_count = 1,
    .state_size = gradstep_arrays_size,
    .init = gradstep_arrays_init,
    .step = qhm_step,
    .reset = gradstep_arrays_init,
};

/* Finds the minimum of (x - 3)^2 + (y + 1)^2, where x is a float and y is a
 * double. The clipping is the optimizer's: the rule knows nothing of it. */
int main(void) {
  float x = 0, dx = 0;
  double y = 0, dy = 0;
  gradstep_optimizer *opt;
  int failed = gradstep_create(&opt, &qhm) || gradstep_set(opt, "lr", 0.1) ||
               gradstep_set(opt, "max_grad_norm", 1) ||
               gradstep_add_f32(opt, "x", &x, &dx, 1) ||
               gradstep_add_f64(opt, "y", &y, &dy, 1);

  for (int step = 0; step < 300 && !failed; step++) {
    dx = 2 * (x - 3);
    dy = 2 * (y + 1);
    failed = gradstep_step(opt) != GRADSTEP_OK;
  }

  if (failed)
    fprintf(stderr, "%s\n", gradstep_error(opt));
  else
    printf("minimum at (%.3f, %.3f)\n", x, y);
  gradstep_destroy(opt);
  return failed;
}
