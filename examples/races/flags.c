#include "flags.h"

#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int EXIT_USAGE = 2;

constexpr int MAX_STEPS = 100000;
constexpr double LARGEST = 1e6; /* of a coordinate or a curvature */

/* Reads a number in [min, max] that `stop` follows, and moves past both. */
static bool read_number(const char **text, char stop, double min, double max,
                        double *number) {
  char *end = nullptr;
  *number = strtod(*text, &end);
  bool good = end != *text && *end == stop && *number >= min && *number <= max;
  *text = end + 1;
  return good;
}

static double read_whole(const char *flag, double min, double max) {
  const char *text = optarg;
  double number = 0;
  if (!read_number(&text, '\0', min, max, &number) || number != floor(number))
    errx(EXIT_USAGE, "%s takes a whole number from %.0f to %.0f, not '%s'",
         flag, min, max, optarg);
  return number;
}

static point read_pair(const char *flag, double min, double max) {
  const char *text = optarg;
  point pair = {};
  if (!read_number(&text, ',', min, max, &pair.x) ||
      !read_number(&text, '\0', min, max, &pair.y))
    errx(EXIT_USAGE,
         "%s takes two numbers from %g to %g with a comma between, not '%s'",
         flag, min, max, optarg);
  return pair;
}

flags read_flags(int argc, char **argv, flags defaults, const char *help) {
  constexpr int CANYON_ONLY = 2;
  static const struct option all[] = {
      {"curvature", required_argument, nullptr, 'c'},
      {"seed", required_argument, nullptr, 'r'},
      {"out", required_argument, nullptr, 'o'},
      {"start", required_argument, nullptr, 's'},
      {"steps", required_argument, nullptr, 'n'},
      {"help", no_argument, nullptr, 'h'},
      {}};
  const struct option *known = defaults.is_canyon ? all : all + CANYON_ONLY;

  flags f = defaults;
  for (int flag; (flag = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
    switch (flag) {
    case 'c':
      f.curvature = read_pair("--curvature", 1 / LARGEST, LARGEST);
      break;
    case 'r':
      f.seed = (uint32_t)read_whole("--seed", 0, UINT32_MAX);
      break;
    case 'o':
      f.out = optarg;
      break;
    case 's':
      f.start = read_pair("--start", -LARGEST, LARGEST);
      f.has_start = true;
      break;
    case 'n':
      f.steps = (size_t)read_whole("--steps", 1, MAX_STEPS);
      break;
    case 'h':
      fputs(help, stdout);
      flush_printed();
      exit(EXIT_SUCCESS);
    default:
      errx(EXIT_USAGE, "--help lists the flags");
    }
  }
  if (optind < argc)
    errx(EXIT_USAGE, "'%s' is not a flag: --help lists them", argv[optind]);
  return f;
}

void flush_printed(void) {
  if (fflush(stdout) != 0 || ferror(stdout))
    err(EXIT_FAILURE, "cannot write to standard output");
}
