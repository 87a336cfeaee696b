#include "race.h"

#include "output.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

double distance(point a, point b) { return hypot(a.x - b.x, a.y - b.y); }

double surface_loss(const surface *f, point p) {
  return (f->xx * p.x + f->x) * p.x + f->xy * p.x * p.y +
         (f->yy * p.y + f->y) * p.y;
}

static point surface_gradient(const surface *f, point p) {
  return (point){2 * f->xx * p.x + f->x + f->xy * p.y,
                 2 * f->yy * p.y + f->y + f->xy * p.x};
}

point surface_centre(const surface *f) {
  double determinant = 4 * f->xx * f->yy - f->xy * f->xy;
  return (point){(f->xy * f->y - 2 * f->yy * f->x) / determinant,
                 (f->xy * f->x - 2 * f->xx * f->y) / determinant};
}

/* Two independent Gaussian draws, by the Box-Muller transform. */
static point gaussian(unsigned short state[3], double deviation) {
  double radius = deviation * sqrt(-2 * log(1 - erand48(state)));
  double angle = 2 * M_PI * erand48(state);
  return (point){radius * cos(angle), radius * sin(angle)};
}

static void require(gradstep_status status, const gradstep_optimizer *opt) {
  if (status != GRADSTEP_OK)
    errx(EXIT_FAILURE, "%s", gradstep_error(opt));
}

static void run_entrant(const race *r, const entrant *e, point *path) {
  double weights[2] = {r->start.x, r->start.y}, gradient[2] = {};
  gradstep_optimizer *opt = nullptr;
  require(gradstep_create(&opt, e->algorithm()), nullptr);
  require(gradstep_set(opt, "lr", e->lr), opt);
  for (size_t i = 0; i < MAX_CHOICES && e->choices[i].setting; i++)
    require(gradstep_set(opt, e->choices[i].setting, e->choices[i].value), opt);
  require(gradstep_add_f64(opt, "point", weights, gradient, 2), opt);

  /* Seeded as by srand48. Every entrant meets the same noise. */
  unsigned short state[3] = {0x330e, r->seed & 0xffff, r->seed >> 16};
  path[0] = r->start;
  for (size_t step = 1; step <= r->steps; step++) {
    point slope = surface_gradient(&r->surface, path[step - 1]);
    point noise = gaussian(state, r->noise);
    gradient[0] = slope.x + noise.x;
    gradient[1] = slope.y + noise.y;
    /* A runaway is no error: it stays where it was last finite. */
    gradstep_status status = gradstep_step(opt);
    if (status != GRADSTEP_NONFINITE)
      require(status, opt);
    path[step] = (point){weights[0], weights[1]};
  }
  gradstep_destroy(opt);
}

void race_run(race *r) {
  for (size_t who = 0; who < r->count; who++) {
    r->paths[who] = calloc(r->steps + 1, sizeof(point));
    if (!r->paths[who])
      err(EXIT_FAILURE, "cannot keep %zu steps", r->steps);
    run_entrant(r, &r->entrants[who], r->paths[who]);
  }
}

void race_free(race *r) {
  for (size_t who = 0; who < r->count; who++)
    free(r->paths[who]);
}

double race_loss(const race *r, size_t who, size_t step) {
  return surface_loss(&r->surface, r->paths[who][step]);
}

void race_write_csv(const race *r, const char *folder) {
  char name[64];
  snprintf(name, sizeof name, "%s.csv", r->name);
  output csv = output_open(folder, name);
  fputs("algorithm,step,x,y,loss\n", csv.file);
  for (size_t who = 0; who < r->count; who++)
    for (size_t step = 0; step <= r->steps; step++)
      fprintf(csv.file, "%s,%zu,%.17g,%.17g,%.17g\n", r->entrants[who].name,
              step, r->paths[who][step].x, r->paths[who][step].y,
              race_loss(r, who, step));
  output_close(&csv);
}

size_t entrant_state_size(const entrant *e) {
  gradstep_config config = {.size = sizeof config};
  require(gradstep_config_init(&config, e->algorithm()), nullptr);
  for (size_t i = 0; i < MAX_CHOICES && e->choices[i].setting; i++)
    require(gradstep_config_set(&config, e->choices[i].setting,
                                e->choices[i].value),
            nullptr);
  size_t bytes = 0;
  require(config.algorithm->state_size(&config, GRADSTEP_F32, 1, &bytes),
          nullptr);
  return bytes;
}
