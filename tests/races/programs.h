/* Runs the example programs as a user would, and reads what they leave. */
#ifndef PROGRAMS_H
#define PROGRAMS_H

#include "testing.h"

/* Makes each test start in an empty folder, with gnuplot off its PATH unless
 * GNUPLOT_PATH gives the folder that has it. */
void use_scratch_folder(TCase *tests);

typedef struct outcome {
  int status;
  char printed[8192], complaint[8192]; /* standard output and error */
} outcome;

/* run("canyon", "--steps", "5") */
#define run(...) run_program((const char *[]){__VA_ARGS__, nullptr})
outcome run_program(const char *const *arguments);

#define expect_success(result)                                                 \
  expect((result).status == 0, "status %d: %s", (result).status,               \
         (result).complaint)
#define expect_words(text, words)                                              \
  expect(strstr(text, words), "\"%s\" lacks \"%s\"", text, words)

/* The whole of a file, with a NUL after it, for free(). `size` may be NULL. */
char *read_file(const char *path, size_t *size);

typedef struct row {
  double x, y, loss;
} row;

/* An algorithm's rows of a race's CSV file, for free(). They must be steps 0 to
 * `steps`, in order, under the right header. */
row *read_rows(const char *path, const char *algorithm, size_t steps);
row final_row(const char *path, const char *algorithm, size_t steps);

/* The algorithm's line in the table under `heading`, with single spaces. It is
 * valid until the next call. */
const char *table_line(const outcome *result, const char *heading,
                       const char *algorithm);

/* Reads a number and moves past the character that follows it. */
double next_number(const char **text);

#endif
