/* The command line of the race programs. */
#ifndef RACES_FLAGS_H
#define RACES_FLAGS_H

#include "race.h"

typedef struct flags {
  const char *out;
  size_t steps;
  bool has_start;
  point start;
  bool is_canyon; /* only the canyon takes these: */
  point curvature;
  uint32_t seed;
} flags;

/* Returns the defaults as changed by the command line. After --help or a bad
 * flag it ends the program. */
flags read_flags(int argc, char **argv, flags defaults, const char *help);

/* Ends the program with a message if what it printed could not be written. */
void flush_printed(void);

#endif
