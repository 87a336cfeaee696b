/* What users call besides the step: adding tensors, saving and loading, with a
 * plain write and read of as many bytes. Files go in the current folder. */
#include "bench.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum task { ADD, SAVE, LOAD, WRITE, READ };

struct chore {
  enum task task;
  struct workload *work;
  gradstep_optimizer *opt;
  char path[32];
  char *bytes;
  size_t size;
};

static gradstep_optimizer *build(struct workload *work) {
  return optimizer_for(work, gradstep_find(rules[work->job.rule].name));
}

/* Like a save, the write is on disk when it returns. */
static void transfer(const struct chore *chore, enum task task) {
  FILE *file = fopen(chore->path, task == WRITE ? "wb" : "rb");
  bool moved =
      file && (task == WRITE ? fwrite(chore->bytes, chore->size, 1, file) &&
                                   !fflush(file) && !fsync(fileno(file))
                             : fread(chore->bytes, chore->size, 1, file) != 0);
  if (!moved || fclose(file))
    fail("%s: %s", chore->path, strerror(errno));
}

static void *start(struct workload *work, int task) {
  struct chore *chore = allocate(sizeof *chore);
  *chore = (struct chore){.task = (enum task)task, .work = work};
  if (task == ADD)
    return chore;
  snprintf(chore->path, sizeof chore->path, "checkpoint-XXXXXX");
  int descriptor = mkstemp(chore->path);
  if (descriptor < 0 || close(descriptor))
    fail("cannot make a file in the current folder: %s", strerror(errno));
  chore->opt = build(work);
  must(gradstep_step(chore->opt), chore->opt);
  must(gradstep_save(chore->opt, chore->path), chore->opt);
  struct stat status;
  if (stat(chore->path, &status))
    fail("%s: %s", chore->path, strerror(errno));
  chore->size = (size_t)status.st_size;
  chore->bytes = allocate(chore->size);
  transfer(chore, READ);
  return chore;
}

static void run(void *self, size_t steps) {
  const struct chore *chore = self;
  while (steps--)
    if (chore->task == ADD)
      gradstep_destroy(build(chore->work));
    else if (chore->task == SAVE)
      must(gradstep_save(chore->opt, chore->path), chore->opt);
    else if (chore->task == LOAD)
      must(gradstep_load(chore->opt, chore->path), chore->opt);
    else
      transfer(chore, chore->task);
}

static void stop(void *self) {
  struct chore *chore = self;
  if (chore->task != ADD)
    unlink(chore->path);
  gradstep_destroy(chore->opt);
  free(chore->bytes);
  free(chore);
}

const struct contestant chore_contestants[] = {
    {"add", "", start, run, nullptr, stop, ADD, false},
    {"save", "", start, run, nullptr, stop, SAVE, false},
    {"write", "", start, run, nullptr, stop, WRITE, false},
    {"load", "", start, run, nullptr, stop, LOAD, false},
    {"read", "", start, run, nullptr, stop, READ, false},
    {}};
