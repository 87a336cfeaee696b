#include "programs.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[4096];

static void enter_scratch_folder(void) {
  snprintf(scratch, sizeof scratch, "%s/scratch-XXXXXX", BUILD_FOLDER);
  expect(mkdtemp(scratch) && chdir(scratch) == 0, "cannot enter %s", scratch);
  const char *gnuplot = getenv("GNUPLOT_PATH");
  expect(setenv("PATH", gnuplot ? gnuplot : scratch, 1) == 0, "no PATH");
}

static int remove_entry(const char *path, const struct stat *, int,
                        struct FTW *) {
  return remove(path);
}

static void remove_scratch_folder(void) {
  expect(chdir("/") == 0 &&
             nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0,
         "cannot remove %s", scratch);
}

void use_scratch_folder(TCase *tests) {
  tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
}

static void read_back(FILE *file, char *text, size_t size) {
  memset(text, 0, size);
  ck_assert(fseek(file, 0, SEEK_SET) == 0);
  ck_assert(fread(text, 1, size - 1, file) || !ferror(file));
  fclose(file);
}

outcome run_program(const char *const *arguments) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", EXAMPLES_FOLDER, arguments[0]);
  FILE *printed = tmpfile(), *complaint = tmpfile();
  expect(printed && complaint, "cannot make temporary files");
  pid_t child = fork();
  if (child == 0) {
    dup2(fileno(printed), STDOUT_FILENO);
    dup2(fileno(complaint), STDERR_FILENO);
    execv(path, (char *const *)arguments);
    abort();
  }
  int status = 0;
  expect(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status),
         "%s didn't start, or was killed", path);
  outcome result = {.status = WEXITSTATUS(status)};
  read_back(printed, result.printed, sizeof result.printed);
  read_back(complaint, result.complaint, sizeof result.complaint);
  return result;
}

char *read_file(const char *path, size_t *size) {
  struct stat status;
  FILE *file = fopen(path, "rb");
  expect(file && stat(path, &status) == 0, "cannot read %s", path);
  char *text = allocate((size_t)status.st_size + 1, 1);
  read_back(file, text, (size_t)status.st_size + 1);
  if (size)
    *size = (size_t)status.st_size;
  return text;
}

double next_number(const char **text) {
  char *end = nullptr;
  double number = strtod(*text, &end);
  expect(end != *text, "no number at \"%.40s\"", *text);
  *text = *end ? end + 1 : end;
  return number;
}

row *read_rows(const char *path, const char *algorithm, size_t steps) {
  static const char header[] = "algorithm,step,x,y,loss\n";
  char *text = read_file(path, nullptr);
  expect(strncmp(text, header, strlen(header)) == 0, "%s: bad header", path);

  char start[64];
  size_t length = (size_t)snprintf(start, sizeof start, "\n%s,", algorithm);
  const char *at = strstr(text, start);
  row *rows = allocate(steps + 1, sizeof *rows);
  for (size_t step = 0; step <= steps; step++, at--) {
    expect(at && strncmp(at, start, length) == 0, "%s lacks step %zu of %s",
           path, step, algorithm);
    at += length;
    expect_near(next_number(&at), (double)step, 0);
    rows[step].x = next_number(&at);
    rows[step].y = next_number(&at);
    rows[step].loss = next_number(&at);
  }
  expect(!strstr(at, start), "%s has too many steps of %s", path, algorithm);
  free(text);
  return rows;
}

row final_row(const char *path, const char *algorithm, size_t steps) {
  row *rows = read_rows(path, algorithm, steps);
  row last = rows[steps];
  free(rows);
  return last;
}

const char *table_line(const outcome *result, const char *heading,
                       const char *algorithm) {
  static char line[256];
  snprintf(line, sizeof line, "\n%s ", algorithm);
  const char *table = strstr(result->printed, heading);
  const char *at = table ? strstr(table, line) : nullptr;
  expect(at, "no %s under %s in:\n%s", algorithm, heading, result->printed);

  size_t length = 0;
  for (at += strlen(line); *at && *at != '\n' && length + 1 < sizeof line; at++)
    if (*at != ' ' || (length && line[length - 1] != ' '))
      line[length++] = *at;
  line[length] = '\0';
  return line;
}
