#include "model.h"

#include <math.h>
#include <string.h>

/* clang-format off */
#define SETTINGS(X) \
  X(lr) X(lr_scale) X(weight_decay) X(decoupled_weight_decay) X(maximize) \
  X(max_grad_value) X(weight_ema) X(momentum) X(dampening) X(nesterov) \
  X(ema_momentum) X(lr_inside) X(lr_decay) X(eps) X(eps_inside) X(alpha) \
  X(centered) X(rho) X(beta1) X(beta2) X(amsgrad) X(bias_correction) \
  X(eps_uncorrected) X(momentum_decay)
/* clang-format on */

#define DECLARE(name) double name;
static struct {
  SETTINGS(DECLARE)
} s;

/* A rule updates the arrays `a`, and returns what to take off the weight. */
typedef double rule(double *a, double g, double t);

static double blend(double *x, double beta, double news) {
  return *x = beta * *x + (1 - beta) * news;
}

static double root(double x) {
  return s.eps_inside ? sqrt(x + s.eps) : sqrt(x) + s.eps;
}

static double sgd(double *a, double g, double t) {
  if (!s.momentum)
    return s.lr * g;
  g *= (s.ema_momentum ? 1 - s.momentum : 1) * (s.lr_inside ? s.lr : 1);
  a[0] = s.momentum * a[0] + (t == 1 ? g : (1 - s.dampening) * g);
  return (s.lr_inside ? 1 : s.lr) * (s.nesterov ? g + s.momentum * a[0] : a[0]);
}

static double adagrad(double *a, double g, double t) {
  a[0] += g * g;
  return s.lr / (1 + (t - 1) * s.lr_decay) * g / root(a[0]);
}

static double rmsprop(double *a, double g, double) {
  double variance = blend(&a[0], s.alpha, g * g);
  if (s.centered)
    variance -= pow(blend(&a[2], s.alpha, g), 2);
  if (!s.momentum)
    return s.lr * g / root(variance);
  a[1] = s.momentum * a[1] + (s.lr_inside ? s.lr : 1) * g / root(variance);
  return (s.lr_inside ? 1 : s.lr) * a[1];
}

static double adadelta(double *a, double g, double) {
  double delta =
      sqrt(a[1] + s.eps) / sqrt(blend(&a[0], s.rho, g * g) + s.eps) * g;
  blend(&a[1], s.rho, delta * delta);
  return s.lr * delta;
}

static double adam(double *a, double g, double t) {
  double m = blend(&a[0], s.beta1, g), v = blend(&a[1], s.beta2, g * g);
  double c1 = s.bias_correction ? 1 - pow(s.beta1, t) : 1;
  double c2 = s.bias_correction ? 1 - pow(s.beta2, t) : 1;
  if (s.amsgrad)
    v = a[2] = fmax(a[2], v);
  return s.lr * m / c1 /
         (s.eps_uncorrected ? root(v) / sqrt(c2) : root(v / c2));
}

static double adamax(double *a, double g, double t) {
  a[1] = fmax(s.beta2 * a[1], fabs(g) + s.eps);
  return s.lr / (1 - pow(s.beta1, t)) * blend(&a[0], s.beta1, g) / a[1];
}

static double nadam_mu(double t) {
  return s.beta1 * (1 - pow(0.96, t * s.momentum_decay) / 2);
}

static double nadam(double *a, double g, double t) {
  double m = blend(&a[0], s.beta1, g), v = blend(&a[1], s.beta2, g * g);
  double product = 1, next = nadam_mu(t + 1);
  for (int i = 1; i <= (int)t; i++)
    product *= nadam_mu(i);
  double direction =
      (1 - nadam_mu(t)) * g / (1 - product) + next * m / (1 - product * next);
  return s.lr * direction / root(v / (1 - pow(s.beta2, t)));
}

static double radam(double *a, double g, double t) {
  double m = blend(&a[0], s.beta1, g) / (1 - pow(s.beta1, t));
  double v = blend(&a[1], s.beta2, g * g), c2 = 1 - pow(s.beta2, t);
  double most = 2 / (1 - s.beta2) - 1, rho = most - 2 * t * (1 - c2) / c2;
  if (rho <= 5)
    return s.lr * m;
  double r = (rho - 4) * (rho - 2) * most / ((most - 4) * (most - 2) * rho);
  return s.lr * m * sqrt(r) * sqrt(c2) / root(v);
}

static double lion(double *a, double g, double) {
  double direction = s.beta1 * a[0] + (1 - s.beta1) * g;
  blend(&a[0], s.beta2, g);
  return s.lr * ((direction > 0) - (direction < 0));
}

static rule *rule_in_use;

void model_read_settings(trainer *t, const char *group) {
  static const struct {
    const char *name;
    rule *rule;
  } rules[] = {
      {"sgd", sgd},         {"momentum", sgd},    {"nesterov", sgd},
      {"adagrad", adagrad}, {"rmsprop", rmsprop}, {"adadelta", adadelta},
      {"adam", adam},       {"adamw", adam},      {"adamax", adamax},
      {"nadam", nadam},     {"radam", radam},     {"lion", lion}};
  rule_in_use = nullptr;
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    if (strcmp(rules[i].name, t->algorithm->name) == 0)
      rule_in_use = rules[i].rule;
  expect(rule_in_use, "model.c has no rule for %s", t->algorithm->name);

#define READ(name)                                                             \
  if (gradstep_group_get(t->opt, group, #name, &s.name) != GRADSTEP_OK)        \
    s.name = 0;
  SETTINGS(READ)
  s.lr *= s.lr_scale;
}

element model_step(element e, double g, uint64_t step) {
  if (s.max_grad_value)
    g = fmin(fmax(g, -s.max_grad_value), s.max_grad_value);
  if (s.maximize)
    g = -g;
  if (s.decoupled_weight_decay)
    e.master *= 1 - s.lr * s.weight_decay;
  else
    g += s.weight_decay * e.master;
  e.master -= rule_in_use(e.arrays, g, (double)step);
  if (s.weight_ema)
    blend(&e.average, step == 1 ? 0 : s.weight_ema, e.master);
  return e;
}
