/* Checks and times the contestants of one case. */
#ifndef RACE_H
#define RACE_H

#include "bench.h"

constexpr int MAX_ROUNDS = 999;

struct entry {
  const struct contestant *contestant;
  struct workload *work;
  /* The results. Times are seconds for one step. */
  size_t samples; /* 0: it sat out, or another way was far faster */
  double best, low, median, high; /* `low` and `high` are the quartiles */
  double relative; /* for each weight, over the first entry's in each round */
  double error;    /* against the first entry, relative to what it changed */
  double resident; /* bytes of memory that it took to start and step */
  /* The race's own. */
  void *self;
  size_t steps;
  double estimate, overhead, spent;
  double times[MAX_ROUNDS];
};

/* Ends the program if two entries on one workload disagree. With `rounds` 0,
 * slow entries get fewer samples than quick ones. */
void race(struct entry *entries, size_t count, size_t rounds);

#endif
