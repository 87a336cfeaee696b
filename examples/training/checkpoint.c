#include "checkpoint.h"

#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* After MAGIC, the run's part is a row of sections, each followed by its CRC-32
 * and in the machine's byte order: the recipe's size, the recipe, the number of
 * epochs done, their records, and each tensor's weights. */
#define NAME "checkpoint"
static const char MAGIC[] = "gradstep Fashion-MNIST run 1\n";
constexpr int MAX_RECIPE = 1 << 16;

static size_t bytes_in(const gradstep_tensor *tensor) {
  return tensor->count * gradstep_type_size(tensor->type);
}

static int open_folder(const run *r) {
  int folder = open(r->options.out, O_RDONLY | O_DIRECTORY);
  if (folder < 0)
    err(EXIT_FAILURE, "cannot open the folder %s", r->options.out);
  return folder;
}

/* ---- Saving ------------------------------------------------------------- */

size_t write_to_file(void *file, const void *bytes, size_t size) {
  return fwrite(bytes, 1, size, file);
}

/* An error stays in the stream, for checkpoint_commit to find. */
static void write_section(FILE *file, const void *bytes, size_t size) {
  uint32_t checksum = crc32_z(0, bytes, size);
  write_to_file(file, bytes, size);
  write_to_file(file, &checksum, sizeof checksum);
}

output checkpoint_begin(const run *r) {
  output out = output_open(r->options.out, NAME);
  uint64_t recipe_size = strlen(r->recipe), epochs = r->epoch;
  write_to_file(out.file, MAGIC, strlen(MAGIC));
  write_section(out.file, &recipe_size, sizeof recipe_size);
  write_section(out.file, r->recipe, recipe_size);
  write_section(out.file, &epochs, sizeof epochs);
  write_section(out.file, r->record, epochs * sizeof *r->record);
  for (size_t t = 0; t < TENSORS; t++)
    write_section(out.file, r->net.tensors[t].weights,
                  bytes_in(&r->net.tensors[t]));
  return out;
}

void checkpoint_commit(const run *r, output *out, const char *failure) {
  /* The bytes reach the disk before the new name does, and then the name. */
  if (ferror(out->file) || fflush(out->file) || fsync(fileno(out->file)))
    failure = strerror(errno);
  if (failure) {
    output_discard(out);
    errx(EXIT_FAILURE, "cannot write %s/" NAME ": %s", r->options.out, failure);
  }
  output_close(out);
  int folder = open_folder(r);
  if (fsync(folder) != 0)
    err(EXIT_FAILURE, "cannot write the folder %s", r->options.out);
  close(folder);
}

/* ---- Resuming ----------------------------------------------------------- */

size_t read_from_file(void *file, void *bytes, size_t size) {
  return feof(file) || ferror(file) ? 0 : fread(bytes, 1, size, file);
}

[[noreturn]] static void refuse(const run *r, const char *cause) {
  errx(EXIT_FAILURE, "cannot resume from %s/" NAME ": %s", r->options.out,
       cause);
}

static void read_bytes(const run *r, FILE *file, void *bytes, size_t size) {
  if (read_from_file(file, bytes, size) != size)
    refuse(r, ferror(file) ? strerror(errno) : "it is truncated");
}

static void read_section(const run *r, FILE *file, void *bytes, size_t size) {
  uint32_t checksum = 0;
  read_bytes(r, file, bytes, size);
  read_bytes(r, file, &checksum, sizeof checksum);
  if (checksum != crc32_z(0, bytes, size))
    refuse(r, "it is corrupt: a checksum is wrong");
}

static size_t read_count(const run *r, FILE *file, size_t max) {
  uint64_t count = 0;
  read_section(r, file, &count, sizeof count);
  if (count > max)
    refuse(r, "it is corrupt: a count is too large");
  return count;
}

/* Names the first line in which the saved recipe differs from the run's. */
static void compare_recipes(const run *r, const char *saved) {
  const char *ours = r->recipe;
  size_t line = 0, i = 0;
  for (; saved[i] == ours[i]; i++) {
    if (!ours[i])
      return;
    if (ours[i] == '\n')
      line = i + 1;
  }
  char cause[256];
  (void)snprintf(cause, sizeof cause, "it was made with %.*s, not %.*s",
                 (int)strcspn(saved + line, "\n"), saved + line,
                 (int)strcspn(ours + line, "\n"), ours + line);
  refuse(r, cause);
}

static void read_run(run *r, FILE *file) {
  char magic[sizeof MAGIC] = "", recipe[MAX_RECIPE + 1] = "";
  size_t size = read_from_file(file, magic, strlen(MAGIC));
  if (memcmp(magic, MAGIC, size) != 0)
    refuse(r, "it is not a checkpoint of this trainer");
  read_section(r, file, recipe, read_count(r, file, MAX_RECIPE));
  compare_recipes(r, recipe);
  r->epoch = read_count(r, file, r->options.epochs);
  read_section(r, file, r->record, r->epoch * sizeof *r->record);
  for (size_t t = 0; t < TENSORS; t++)
    read_section(r, file, r->net.tensors[t].weights,
                 bytes_in(&r->net.tensors[t]));
}

FILE *checkpoint_open(run *r) {
  if (!r->options.out)
    return nullptr;
  output_make_folder(r->options.out);
  int folder = open_folder(r), descriptor = openat(folder, NAME, O_RDONLY);
  bool absent = descriptor < 0 && errno == ENOENT;
  FILE *file = descriptor < 0 ? nullptr : fdopen(descriptor, "rb");
  if (!file && !absent)
    refuse(r, strerror(errno));
  close(folder);

  if (file && !r->options.resume)
    errx(EXIT_FAILURE, "%s/" NAME " exists: add --resume, or remove it",
         r->options.out);
  if (file)
    read_run(r, file);
  return file;
}

void checkpoint_close(const run *r, FILE *file, const char *failure) {
  if (failure)
    refuse(r, failure);
  if (getc(file) != EOF)
    refuse(r, "it is corrupt: it goes on after its end");
  (void)fclose(file);
}
