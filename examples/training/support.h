/* Small things that the trainer's parts share. */
#ifndef TRAINING_SUPPORT_H
#define TRAINING_SUPPORT_H

#include <err.h>
#include <gradstep.h>
#include <stdlib.h>

/* Ends the program with gradstep's sentence, unless the call succeeded. */
static inline void must(const gradstep_optimizer *opt, gradstep_status status) {
  if (status != GRADSTEP_OK)
    errx(EXIT_FAILURE, "%s", gradstep_error(opt));
}

static inline double setting(gradstep_optimizer *opt, const char *name) {
  double value = 0;
  must(opt, gradstep_get(opt, name, &value));
  return value;
}

static inline void *zeros(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory)
    err(EXIT_FAILURE, "cannot allocate %zu times %zu bytes", count, size);
  return memory;
}

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

/* State for erand48, whose numbers are the same on every POSIX system. The
 * first weights use stream 0 and each epoch its own, so none is ever saved. */
typedef struct {
  unsigned short state[3];
} random_stream;

static inline random_stream stream_of(uint32_t seed, size_t stream) {
  return (random_stream){{(uint16_t)stream, (uint16_t)seed, seed >> 16}};
}

#endif
