#include "race.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

constexpr int PROBES = 4096;
constexpr int LEAST_ROUNDS = 3;
constexpr int USUAL_ROUNDS = 11;
constexpr int WARM_UP_STEPS = 32;

static const double sample_seconds = 2e-3; /* at least, for one sample */
static const double entry_seconds = 0.3;   /* for all of an entry's samples */
static const double slow_seconds = 20e-3;  /* such a step needs no warm-up */

static double read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double resident_bytes(void) {
  char line[256];
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || !fgets(line, sizeof line, file) || fclose(file))
    fail("cannot read /proc/self/statm");
  return strtod(strchr(line, ' '), nullptr) * (double)sysconf(_SC_PAGESIZE);
}

/* Thread pools spin for a while after their work, on cores that the next
 * contestant needs. */
static void wait_for_idle_threads(void) {
  for (int tries = 0; tries < 1000; tries++) {
    double before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    nanosleep(&(struct timespec){.tv_nsec = 1500000}, nullptr);
    if (read_clock(CLOCK_PROCESS_CPUTIME_ID) - before < 0.2e-3)
      return;
  }
}

static double time_call(const struct entry *entry, size_t steps) {
  double start = read_clock(CLOCK_MONOTONIC);
  entry->contestant->run(entry->self, steps);
  return read_clock(CLOCK_MONOTONIC) - start - entry->overhead;
}

static double time_steps(const struct entry *entry, size_t steps) {
  if (!workload_needs_backward(entry->work))
    return time_call(entry, steps);
  double seconds = 0;
  for (size_t i = 0; i < steps; i++) {
    workload_backward(entry->work);
    seconds += time_call(entry, 1);
  }
  return seconds;
}

/* ---- Do they compute the same? ------------------------------------------ */

struct probes {
  double values[2][PROBES]; /* of the weights and of their average */
};

/* Reads evenly from the first element to the last. */
static void probe(const struct workload *work, struct probes *probes) {
  struct extent last = work->tensors[work->tensor_count - 1];
  for (size_t i = 0; i < PROBES; i++) {
    size_t index = i * (last.first + last.count - 1) / (PROBES - 1);
    probes->values[0][i] = workload_value(work, WEIGHTS, index);
    probes->values[1][i] =
        workload_value(work, has(work, AVERAGE) ? EXTRA : WEIGHTS, index);
  }
}

static double distance(const struct probes *a, const struct probes *b) {
  double sum = 0;
  for (size_t k = 0; k < 2; k++)
    for (size_t i = 0; i < PROBES; i++)
      sum += pow(a->values[k][i] - b->values[k][i], 2);
  return sqrt(sum);
}

/* Starts an entry and takes two steps, of which the second is a first guess at
 * its speed. */
static void start(struct entry *entry) {
  const struct contestant *contestant = entry->contestant;
  if (contestant->trains)
    workload_rewind(entry->work);
  double before = resident_bytes();
  entry->self = contestant->start(entry->work, contestant->variant);
  if (!entry->self)
    return;
  time_steps(entry, 1);
  entry->estimate = time_steps(entry, 1);
  entry->resident = resident_bytes() - before;
  if (contestant->publish)
    contestant->publish(entry->self);
}

static void start_and_compare(struct entry *entries, size_t count) {
  static struct probes initial, expected, found;
  struct workload *work = entries[0].work;
  /* Two roundings to bf16 are a few hundredths of two steps' change. */
  double tolerance = work->job.type == GRADSTEP_BF16 ? 0.1 : 1e-3;
  const struct contestant *first = nullptr;
  probe(work, &initial);
  for (struct entry *entry = entries; entry < entries + count; entry++) {
    const struct contestant *contestant = entry->contestant;
    start(entry);
    if (!entry->self || !contestant->trains || entry->work != work)
      continue;
    probe(work, &found);
    if (!first) {
      first = contestant;
      expected = found;
    }
    entry->error = distance(&found, &expected) / distance(&initial, &expected);
    if (!(entry->error <= tolerance))
      fail("%s %s differs from %s by %g of the change in the weights",
           contestant->name, contestant->way, first->name, entry->error);
  }
}

/* ---- How fast are they? ------------------------------------------------- */

/* A call of no steps costs the clock and any dispatch, which are not counted.
 * Then find how many steps make a sample. */
static void calibrate(struct entry *entry) {
  double overhead = INFINITY;
  for (int i = 0; i < 5; i++)
    overhead = fmin(overhead, time_call(entry, 0));
  entry->overhead = overhead;
  entry->steps = 1;
  if (entry->estimate > slow_seconds)
    return;
  while (time_steps(entry, entry->steps) < sample_seconds)
    entry->steps *= 2;
}

/* Slow steps are costly to repeat, so a hopeless way is not sampled. */
static bool outclassed(const struct entry *entry, const struct entry *entries,
                       size_t count) {
  for (const struct entry *other = entries; other < entries + count; other++)
    if (other->self && entry->estimate > slow_seconds &&
        entry->estimate > 2 * other->estimate &&
        strcmp(entry->contestant->name, other->contestant->name) == 0)
      return true;
  return false;
}

static void sample(struct entry *entry) {
  if (entry->work->threads > 1)
    wait_for_idle_threads();
  /* The last cache takes many passes to give up the previous one's arrays. */
  if (entry->estimate <= slow_seconds)
    time_steps(entry, entry->steps / 4 +
                          (size_t)fmin(WARM_UP_STEPS,
                                       2 * slow_seconds / entry->estimate));
  double seconds = time_steps(entry, entry->steps);
  entry->spent += seconds;
  entry->times[entry->samples++] = seconds / (double)entry->steps;
}

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a;
  double y = *(const double *)b;
  return (x > y) - (x < y);
}

static double quantile(double *values, size_t count, double fraction) {
  qsort(values, count, sizeof *values, ascending);
  double place = fraction * (double)(count - 1);
  double below = values[(size_t)place];
  double above = values[(size_t)ceil(place)];
  return below + (above - below) * (place - floor(place));
}

/* A shared machine's speed drifts, but little within a round. */
static void compare(struct entry *entry, const struct entry *first) {
  double ratios[MAX_ROUNDS];
  size_t count =
      entry->samples < first->samples ? entry->samples : first->samples;
  for (size_t i = 0; i < count; i++)
    ratios[i] = entry->times[i] / first->times[i];
  entry->relative = quantile(ratios, count, 0.5) *
                    (double)first->work->updated / (double)entry->work->updated;
}

static void finish(struct entry *entry) {
  if (entry->self)
    entry->contestant->stop(entry->self);
  if (!entry->samples)
    return;
  entry->best = quantile(entry->times, entry->samples, 0);
  entry->low = quantile(entry->times, entry->samples, 0.25);
  entry->median = quantile(entry->times, entry->samples, 0.5);
  entry->high = quantile(entry->times, entry->samples, 0.75);
}

void race(struct entry *entries, size_t count, size_t rounds) {
  struct entry *end = entries + count;
  size_t least = rounds ? rounds : LEAST_ROUNDS;
  size_t most = rounds ? rounds : USUAL_ROUNDS;
  start_and_compare(entries, count);
  if (has(entries[0].work, MOSTLY_ZERO))
    workload_thin(entries[0].work);
  for (struct entry *entry = entries; entry < end; entry++)
    if (entry->self && !outclassed(entry, entries, count))
      calibrate(entry);
  for (size_t round = 0; round < most; round++)
    for (struct entry *entry = entries; entry < end; entry++)
      if (entry->steps && (round < least || entry->spent < entry_seconds))
        sample(entry);
  for (struct entry *entry = entries, *first = nullptr; entry < end; entry++)
    if (entry->samples) {
      first = first ? first : entry;
      compare(entry, first);
    }
  for (struct entry *entry = entries; entry < end; entry++)
    finish(entry);
}
