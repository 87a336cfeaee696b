/* The command line. A bad argument prints its cause and ends the program. */
#ifndef TRAINING_OPTIONS_H
#define TRAINING_OPTIONS_H

#include <gradstep.h>

constexpr int MAX_SETTINGS = 64;

typedef struct options {
  const gradstep_algorithm *algorithm;
  struct {
    const char *name;
    double value;
  } settings[MAX_SETTINGS];
  size_t setting_count;

  gradstep_type weights, gradients;
  size_t epochs, batch;
  uint32_t seed;
  bool validate, resume;
  const char *data; /* folders */
  const char *out;  /* NULL: write nothing */
} options;

/* The result points into `argv`, whose name=value words are cut in two. */
options options_parse(int argc, char **argv);

/* "f32", "bf16" or "f16". */
const char *type_name(gradstep_type type);

#endif
