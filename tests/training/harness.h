/* Runs the trainers as a user would, each test in an empty folder of its own.
 */
#ifndef HARNESS_H
#define HARNESS_H

#include "testing.h"

#include <string.h>

constexpr int EXIT_USAGE = 2;
constexpr int KILLED_BY = 128;

typedef struct {
  int status; /* the exit status, or KILLED_BY plus a signal */
  char out[8192], err[8192];
} outcome;

/* Gives each test its folder, with a small made-up data set in "data". */
void use_scratch_folders(TCase *tests);

/* `arguments` is split at spaces; `program` is one word. */
outcome launch(const char *program, const char *arguments);

/* The plain trainer, which must succeed. */
outcome train(const char *arguments);

/* The plain trainer, which must exit with `status` and say `words`. */
void expect_refusal(const char *arguments, int status, const char *words);

/* Trains into the folder "run", and sends SIGKILL after the first epoch. */
void train_until_killed(const char *arguments);

/* Killed and then resumed, a run ends with the unbroken run's files. */
void expect_exact_resume(const char *arguments);

/* A column of the table's line for an epoch. */
enum { TRAINING_LOSS, TRAINING_ACCURACY, TEST_LOSS, TEST_ACCURACY };
double table_value(const outcome *result, int epoch, int column);

typedef struct {
  unsigned char *bytes; /* for free(), with a 0 after the last */
  size_t size;
} contents;

contents read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t size);
void expect_same_files(const char *path, const char *other);

/* Writes a gzipped IDX file: the numbers of its header, and then its bytes. */
void write_idx(const char *path, const uint32_t *header, size_t numbers,
               const void *bytes, size_t size);

constexpr int SAMPLE_IMAGES = 300;
constexpr int SAMPLE_PIXELS = 28 * 28;

#define expect_words(text, words)                                              \
  expect(strstr(text, words), "no \"%s\" in:\n%s", words, text)

#endif
