/* Seven optimizers race down a narrow valley: at chosen learning rates, at four
 * shared ones, and with noisy gradients. docs/races.md has the results. */
#include "flags.h"
#include "output.h"
#include "picture.h"
#include "race.h"

#include <math.h>
#include <stdlib.h>

static const char canyon_script[] = {
#embed "gnuplot/canyon.gp" suffix(, 0)
};

static const char help[] =
    "Usage: canyon [flags]\n"
    "Races seven optimizers down L(x, y) = (A x^2 + B y^2) / 2, prints the\n"
    "standings, and writes CSV files and, with gnuplot, pictures.\n\n"
    "  --out DIR        the folder to write into, made if missing (out)\n"
    "  --start X,Y      where every race begins (3,3)\n"
    "  --steps N        the steps in every race (100)\n"
    "  --curvature A,B  the steepness along x and along y (20,1)\n"
    "  --seed N         the seed of the noise (1)\n"
    "  --help           this text\n";

constexpr int SGD = 0;
constexpr int ADAM = 6;

static const race field = {
    .name = "canyon",
    .count = 7,
    .entrants = {
        [SGD] = {"sgd", gradstep_sgd, 1, 0.02, {{}}},
        {"momentum", gradstep_momentum, 2, 0.02, {{"ema_momentum", 1}}},
        {"nesterov", gradstep_nesterov, 3, 0.02, {{"ema_momentum", 1}}},
        {"adagrad", gradstep_adagrad, 4, 0.5, {{"eps", 1e-8}}},
        {"rmsprop", gradstep_rmsprop, 5, 0.05, {{"alpha", 0.9}, {"eps", 1e-8}}},
        {"adadelta", gradstep_adadelta, 6, 1, {{"rho", 0.9}, {"eps", 1e-3}}},
        [ADAM] = {"adam", gradstep_adam, 7, 0.1, {{}}},
    }};

constexpr int RATES = 4;
static const struct {
  const char *race, *title;
  double lr;
} rates[RATES] = {{"playground-0.01", "lr 0.01", 0.01},
                  {"playground-0.05", "lr 0.05", 0.05},
                  {"playground-0.1", "lr 0.1", 0.1},
                  {"playground-0.5", "lr 0.5", 0.5}};

constexpr int SEEDS = 300;
constexpr int SETTLED = 20; /* the step after which jitter counts */

/* ---- Measures ----------------------------------------------------------- */

static double final_loss(const race *r, size_t who) {
  return race_loss(r, who, r->steps);
}

/* It ends at its highest, and far above where it began. */
static bool diverged(const race *r, size_t who) {
  for (size_t step = 0; step < r->steps; step++)
    if (race_loss(r, who, step) > final_loss(r, who))
      return false;
  return !(final_loss(r, who) <= 10 * fmax(race_loss(r, who, 0), 1));
}

static size_t place(const race *r, size_t who) {
  size_t ahead = 0;
  for (size_t other = 0; other < r->count; other++)
    ahead += final_loss(r, other) < final_loss(r, who);
  return ahead + 1;
}

/* The mean length of the path's second difference, once it has settled. */
static double jitter(const race *r, size_t who) {
  if (r->steps < SETTLED + 2)
    return NAN;
  double sum = 0;
  for (size_t step = SETTLED + 1; step < r->steps; step++) {
    const point *p = &r->paths[who][step];
    sum += hypot(p[1].x - 2 * p->x + p[-1].x, p[1].y - 2 * p->y + p[-1].y);
  }
  return sum / (double)(r->steps - SETTLED - 1);
}

/* ---- Tables ------------------------------------------------------------- */

/* A column that holds a measure of an entrant, if that means anything. */
static void print_cell(const race *r, size_t who, double value) {
  if (diverged(r, who))
    printf(" %12s", "diverged");
  else if (!isfinite(value))
    printf(" %12s", "-");
  else
    printf(" %12.3g", value);
}

static void print_standings(const race *r) {
  printf("Canyon: curvature %g and %g, from (%g, %g), %zu steps\n\n",
         2 * r->surface.xx, 2 * r->surface.yy, r->start.x, r->start.y,
         r->steps);
  printf("%-9s %6s %6s %12s %16s %13s %15s\n", "algorithm", "lr", "place",
         "final loss", "first under 0.1", "state arrays", "for 1e9 floats");
  for (size_t who = 0; who < r->count; who++) {
    const entrant *e = &r->entrants[who];
    printf("%-9s %6g %6zu", e->name, e->lr, place(r, who));
    print_cell(r, who, final_loss(r, who));

    size_t step = 0;
    while (step <= r->steps && !(race_loss(r, who, step) < 0.1))
      step++;
    if (step <= r->steps)
      printf(" %16zu", step);
    else
      printf(" %16s", "never");

    size_t bytes = entrant_state_size(e);
    printf(" %13zu %12zu GB\n", bytes / sizeof(float), bytes);
  }
}

static void print_playground(const race playground[RATES]) {
  printf("\nPlayground: the final loss at each learning rate\n\n%-9s",
         "algorithm");
  for (size_t i = 0; i < RATES; i++)
    printf(" %12s", rates[i].title);
  for (size_t who = 0; who < playground->count; who++) {
    printf("\n%-9s", playground->entrants[who].name);
    for (size_t i = 0; i < RATES; i++)
      print_cell(&playground[i], who, final_loss(&playground[i], who));
  }
  printf("\n");
}

static int ascending(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static void print_over_seeds(const race *noisy, size_t who) {
  race alone = *noisy;
  alone.count = 1;
  alone.entrants[0] = noisy->entrants[who];
  double losses[SEEDS], mean_jitter = 0;
  for (size_t i = 0; i < SEEDS; i++, alone.seed++) {
    race_run(&alone);
    losses[i] = fmin(final_loss(&alone, 0), INFINITY); /* NaN won't sort */
    mean_jitter += jitter(&alone, 0) / SEEDS;
    race_free(&alone);
  }
  qsort(losses, SEEDS, sizeof *losses, ascending);
  print_cell(noisy, who, (losses[SEEDS / 2 - 1] + losses[SEEDS / 2]) / 2);
  print_cell(noisy, who, mean_jitter);
}

static void print_noise(const race *r) {
  printf("\nNoise of deviation %g: seed %lu, then %d seeds from there\n\n",
         r->noise, (unsigned long)r->seed, SEEDS);
  printf("%-9s %6s %12s %12s %12s %12s\n", "algorithm", "lr", "final loss",
         "jitter", "median loss", "mean jitter");
  for (size_t who = 0; who < r->count; who++) {
    printf("%-9s %6g", r->entrants[who].name, r->entrants[who].lr);
    print_cell(r, who, final_loss(r, who));
    print_cell(r, who, jitter(r, who));
    print_over_seeds(r, who);
    printf("\n");
  }
}

/* ---- Pictures ----------------------------------------------------------- */

/* What a picture must show: the minimum, and every path that didn't diverge. */
typedef struct extent {
  box area;
  double loss; /* the power of ten above the highest */
} extent;

static extent extent_of(const race *races, size_t count) {
  extent e = {box_with((box){}, races->start), race_loss(races, 0, 0)};
  for (const race *r = races; r < races + count; r++)
    for (size_t who = 0; who < r->count; who++) {
      size_t last = diverged(r, who) ? 0 : r->steps;
      for (size_t step = 1; step <= last; step++) {
        e.area = box_with(e.area, r->paths[who][step]);
        e.loss = fmax(e.loss, race_loss(r, who, step));
      }
    }
  e.loss = e.loss > 1e-30 ? pow(10, ceil(log10(e.loss))) : 1;
  return e;
}

static picture begin(int width, int height, const char *subject, const race *r,
                     extent e) {
  char heading[160];
  snprintf(heading, sizeof heading, "%s:  L = (%g x² + %g y²) / 2", subject,
           2 * r->surface.xx, 2 * r->surface.yy);
  picture p = picture_begin(width, height, heading, r, canyon_script);
  fprintf(p.script, "OUTER_CONTOUR = %e\n", e.loss);
  return p;
}

static void draw_paths_and_losses(picture p, const race *r, extent e) {
  frame paths = {70, 120, 560, 420}, losses = {730, 120, 540, 420};
  picture_paths(p, paths, "Paths", r, view_around(e.area, paths));
  picture_curves(p, losses, "Loss", r, race_loss,
                 view_of_curves(r, 1, race_loss, e.loss));
}

static void draw_canyon(const race *r, const char *folder) {
  extent e = extent_of(r, 1);
  picture p = begin(1300, 800, "The canyon", r, e);
  draw_paths_and_losses(p, r, e);
  for (size_t who = 0; who < r->count; who++) {
    frame small = {70 + 173 * (int)who, 630, 162, 150};
    picture_path(p, small, r->entrants[who].name, r, who,
                 view_around(e.area, small));
  }
  picture_end(p, folder, "canyon.png");
}

static void draw_playground(const race playground[RATES], const char *folder) {
  extent e = extent_of(playground, RATES);
  picture p = begin(1500, 800, "The playground", playground, e);
  box decades = view_of_curves(playground, RATES, race_loss, 100 * e.loss);
  for (size_t i = 0; i < RATES; i++) {
    frame paths = {70 + 370 * (int)i, 120, 300, 300};
    frame losses = {paths.x, 510, 300, 230};
    picture_paths(p, paths, rates[i].title, &playground[i],
                  view_around(e.area, paths));
    picture_curves(p, losses, "Loss", &playground[i], race_loss, decades);
  }
  picture_end(p, folder, "playground.png");
}

static void draw_noise(const race *r, const char *folder) {
  extent e = extent_of(r, 1);
  picture p = begin(1300, 600, "Noisy gradients", r, e);
  draw_paths_and_losses(p, r, e);
  picture_end(p, folder, "noise.png");
}

/* ---- The races ---------------------------------------------------------- */

int main(int argc, char **argv) {
  flags defaults = {.out = "out",
                    .steps = 100,
                    .start = {3, 3},
                    .is_canyon = true,
                    .curvature = {20, 1},
                    .seed = 1};
  flags f = read_flags(argc, argv, defaults, help);
  output_make_folder(f.out);

  constexpr int RACES = 2 + RATES;
  race races[RACES];
  race *canyon = &races[0], *noise = &races[1], *playground = &races[2];

  *canyon = field;
  canyon->surface = (surface){.xx = f.curvature.x / 2, .yy = f.curvature.y / 2};
  canyon->start = f.start;
  canyon->steps = f.steps;

  *noise = *canyon;
  noise->name = "noise";
  noise->noise = 1;
  noise->seed = f.seed;
  noise->count = 2;
  noise->entrants[0] = field.entrants[SGD];
  noise->entrants[1] = field.entrants[ADAM];

  for (size_t i = 0; i < RATES; i++) {
    playground[i] = *canyon;
    playground[i].name = rates[i].race;
    for (size_t who = 0; who < field.count; who++)
      playground[i].entrants[who].lr = rates[i].lr;
  }

  for (size_t i = 0; i < RACES; i++) {
    race_run(&races[i]);
    race_write_csv(&races[i], f.out);
  }
  print_standings(canyon);
  print_playground(playground);
  print_noise(noise);
  printf("\nThe files are in %s\n", f.out);
  flush_printed();

  draw_canyon(canyon, f.out);
  draw_playground(playground, f.out);
  draw_noise(noise, f.out);
  for (size_t i = 0; i < RACES; i++)
    race_free(&races[i]);
  return EXIT_SUCCESS;
}
