/* A race: several optimizers run down one surface from one point. */
#ifndef RACES_RACE_H
#define RACES_RACE_H

#include <gradstep.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

constexpr int MAX_ENTRANTS = 8;
constexpr int MAX_CHOICES = 2;

typedef struct point {
  double x, y;
} point;

/* The loss xx x^2 + xy x y + yy y^2 + x x + y y, by its coefficients. */
typedef struct surface {
  double xx, xy, yy, x, y;
} surface;

typedef struct entrant {
  const char *name;
  const gradstep_algorithm *(*algorithm)(void);
  int colour; /* a gnuplot line type, from style.gp */
  double lr;
  struct choice {
    const char *setting;
    double value;
  } choices[MAX_CHOICES];
} entrant;

typedef struct race {
  const char *name;
  surface surface;
  point start;
  size_t steps;
  double noise; /* the deviation of Gaussian noise on the gradient */
  uint32_t seed;
  size_t count;
  entrant entrants[MAX_ENTRANTS];
  point *paths[MAX_ENTRANTS]; /* from race_run: steps + 1 points each */
} race;

double distance(point a, point b);
double surface_loss(const surface *f, point p);

/* Where the gradient is zero: the minimum or the saddle. */
point surface_centre(const surface *f);

/* These end the program with a message if they fail. */
void race_run(race *r);
void race_write_csv(const race *r, const char *folder);
void race_free(race *r);

/* The loss of entrant `who` after `step` steps. */
double race_loss(const race *r, size_t who, size_t step);

/* The bytes of state that the entrant keeps for each float weight. */
size_t entrant_state_size(const entrant *e);

#endif
