/* Compiled once for each REAL and each set of flags, under the name LOOP. */
#include "textbook.h"

#include <tgmath.h>

typedef REAL real;

static const real lr = (real)LR, mu = (real)MOMENTUM, alpha = (real)ALPHA,
                  rho = (real)RHO, beta1 = (real)BETA1, beta2 = (real)BETA2;

static inline void adam(size_t n, real *restrict w, const real *restrict g,
                        real *restrict m, real *restrict v, real eps,
                        uint64_t step, real keep) {
  real correction1 = (real)(1 - pow(BETA1, (double)step));
  real correction2 = (real)(1 - pow(BETA2, (double)step));
  for (size_t i = 0; i < n; i++) {
    m[i] = beta1 * m[i] + (1 - beta1) * g[i];
    v[i] = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
    w[i] = keep * w[i] -
           lr * (m[i] / correction1) / (sqrt(v[i] / correction2) + eps);
  }
}

static void update(struct textbook_step step, size_t n, real *restrict w,
                   const real *restrict g, real *restrict a, real *restrict b) {
  real eps = (real)step.eps;
  switch (step.rule) {
  case SGD:
    for (size_t i = 0; i < n; i++)
      w[i] -= lr * g[i];
    break;
  case HEAVY_BALL:
    for (size_t i = 0; i < n; i++) {
      a[i] = mu * a[i] + g[i];
      w[i] -= lr * a[i];
    }
    break;
  case NESTEROV:
    for (size_t i = 0; i < n; i++) {
      a[i] = mu * a[i] + g[i];
      w[i] -= lr * (g[i] + mu * a[i]);
    }
    break;
  case ADAGRAD:
    for (size_t i = 0; i < n; i++) {
      a[i] += g[i] * g[i];
      w[i] -= lr * g[i] / (sqrt(a[i]) + eps);
    }
    break;
  case RMSPROP:
    for (size_t i = 0; i < n; i++) {
      a[i] = alpha * a[i] + (1 - alpha) * g[i] * g[i];
      w[i] -= lr * g[i] / (sqrt(a[i]) + eps);
    }
    break;
  case ADADELTA:
    for (size_t i = 0; i < n; i++) {
      a[i] = rho * a[i] + (1 - rho) * g[i] * g[i];
      real delta = sqrt(b[i] + eps) / sqrt(a[i] + eps) * g[i];
      b[i] = rho * b[i] + (1 - rho) * delta * delta;
      w[i] -= lr * delta;
    }
    break;
  case ADAM:
    adam(n, w, g, a, b, eps, step.step, 1);
    break;
  case ADAMW:
    adam(n, w, g, a, b, eps, step.step, (real)(1 - LR * WEIGHT_DECAY));
    break;
  }
}

void LOOP(struct textbook_step step, size_t count, void *weights,
          const void *gradient, void *first_state, void *second_state) {
  update(step, count, weights, gradient, first_state, second_state);
}
