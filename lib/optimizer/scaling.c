/* The factor on the gradients: unscaling, clipping and the loss scale. */
#include <math.h>

#include "optimizer/optimizer.h"

static struct scale product_of(double a, double b) {
  const double product = a * b;
  if (product > 1e-30 && product < 1e30)
    return (struct scale){product, 1};
  /* Clipping 3e38 to 1 takes a factor that a float would flush to zero. */
  const double half = sqrt(a) * sqrt(b);
  return (struct scale){half, half};
}

static double unscaling(const gradstep_optimizer *opt) {
  return root_settings(opt)[GRAD_SCALE] / root_settings(opt)[LOSS_SCALE];
}

struct scale gradstep_unscale(const gradstep_optimizer *opt) {
  return product_of(unscaling(opt), 1);
}

struct scale gradstep_clip(gradstep_optimizer *opt, struct squares squares) {
  /* The norm is root * unit. Of the three sums, only the largest that isn't
   * zero and the one below it can count. */
  const double *sums = squares.sums;
  const int top = sums[HUGE_SQUARES] != 0    ? HUGE_SQUARES
                  : sums[PLAIN_SQUARES] != 0 ? PLAIN_SQUARES
                                             : TINY_SQUARES;
  const double below =
      top == TINY_SQUARES ? 0 : sums[top + 1] / NORM_UNIT / NORM_UNIT;
  const double root = sqrt(sums[top] + below);
  const double unit = (double[]){NORM_UNIT, 1, 1 / NORM_UNIT}[top];

  const double *settings = root_settings(opt);
  const double unscale = unscaling(opt), most = settings[MAX_GRAD_NORM],
               eps = settings[CLIP_EPS];
  opt->norm = root * unscale * unit;
  if (most == 0 || opt->norm + eps <= most)
    return gradstep_unscale(opt);
  return product_of(most / (root + eps / (unscale * unit)), 1 / unit);
}

void gradstep_adjust_loss_scale(gradstep_optimizer *opt, bool finite) {
  double *settings = root_settings(opt);
  if (finite && (double)++opt->finite_streak < settings[LOSS_SCALE_INTERVAL])
    return;
  opt->finite_streak = 0;
  const double scale =
      settings[LOSS_SCALE] *
      settings[finite ? LOSS_SCALE_GROWTH : LOSS_SCALE_BACKOFF];
  if (scale >= FLT_MIN && scale <= FLT_MAX)
    settings[LOSS_SCALE] = scale;
}
