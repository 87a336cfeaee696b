/* The built-in rules as their papers give them: one weight at a time, in
 * double, with libm and with nothing folded. */
#ifndef MODEL_H
#define MODEL_H

#include "inspect.h"

/* Reads the settings of a group, for the steps that follow. */
void model_read_settings(trainer *t, const char *group);

/* What step number `step` makes of `e`, given its unscaled, clipped gradient.
 * The new weight is in `master`. */
element model_step(element e, double g, uint64_t step);

#endif
