#include "picture.h"

#include "plot.h"

#include <math.h>

static const char heading_script[] = {
#embed "gnuplot/heading.gp" suffix(, 0)
};
static const char panel_script[] = {
#embed "gnuplot/panel.gp" suffix(, 0)
};
static const char paths_script[] = {
#embed "gnuplot/paths.gp" suffix(, 0)
};
static const char curves_script[] = {
#embed "gnuplot/curves.gp" suffix(, 0)
};

/* What a row of $points is, as paths.gp reads it. */
typedef enum mark { EDGE, STEP, END, EXIT } mark;

box box_with(box b, point p) {
  return (box){fmin(b.left, p.x), fmax(b.right, p.x), fmin(b.bottom, p.y),
               fmax(b.top, p.y)};
}

bool box_holds(box b, point p) {
  return p.x >= b.left && p.x <= b.right && p.y >= b.bottom && p.y <= b.top;
}

box view_around(box b, frame place) {
  point middle = {(b.left + b.right) / 2, (b.bottom + b.top) / 2};
  double pixel = 1.16 * fmax((b.right - b.left) / place.width,
                             (b.top - b.bottom) / place.height);
  if (pixel < 1e-12) /* nothing moved */
    pixel = 0.01;
  point half = {pixel * place.width / 2, pixel * place.height / 2};
  return (box){middle.x - half.x, middle.x + half.x, middle.y - half.y,
               middle.y + half.y};
}

picture picture_begin(int width, int height, const char *heading, const race *r,
                      const char *ground) {
  FILE *script = plot_begin(width, height);
  fprintf(script, "HEADING = '%s'\n$entrants << END\n", heading);
  for (size_t who = 0; who < r->count; who++)
    fprintf(script, "%s %d\n", r->entrants[who].name, r->entrants[who].colour);
  fprintf(script, "END\n%s", heading_script);
  return (picture){script, ground};
}

void picture_end(picture p, const char *folder, const char *name) {
  fputs("unset multiplot\n", p.script);
  plot_end(p.script, folder, name);
}

static void begin_panel(FILE *script, frame place, const char *title,
                        box view) {
  fprintf(script, "X = %d; Y = %d; W = %d; H = %d; TITLE = '%s'\n", place.x,
          place.y, place.width, place.height, title);
  fprintf(script, "LEFT = %.15e; RIGHT = %.15e; BOTTOM = %.15e; TOP = %.15e\n",
          view.left, view.right, view.bottom, view.top);
  fputs(panel_script, script);
}

/* Long races are thinned after their first steps. The stride is odd, so that a
 * bounce between two walls still shows both. */
static size_t next_drawn(const race *r, size_t step) {
  constexpr int DETAILED = 1000;
  size_t stride = step < DETAILED ? 1 : (r->steps / DETAILED) | 1;
  return step < r->steps && step + stride > r->steps ? r->steps : step + stride;
}

static void write_point(FILE *script, point p, int colour, mark kind,
                        double heading) {
  fprintf(script, "%.12g %.12g %d %d %.4f\n", p.x, p.y, colour, kind, heading);
}

/* Where the line from a point inside the view to one outside meets the edge. */
static point crossing(box view, point in, point out) {
  point edge = {fmin(fmax(out.x, view.left), view.right),
                fmin(fmax(out.y, view.bottom), view.top)};
  double share = 1;
  if (edge.x != out.x)
    share = (edge.x - in.x) / (out.x - in.x);
  if (edge.y != out.y)
    share = fmin(share, (edge.y - in.y) / (out.y - in.y));
  return (point){in.x + share * (out.x - in.x), in.y + share * (out.y - in.y)};
}

/* Writes the parts of a path that touch the view, which holds its start. They
 * are cut here because a runaway's coordinates overflow gnuplot's. */
static void write_path(FILE *script, const race *r, size_t who, box view) {
  int colour = r->entrants[who].colour;
  point from = r->start, last_seen = from;
  double heading = 0;
  for (size_t step = 0; step <= r->steps; step = next_drawn(r, step)) {
    point to = r->paths[who][step];
    if (box_holds(view, to)) {
      if (!box_holds(view, from))
        write_point(script, crossing(view, to, from), colour, EDGE, 0);
      write_point(script, to, colour, STEP, 0);
      last_seen = to;
    } else if (box_holds(view, from)) {
      last_seen = crossing(view, from, to);
      heading = atan2(to.y - from.y, to.x - from.x);
      write_point(script, last_seen, colour, EDGE, 0);
      fputs("\n", script);
    }
    from = to;
  }
  write_point(script, last_seen, colour, box_holds(view, from) ? END : EXIT,
              heading);
  fputs("\n", script);
}

/* Entrants `first` up to `end`, over the ground. */
static void draw_paths(picture p, const race *r, size_t first, size_t end,
                       box view) {
  const surface *f = &r->surface;
  point centre = surface_centre(f);
  fprintf(p.script, "XX = %.15e; XY = %.15e; YY = %.15e\n", f->xx, f->xy,
          f->yy);
  fprintf(p.script, "CENTRE_X = %.15e; CENTRE_Y = %.15e\n", centre.x, centre.y);
  fputs("$points << END\n", p.script);
  for (size_t who = first; who < end; who++)
    write_path(p.script, r, who, view);
  fprintf(p.script, "END\nSMALL = %d\n%s%s", end - first < r->count, p.ground,
          paths_script);
}

void picture_paths(picture p, frame place, const char *title, const race *r,
                   box view) {
  begin_panel(p.script, place, title, view);
  draw_paths(p, r, 0, r->count, view);
}

void picture_path(picture p, frame place, const char *title, const race *r,
                  size_t who, box view) {
  begin_panel(p.script, place, title, view);
  draw_paths(p, r, who, who + 1, view);
}

/* Zero, infinity and NaN have no place on a log axis. */
static double loggable(double value) {
  return fmax(fmin(value, 1e300), 1e-300);
}

box view_of_curves(const race *races, size_t count, measure *value,
                   double ceiling) {
  double low = ceiling, high = 0;
  size_t last_seen = 0;
  for (const race *r = races; r < races + count; r++)
    for (size_t who = 0; who < r->count; who++)
      for (size_t step = 0; step <= r->steps; step++) {
        double height = loggable(value(r, who, step));
        low = fmin(low, height);
        high = fmax(high, height);
        if (height <= ceiling && step > last_seen)
          last_seen = step;
      }
  double top = ceil(log10(fmax(fmin(high, ceiling), 1e-30)));
  double bottom = fmin(fmax(floor(log10(low)), top - 18), top - 1);
  return (box){0, fmax((double)last_seen, 1), pow(10, bottom), pow(10, top)};
}

void picture_curves(picture p, frame place, const char *title, const race *r,
                    measure *value, box view) {
  begin_panel(p.script, place, title, view);
  fputs("$curves << END\n", p.script);
  for (size_t who = 0; who < r->count; who++) {
    for (size_t step = 0; step <= r->steps; step = next_drawn(r, step))
      fprintf(p.script, "%zu %.6e %d\n", step, loggable(value(r, who, step)),
              r->entrants[who].colour);
    fputs("\n", p.script);
  }
  fprintf(p.script, "END\n%s", curves_script);
}
