/* The loops that one would write from the papers. */
#ifndef TEXTBOOK_H
#define TEXTBOOK_H

#include "bench.h"

struct textbook_step {
  enum rule rule;
  uint64_t step;
  double eps;
};

typedef void textbook_loop(struct textbook_step step, size_t count,
                           void *weights, const void *gradient,
                           void *first_state, void *second_state);

textbook_loop textbook_o2_float, textbook_o2_double, textbook_ofast_float,
    textbook_ofast_double;

#endif
