/* Learning-rate schedules: a warm-up, and then one of a few curves. */
#include <math.h>

#include "base/error.h"
#include "base/maths.h"
#include "platform/fpmode.h"

enum curve { LINE, COSINE, GEOMETRIC };

/* Level until `start`. Then down to `ratio` over `length` steps, or for
 * GEOMETRIC by that ratio after every `length`. */
struct schedule {
  enum curve curve;
  uint64_t warmup, start, length;
  double ratio;
};

/* From 1 at x = 0 to 0 at x = 1. */
static double half_wave(double x) {
  const double pi = 3.141592653589793;
  return x <= 0.5 ? (1 + cosine(pi * x)) / 2 : (1 - cosine(pi * (1 - x))) / 2;
}

static double refuse(const char *sentence) {
  gradstep_say(nullptr, "%s", sentence);
  return NAN;
}

static double factor_at(const volatile struct schedule *s, uint64_t step) {
  if (!(s->ratio >= 0 && s->ratio <= 1))
    return refuse("a schedule's last or gamma must be from 0 to 1");
  if (step < s->warmup)
    return (double)(step + 1) / (double)s->warmup;
  if (step < s->start)
    return 1;
  step -= s->start;
  if (s->curve == GEOMETRIC)
    return power(s->ratio, step / s->length);
  if (step >= s->length)
    return s->ratio;
  const double done = (double)step / (double)s->length;
  return s->ratio +
         (1 - s->ratio) * (s->curve == COSINE ? half_wave(done) : 1 - done);
}

static double factor(struct schedule schedule, uint64_t step) {
  const fp_mode callers = fp_enter();
  const double result = pinned(factor_at(&schedule, step));
  fp_leave(callers);
  return result;
}

static double descent(enum curve curve, uint64_t step, uint64_t warmup,
                      uint64_t total, uint64_t length, double last) {
  if (warmup > total || length > total - warmup)
    return refuse("a schedule's warm-up and decay must fit in its total");
  return factor((struct schedule){curve, warmup, total - length, length, last},
                step);
}

double gradstep_schedule_constant(uint64_t step, uint64_t warmup) {
  return descent(LINE, step, warmup, warmup, 0, 1);
}

double gradstep_schedule_linear(uint64_t step, uint64_t warmup, uint64_t total,
                                double last) {
  return descent(LINE, step, warmup, total, total - warmup, last);
}

double gradstep_schedule_cosine(uint64_t step, uint64_t warmup, uint64_t total,
                                double last) {
  return descent(COSINE, step, warmup, total, total - warmup, last);
}

double gradstep_schedule_wsd(uint64_t step, uint64_t warmup, uint64_t total,
                             uint64_t decay, double last) {
  return descent(LINE, step, warmup, total, decay, last);
}

double gradstep_schedule_step(uint64_t step, uint64_t warmup, uint64_t period,
                              double gamma) {
  if (!period)
    return refuse("a schedule's period must be at least 1");
  return factor((struct schedule){GEOMETRIC, warmup, warmup, period, gamma},
                step);
}

double gradstep_schedule_exponential(uint64_t step, uint64_t warmup,
                                     double gamma) {
  return gradstep_schedule_step(step, warmup, 1, gamma);
}
