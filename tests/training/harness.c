#include "harness.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

constexpr int MAX_WORDS = 100;
constexpr int MAX_LINE = 1024;

/* ---- Files -------------------------------------------------------------- */

contents read_file(const char *path) {
  struct stat about;
  FILE *file = fopen(path, "rb");
  expect(file && fstat(fileno(file), &about) == 0, "cannot open %s", path);
  contents all = {allocate(about.st_size + 1, 1), about.st_size};
  expect(fread(all.bytes, 1, all.size, file) == all.size && !fclose(file),
         "cannot read %s", path);
  return all;
}

void write_file(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  expect(file && fwrite(bytes, 1, size, file) == size && !fclose(file),
         "cannot write %s", path);
}

void expect_same_files(const char *path, const char *other) {
  contents a = read_file(path), b = read_file(other);
  expect(a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0,
         "%s and %s differ", path, other);
  free(a.bytes);
  free(b.bytes);
}

void write_idx(const char *path, const uint32_t *header, size_t numbers,
               const void *bytes, size_t size) {
  gzFile file = gzopen(path, "wb1");
  expect(file, "cannot open %s", path);
  for (size_t i = 0; i < numbers; i++)
    gzfwrite(&(uint32_t){htonl(header[i])}, sizeof *header, 1, file);
  gzfwrite(bytes, 1, size, file);
  expect(gzclose(file) == Z_OK, "cannot write %s", path);
}

/* Noise, and a bright line whose height is the class: quickly learnt. */
static void write_sample(const char *images, const char *labels,
                         uint64_t seed) {
  static uint8_t pixels[SAMPLE_IMAGES][SAMPLE_PIXELS], classes[SAMPLE_IMAGES];
  rng r = {seed};
  for (size_t n = 0; n < SAMPLE_IMAGES; n++) {
    classes[n] = random_below(&r, 10);
    for (size_t i = 0; i < SAMPLE_PIXELS; i++)
      pixels[n][i] = random_below(&r, 32) + (i / 28 == classes[n] ? 200 : 0);
  }
  write_idx(images, (uint32_t[]){0x803, SAMPLE_IMAGES, 28, 28}, 4, pixels,
            sizeof pixels);
  write_idx(labels, (uint32_t[]){0x801, SAMPLE_IMAGES}, 2, classes,
            sizeof classes);
}

static char scratch[32];

static void enter_scratch(void) {
  (void)snprintf(scratch, sizeof scratch, "scratch-XXXXXX");
  expect(mkdtemp(scratch) && !chdir(scratch) && !mkdir("data", 0777),
         "cannot make a scratch folder");
  write_sample("data/train-images-idx3-ubyte.gz",
               "data/train-labels-idx1-ubyte.gz", 1);
  write_sample("data/t10k-images-idx3-ubyte.gz",
               "data/t10k-labels-idx1-ubyte.gz", 2);
}

static int remove_entry(const char *path, const struct stat *, int,
                        struct FTW *) {
  return remove(path);
}

static void leave_scratch(void) {
  expect(!chdir("..") && !nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS),
         "cannot remove %s", scratch);
}

void use_scratch_folders(TCase *tests) {
  tcase_add_checked_fixture(tests, enter_scratch, leave_scratch);
}

/* ---- Processes ---------------------------------------------------------- */

static int create(const char *path) {
  int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  expect(file >= 0, "cannot write %s", path);
  return file;
}

/* Standard output goes to `out`, which is closed here. */
static pid_t start(const char *program, const char *arguments, int out) {
  char line[MAX_LINE], *words[MAX_WORDS] = {(char *)program};
  (void)snprintf(line, sizeof line, "%s", arguments);
  for (size_t n = 1; (words[n] = strtok(n == 1 ? line : nullptr, " ")); n++)
    expect(n + 1 < MAX_WORDS, "too many arguments");

  int err = create("stderr");
  pid_t child = fork();
  expect(child >= 0, "cannot fork");
  if (child == 0) {
    if (dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0)
      execv(program, words);
    _exit(127);
  }
  close(out);
  close(err);
  return child;
}

static int finish(pid_t child) {
  int status = 0;
  expect(waitpid(child, &status, 0) == child, "cannot wait for the trainer");
  return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED_BY + WTERMSIG(status);
}

static void read_text(char *text, size_t size, const char *path) {
  contents all = read_file(path);
  (void)snprintf(text, size, "%s", (char *)all.bytes);
  free(all.bytes);
}

outcome launch(const char *program, const char *arguments) {
  outcome result = {finish(start(program, arguments, create("stdout"))), "",
                    ""};
  read_text(result.out, sizeof result.out, "stdout");
  read_text(result.err, sizeof result.err, "stderr");
  return result;
}

outcome train(const char *arguments) {
  outcome result = launch(TRAINER, arguments);
  expect(result.status == 0, "train %s ended with %d: %s", arguments,
         result.status, result.err);
  return result;
}

void expect_refusal(const char *arguments, int status, const char *words) {
  outcome result = launch(TRAINER, arguments);
  expect(result.status == status, "train %s ended with %d, not %d: %s",
         arguments, result.status, status, result.err);
  expect_words(result.err, words);
}

static const char *with(const char *arguments, const char *more) {
  static char line[MAX_LINE];
  (void)snprintf(line, sizeof line, "%s %s", arguments, more);
  return line;
}

/* The trainer first prints after its first checkpoint. A full pipe holds it
 * there, so the signal can't come too late, however busy the machine. */
void train_until_killed(const char *arguments) {
  int ends[2];
  expect(!pipe(ends) && !fcntl(ends[1], F_SETFL, O_NONBLOCK), "no pipe");
  while (write(ends[1], "", 1) == 1)
    continue;
  expect(!fcntl(ends[1], F_SETFL, 0), "cannot make the pipe block");

  pid_t child = start(TRAINER, with(arguments, "--out run"), ends[1]);
  struct pollfd hang_up = {.fd = ends[0]};
  while (access("run/checkpoint", F_OK) != 0)
    expect(poll(&hang_up, 1, 5) == 0, "train %s saved nothing", arguments);
  kill(child, SIGKILL);
  ck_assert_int_eq(finish(child), KILLED_BY + SIGKILL);
  close(ends[0]);
}

void expect_exact_resume(const char *arguments) {
  train(with(arguments, "--out unbroken"));
  train_until_killed(arguments);
  outcome resumed = train(with(arguments, "--out run --resume"));
  expect_words(resumed.out, "resumed after epoch 1 ");
  expect_same_files("run/checkpoint", "unbroken/checkpoint");
  expect_same_files("run/curves.csv", "unbroken/curves.csv");
}

double table_value(const outcome *result, int epoch, int column) {
  char label[16];
  (void)snprintf(label, sizeof label, "\n%5d ", epoch);
  char *place = strstr(result->out, label);
  expect(place, "no epoch %d in:\n%s%s", epoch, result->out, result->err);
  place += strlen(label);
  double value = 0;
  for (int i = 0; i <= column; i++)
    value = strtod(place + (*place == '%'), &place);
  return value;
}
