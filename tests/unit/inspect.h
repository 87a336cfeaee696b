/* Looks into a trainer through the public API, to compare it with another or
 * with its former self. */
#ifndef INSPECT_H
#define INSPECT_H

#include "trainer.h"

/* All that belongs to one weight. What is not in use is 0. */
typedef struct {
  double weight, master, average, arrays[GRADSTEP_MAX_ARRAYS];
} element;

/* One for each of the tensor's weights, for free(). */
element *elements_of(trainer *t, const gradstep_tensor *x);
double state_at(trainer *t, const gradstep_tensor *x, const char *array,
                size_t i);
/* Writes `count` doubles, narrowed to the type that the tensor asks for. */
gradstep_status write_state(trainer *t, const gradstep_tensor *x,
                            const char *array, const double *values);
uint64_t steps_of(trainer *t, const char *tensor);

/* A growing run of bytes, with a gradstep_writer and a gradstep_reader. */
typedef struct {
  unsigned char *data;
  size_t size, position;
} buffer;

size_t write_buffer(void *context, const void *bytes, size_t size);
size_t read_buffer(void *context, void *bytes, size_t size);

buffer file_contents(const char *path);
buffer checkpoint_of(trainer *t);
gradstep_status load_bytes(trainer *t, buffer checkpoint);
/* Gives `to` the weights and the checkpoint of `from`. */
void resume(trainer *to, trainer *from);

/* The elements and step counts of every tensor. */
buffer contents_of(trainer *t);
/* The same, and the checkpoint: so settings and groups too. */
buffer snapshot_of(trainer *t);

/* Frees both buffers. */
#define expect_same(actual, expected)                                          \
  check_same(__FILE__, __LINE__, #actual, actual, expected)
void check_same(const char *file, int line, const char *what, buffer actual,
                buffer expected);

/* Each tensor of `actual` has the bits of its namesake in `expected`, or of
 * its share of them if it is a shard. */
#define expect_alike(actual, expected)                                         \
  check_alike(__FILE__, __LINE__, actual, expected)
void check_alike(const char *file, int line, trainer *actual,
                 trainer *expected);

/* `call` fails with `status`, says `words` and changes nothing in `t`. */
#define expect_failure(t, call, status, words)                                 \
  do {                                                                         \
    buffer before_call = snapshot_of(t);                                       \
    expect_status((t)->opt, call, status, words);                              \
    expect_same(snapshot_of(t), before_call);                                  \
  } while (0)
#define expect_refused(t, call, words)                                         \
  expect_failure(t, call, GRADSTEP_INVALID, words)

#endif
