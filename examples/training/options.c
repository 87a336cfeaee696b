#include "options.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int EXIT_USAGE = 2;

static const char usage[] =
    "Usage: %s [ALGORITHM] [NAME=VALUE]... [OPTION]...\n"
    "Trains a 784-256-10 network on Fashion-MNIST.\n"
    "\n"
    "  ALGORITHM         one of those below (adamw)\n"
    "  NAME=VALUE        a gradstep setting, such as lr=2e-3 or state_bits=8\n"
    "  --epochs N        passes over the training images (5)\n"
    "  --batch N         images in a step (128)\n"
    "  --seed N          for the first weights, shuffling and rounding (1)\n"
    "  --weights TYPE    f32, bf16 or f16 (f32)\n"
    "  --gradients TYPE  f32, bf16 or f16 (as the weights)\n"
    "  --validate        hold out the last sixth of the training images, and\n"
    "                    score on those instead of the test images\n"
    "  --data FOLDER     the data set's four files\n"
    "                    (" FASHION_MNIST ")\n"
    "  --out FOLDER      keep a checkpoint there, and draw the curves\n"
    "  --resume          carry on from that checkpoint, if there is one\n"
    "\n"
    "Algorithms:\n ";

[[noreturn]] static void help(const char *program) {
  printf(usage, program);
  for (size_t i = 0; gradstep_algorithm_at(i); i++)
    printf(" %s%s", gradstep_algorithm_at(i)->name, i % 8 == 7 ? "\n " : "");
  printf("\n");
  exit(EXIT_SUCCESS);
}

const char *type_name(gradstep_type type) {
  return type == GRADSTEP_BF16 ? "bf16" : type == GRADSTEP_F16 ? "f16" : "f32";
}

static gradstep_type parse_type(const char *flag, const char *text) {
  const gradstep_type types[] = {GRADSTEP_F32, GRADSTEP_BF16, GRADSTEP_F16};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (strcmp(text, type_name(types[i])) == 0)
      return types[i];
  errx(EXIT_USAGE, "%s takes f32, bf16 or f16, not \"%s\"", flag, text);
}

static uint32_t parse_whole(const char *flag, const char *text, unsigned min,
                            unsigned max) {
  char *end = nullptr;
  unsigned long long value = strtoull(text, &end, 10);
  if (!isdigit((unsigned char)*text) || *end || value < min || value > max)
    errx(EXIT_USAGE, "%s takes a whole number from %u to %u, not \"%s\"", flag,
         min, max, text);
  return (uint32_t)value;
}

/* Only the number is checked here: gradstep_set knows the names and ranges. */
static void parse_setting(options *o, char *name) {
  char *text = strchr(name, '='), *end = nullptr;
  *text++ = '\0';
  double value = strtod(text, &end);
  if (end == text || *end)
    errx(EXIT_USAGE, "%s takes a number, not \"%s\"", name, text);
  if (strcmp(name, "lr_scale") == 0)
    errx(EXIT_USAGE, "the schedule sets lr_scale: give lr instead");
  if (o->setting_count == MAX_SETTINGS)
    errx(EXIT_USAGE, "more than %d settings", MAX_SETTINGS);
  o->settings[o->setting_count].name = name;
  o->settings[o->setting_count++].value = value;
}

static void parse_algorithm(options *o, const char *name) {
  const gradstep_algorithm *found = gradstep_find(name);
  if (!found)
    errx(EXIT_USAGE, "no algorithm is called \"%s\": --help lists them", name);
  if (o->algorithm)
    errx(EXIT_USAGE, "two algorithms: %s and %s", o->algorithm->name, name);
  o->algorithm = found;
}

static void parse_flag(options *o, int flag, const char *program) {
  switch (flag) {
  case 'e':
    o->epochs = parse_whole("--epochs", optarg, 1, 1000);
    break;
  case 'b':
    o->batch = parse_whole("--batch", optarg, 1, 60000);
    break;
  case 's':
    o->seed = parse_whole("--seed", optarg, 0, UINT32_MAX);
    break;
  case 'w':
    o->weights = parse_type("--weights", optarg);
    break;
  case 'g':
    o->gradients = parse_type("--gradients", optarg);
    break;
  case 'v':
    o->validate = true;
    break;
  case 'd':
    o->data = optarg;
    break;
  case 'o':
    o->out = optarg;
    break;
  case 'r':
    o->resume = true;
    break;
  case 'h':
    help(program);
  default: /* getopt_long has said what is wrong */
    errx(EXIT_USAGE, "--help lists the options");
  }
}

options options_parse(int argc, char **argv) {
  static const struct option flags[] = {
      {"epochs", required_argument, nullptr, 'e'},
      {"batch", required_argument, nullptr, 'b'},
      {"seed", required_argument, nullptr, 's'},
      {"weights", required_argument, nullptr, 'w'},
      {"gradients", required_argument, nullptr, 'g'},
      {"validate", no_argument, nullptr, 'v'},
      {"data", required_argument, nullptr, 'd'},
      {"out", required_argument, nullptr, 'o'},
      {"resume", no_argument, nullptr, 'r'},
      {"help", no_argument, nullptr, 'h'},
      {}};
  options o = {.weights = GRADSTEP_F32,
               .epochs = 5,
               .batch = 128,
               .seed = 1,
               .data = FASHION_MNIST};

  for (int flag; (flag = getopt_long(argc, argv, "h", flags, nullptr)) != -1;)
    parse_flag(&o, flag, argv[0]);
  for (int i = optind; i < argc; i++)
    if (strchr(argv[i], '='))
      parse_setting(&o, argv[i]);
    else
      parse_algorithm(&o, argv[i]);

  if (!o.algorithm)
    o.algorithm = gradstep_adamw();
  if (!o.gradients)
    o.gradients = o.weights;
  if (o.resume && !o.out)
    errx(EXIT_USAGE, "--resume needs --out, the folder with the checkpoint");
  return o;
}
