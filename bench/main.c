/* The command line: chooses cases and contestants, and prints the results. */
#include "race.h"

#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench [OPTION]... [WORD]...\n"
    "Runs the cases whose names have every WORD, as in: bench adam f32 16Ki\n"
    "The section is 'grid' unless a WORD names another.\n"
    "Each time is also given as a multiple of the case's first, round by "
    "round.\n\n"
    "  -l, --list        list the names of all cases\n"
    "  -t, --threads N   threads for every contestant (1)\n"
    "  -r, --rounds N    samples of each (11, and down to 3 for slow steps)\n"
    "  -o, --only NAMES  only these contestants, as in: -o 'gradstep floor'\n"
    "  -p, --peer FILE   add the contestants of a module from bench/peers\n"
    "  -c, --csv FILE    append the results to FILE\n";

#ifdef __clang__
#define COMPILER "clang"
#else
#define COMPILER "gcc"
#endif

constexpr int MAX_LISTS = 16;
constexpr int MAX_ENTRIES = 32;
constexpr int NAME_SIZE = 256;

static struct {
  bool list;
  size_t threads, rounds;
  const char *only;
  FILE *csv;
  char words[NAME_SIZE];
  const struct contestant *lists[MAX_LISTS];
} options = {.threads = 1,
             .lists = {our_contestants, wrapper_contestants, loop_contestants,
                       limit_contestants, chore_contestants}};

static size_t cases_chosen;

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("bench: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

void must(gradstep_status status, const gradstep_optimizer *opt) {
  if (status != GRADSTEP_OK)
    fail("%s", gradstep_error(opt));
}

void *allocate(size_t bytes) {
  void *memory = nullptr;
  if (posix_memalign(&memory, 64, bytes))
    fail("no memory for %zu bytes", bytes);
  return memory;
}

/* Moves `*text` to its next word, and returns the length: 0 at the end. */
static size_t next_word(const char **text) {
  *text += strspn(*text, " ");
  return strcspn(*text, " ");
}

static bool has_words(const char *text, const char *words) {
  for (size_t wanted; (wanted = next_word(&words)); words += wanted) {
    const char *at = text;
    size_t length;
    while ((length = next_word(&at)) &&
           (length != wanted || strncmp(at, words, length) != 0))
      at += length;
    if (!length)
      return false;
  }
  return true;
}

static double per_weight(const struct entry *entry, double seconds) {
  return 1e9 * seconds / (double)entry->work->updated;
}

/* On a busy machine, the best sample says more than the median. */
static void report(const char *section, const char *name,
                   const struct entry *entry, const struct entry *first) {
  const struct contestant *contestant = entry->contestant;
  const struct workload *work = entry->work;
  double median = per_weight(entry, entry->median);
  double best = per_weight(entry, entry->best);
  printf("  %-9s %-8s %8.3f ns/weight +-%3.0f%% %6.2fx   best %8.3f %6.2fx\n",
         contestant->name, contestant->way, median,
         50 * (entry->high - entry->low) / entry->median, entry->relative, best,
         best / per_weight(first, first->best));
  if (options.csv)
    fprintf(options.csv,
            "%s,%s,%zu,%s %s,%s,%s,%zu,%zu,%g,%g,%g,%g,%zu,%.2g,%.0f\n",
            section, name, options.threads, COMPILER, gradstep_isa(),
            contestant->name, contestant->way, work->updated,
            workload_traffic(work), 1e9 * entry->median, 1e9 * entry->low,
            1e9 * entry->high, entry->relative, entry->samples, entry->error,
            entry->resident);
}

static void run_case(const struct bench_case *c, const char *name) {
  static struct entry entries[MAX_ENTRIES];
  size_t count = 0;
  struct workload *work = workload_create(c->job, options.threads);
  struct workload *twin =
      c->twin.shape ? workload_create(c->twin, options.threads) : nullptr;
  for (size_t i = 0; i < MAX_LISTS && options.lists[i]; i++)
    for (const struct contestant *it = options.lists[i]; it->name; it++)
      if (count < MAX_ENTRIES && has_words(c->field, it->name) &&
          (!options.only || has_words(options.only, it->name)))
        entries[count++] = (struct entry){
            .contestant = it, .work = strcmp(it->name, "twin") ? work : twin};
  if (!count)
    fail("this case's contestants are: %s", c->field);
  race(entries, count, options.rounds);
  const struct entry *first = nullptr;
  for (const struct entry *entry = entries; entry < entries + count; entry++)
    if (entry->samples) {
      first = first ? first : entry;
      report(c->section, name, entry, first);
    }
  workload_destroy(work);
  workload_destroy(twin);
}

static void consider(const struct bench_case *c) {
  static const char *const types[] = {
      [GRADSTEP_F32] = "f32", [GRADSTEP_F64] = "f64", [GRADSTEP_BF16] = "bf16"};
  char name[NAME_SIZE];
  snprintf(name, sizeof name, "%s %s %s %s%s%s", c->section,
           rules[c->job.rule].name, types[c->job.type], c->job.shape->name,
           *c->detail ? " " : "", c->detail);
  bool in_section = options.list || strcmp(c->section, "grid") == 0 ||
                    has_words(options.words, c->section);
  if (!in_section || !has_words(name, options.words))
    return;
  cases_chosen++;
  puts(name);
  fflush(nullptr);
  if (!options.list)
    run_case(c, strchr(name, ' ') + 1);
}

static size_t number(const char *option, const char *text, size_t most) {
  char *end = nullptr;
  size_t value = strtoul(text, &end, 10);
  if (*end || value < 1 || value > most)
    fail("%s takes a number from 1 to %zu, not '%s'", option, most, text);
  return value;
}

static void load_peer(const char *path) {
  /* Global, since Python's extensions look for the interpreter's symbols. */
  void *module = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
  const struct contestant *list =
      module ? dlsym(module, "peer_contestants") : nullptr;
  if (!list)
    fail("%s", dlerror());
  for (size_t i = 0; i < MAX_LISTS; i++)
    if (!options.lists[i]) {
      options.lists[i] = list;
      return;
    }
  fail("too many peers");
}

static void open_csv(const char *path) {
  options.csv = fopen(path, "a");
  if (!options.csv)
    fail("%s: %s", path, strerror(errno));
  if (ftell(options.csv) == 0)
    fputs("section,case,threads,build,contestant,way,weights,bytes_per_weight,"
          "median_ns,low_ns,high_ns,relative,samples,error,resident_bytes\n",
          options.csv);
}

static void parse(int argc, char **argv) {
  static const struct option known[] = {
      {"list", no_argument, nullptr, 'l'},
      {"threads", required_argument, nullptr, 't'},
      {"rounds", required_argument, nullptr, 'r'},
      {"only", required_argument, nullptr, 'o'},
      {"peer", required_argument, nullptr, 'p'},
      {"csv", required_argument, nullptr, 'c'},
      {"help", no_argument, nullptr, 'h'},
      {}};
  for (int c;
       (c = getopt_long(argc, argv, "lt:r:o:p:c:h", known, nullptr)) >= 0;)
    switch (c) {
    case 'l':
      options.list = true;
      break;
    case 't':
      options.threads = number("--threads", optarg, GRADSTEP_MAX_THREADS);
      break;
    case 'r':
      options.rounds = number("--rounds", optarg, MAX_ROUNDS);
      break;
    case 'o':
      options.only = optarg;
      break;
    case 'p':
      load_peer(optarg);
      break;
    case 'c':
      open_csv(optarg);
      break;
    default:
      fputs(usage, c == 'h' ? stdout : stderr);
      exit(c == 'h' ? EXIT_SUCCESS : 2);
    }
  for (size_t used = 0; optind < argc; optind++) {
    used += (size_t)snprintf(options.words + used, NAME_SIZE - used, " %s",
                             argv[optind]);
    if (used >= NAME_SIZE)
      fail("no case has so long a name");
  }
}

int main(int argc, char **argv) {
  parse(argc, argv);
  each_case(consider);
  if (!cases_chosen)
    fail("no case matches%s: see --list, and name the section", options.words);
  if (options.csv && (ferror(options.csv) || fclose(options.csv)))
    fail("cannot write the CSV file");
  return EXIT_SUCCESS;
}
