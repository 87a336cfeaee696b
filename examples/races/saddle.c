/* Two races on a surface with no minimum: turning away from its saddle, and
 * getting clear of it. docs/races.md has the results. */
#include "flags.h"
#include "output.h"
#include "picture.h"
#include "race.h"

#include <math.h>
#include <stdlib.h>

static const char saddle_script[] = {
#embed "gnuplot/saddle.gp" suffix(, 0)
};

static const char help[] =
    "Usage: saddle [flags]\n"
    "Races eight optimizers on f(x, y) = (x - 2) x + 100 x y + 10 (y + 2) y,\n"
    "prints the standings, and writes CSV files and, with gnuplot, "
    "pictures.\n\n"
    "  --out DIR    the folder to write into, made if missing (out)\n"
    "  --start X,Y  where both races begin (turning 5,5; climbing -0.23,0)\n"
    "  --steps N    the steps in each race (50)\n"
    "  --help       this text\n";

/* The first three step in proportion to the slope, so they climb slowly. */
constexpr int MOMENTUM = 1;
constexpr int NESTEROV = 2;
constexpr int SLOW_COUNT = 3;

static const race field = {
    .surface = {.xx = 1, .xy = 100, .yy = 10, .x = -2, .y = 20},
    .count = 8,
    .entrants = {
        {"sgd", gradstep_sgd, 1, 0.0008, {{}}},
        [MOMENTUM] =
            {"momentum", gradstep_momentum, 2, 0.0003, {{"momentum", 0.7}}},
        [NESTEROV] =
            {"nesterov", gradstep_nesterov, 3, 0.0003, {{"momentum", 0.7}}},
        {"adagrad", gradstep_adagrad, 4, 1.3, {{"eps", 1e-8}}},
        {"rmsprop", gradstep_rmsprop, 5, 0.3, {{"alpha", 0.9}, {"eps", 1e-8}}},
        {"adadelta", gradstep_adadelta, 6, 0.4, {{"rho", 0.9}, {"eps", 0.1}}},
        {"adam-uncorrected",
         gradstep_adam,
         8,
         0.1,
         {{"bias_correction", 0}, {"eps_inside", 1}}},
        {"adam", gradstep_adam, 7, 0.1, {{}}},
    }};

/* ---- Measures ----------------------------------------------------------- */

static double from_saddle(const race *r, size_t who, size_t step) {
  return distance(r->paths[who][step], surface_centre(&r->surface));
}

/* The step after which x or y first changes direction, or else the last. */
static size_t turning_step(const race *r, size_t who) {
  size_t step = 1;
  for (; step < r->steps; step++) {
    const point *p = &r->paths[who][step];
    if ((p[1].x - p->x) * (p->x - p[-1].x) < 0 ||
        (p[1].y - p->y) * (p->y - p[-1].y) < 0)
      break;
  }
  return step;
}

/* ---- The table ---------------------------------------------------------- */

static void print_point(point p) {
  char text[40];
  snprintf(text, sizeof text, "(%.3g, %.3g)", p.x, p.y);
  printf(" %16s", text);
}

static void print_final_loss(const race *r, size_t who) {
  double loss = race_loss(r, who, r->steps);
  if (isfinite(loss))
    printf(" %10.3g", loss);
  else
    printf(" %10s", "overflow");
}

static void print_standings(const race *turning, const race *climbing) {
  char left[64];
  snprintf(left, sizeof left, "turning, from (%g, %g)", turning->start.x,
           turning->start.y);
  printf("Saddle: %zu steps\n\n%-16s | %-42s | climbing, from (%g, %g)\n",
         turning->steps, "", left, climbing->start.x, climbing->start.y);
  printf("%-16s | %6s %7s %16s %10s | %6s %16s %10s\n", "algorithm", "lr",
         "turns", "at", "final loss", "lr", "ends at", "final loss");
  for (size_t who = 0; who < field.count; who++) {
    printf("%-16s | %6g", field.entrants[who].name, turning->entrants[who].lr);
    size_t step = turning_step(turning, who);
    if (step < turning->steps) {
      printf(" %7zu", step);
      print_point(turning->paths[who][step]);
    } else {
      printf(" %7s %16s", "not yet", "-");
    }
    print_final_loss(turning, who);
    printf(" | %6g", climbing->entrants[who].lr);
    print_point(climbing->paths[who][climbing->steps]);
    print_final_loss(climbing, who);
    printf("\n");
  }
}

/* ---- Pictures ----------------------------------------------------------- */

static const frame beside = {890, 120, 380, 360};

/* 20 by 10 to each side of the origin, or more to hold a distant start. */
static box whole_view(const race *r) {
  double y = fmax(10, 1.25 * fmax(fabs(r->start.x) / 2, fabs(r->start.y)));
  return (box){-2 * y, 2 * y, -y, y};
}

/* The saddle, and as much of the slow paths as the whole view shows. */
static box close_view(const race *r, frame place) {
  box whole = whole_view(r);
  box area = {r->start.x, r->start.x, r->start.y, r->start.y};
  for (size_t who = 0; who < SLOW_COUNT; who++)
    for (size_t step = 0; step <= r->steps; step++)
      if (box_holds(whole, r->paths[who][step]))
        area = box_with(area, r->paths[who][step]);
  return view_around(box_with(area, surface_centre(&r->surface)), place);
}

/* All that the two pictures share, which leaves the frame `beside` empty. The
 * first `close_ups` entrants have a close-up as their own panel. */
static picture draw_paths(const race *r, const char *subject,
                          size_t close_ups) {
  char title[160];
  snprintf(title, sizeof title, "%s:  f = (x − 2) x + 100 x y + 10 (y + 2) y",
           subject);
  picture p = picture_begin(1300, 920, title, r, saddle_script);
  picture_paths(p, (frame){70, 120, 720, 360}, "Paths", r, whole_view(r));
  for (size_t who = 0; who < r->count; who++) {
    int column = (int)who % 4, row = (int)who / 4;
    frame small = {70 + 304 * column, 570 + 186 * row, 288, 144};
    bool close = who < close_ups;
    snprintf(title, sizeof title, "%s%s", r->entrants[who].name,
             close ? " (close-up)" : "");
    picture_path(p, small, title, r, who,
                 close ? close_view(r, small) : whole_view(r));
  }
  return p;
}

static void draw_turning(const race *r, const char *folder) {
  picture p = draw_paths(r, "Turning at a saddle", 0);
  picture_curves(p, beside, "Distance from the saddle", r, from_saddle,
                 view_of_curves(r, 1, from_saddle, 5 * whole_view(r).right));
  picture_end(p, folder, "turning.png");
}

static void draw_climbing(const race *r, const char *folder) {
  picture p = draw_paths(r, "Climbing off a saddle", SLOW_COUNT);
  race slow = *r;
  slow.count = SLOW_COUNT;
  picture_paths(p, beside, "Close-up of the slow ones", &slow,
                close_view(r, beside));
  picture_end(p, folder, "climbing.png");
}

/* ---- The races ---------------------------------------------------------- */

static void run(race *r, const char *name, point start, const flags *f) {
  r->name = name;
  r->start = f->has_start ? f->start : start;
  r->steps = f->steps;
  race_run(r);
  race_write_csv(r, f->out);
}

int main(int argc, char **argv) {
  flags f = read_flags(argc, argv, (flags){.out = "out", .steps = 50}, help);
  output_make_folder(f.out);

  race turning = field, climbing = field;
  climbing.entrants[MOMENTUM].lr = climbing.entrants[NESTEROV].lr = 0.0005;
  run(&turning, "turning", (point){5, 5}, &f);
  run(&climbing, "climbing", (point){-0.23, 0}, &f);

  print_standings(&turning, &climbing);
  printf("\nThe files are in %s\n", f.out);
  flush_printed();

  draw_turning(&turning, f.out);
  draw_climbing(&climbing, f.out);
  race_free(&turning);
  race_free(&climbing);
  return EXIT_SUCCESS;
}
