/* A picture of races, made of panels. This side picks the data and the ranges;
 * the scripts in gnuplot/ draw them. */
#ifndef RACES_PICTURE_H
#define RACES_PICTURE_H

#include "race.h"

#include <stdio.h>

/* A part of the plane. */
typedef struct box {
  double left, right, bottom, top;
} box;

/* A panel's place, in pixels from the picture's top left corner. */
typedef struct frame {
  int x, y, width, height;
} frame;

/* The smallest box that holds both. */
box box_with(box b, point p);
bool box_holds(box b, point p);

/* Begins a picture with its heading and the race's legend. `ground` is the
 * script that draws the surface under the paths. */
typedef struct picture {
  FILE *script;
  const char *ground;
} picture;

picture picture_begin(int width, int height, const char *heading, const race *r,
                      const char *ground);
void picture_end(picture p, const char *folder, const char *name);

/* The view that shows `b` in the frame, with a margin and equal scales. */
box view_around(box b, frame place);

/* All the paths in one panel. */
void picture_paths(picture p, frame place, const char *title, const race *r,
                   box view);

/* One entrant's path alone, in a small panel without axes. */
void picture_path(picture p, frame place, const char *title, const race *r,
                  size_t who, box view);

typedef double measure(const race *r, size_t who, size_t step);

/* The steps and the whole decades that show a measure in all of `count` races:
 * 18 decades at most, and none wholly above `ceiling`. */
box view_of_curves(const race *races, size_t count, measure *value,
                   double ceiling);

/* A measure of each entrant against the step, on a log axis. */
void picture_curves(picture p, frame place, const char *title, const race *r,
                    measure *value, box view);

#endif
