/* Bad flags, folders and disks, and a gnuplot that is missing or broken. */
#include "programs.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
  const char *name, *csv, *picture;
} programs[] = {{"canyon", "out/canyon.csv", "out/canyon.png"},
                {"saddle", "out/turning.csv", "out/turning.png"}};

#define expect_failure(result, words)                                          \
  (expect((result).status != 0, "it succeeded"),                               \
   expect_words((result).complaint, words))

static bool exists(const char *path) { return access(path, F_OK) == 0; }

static void write_file(const char *path, const char *text, mode_t mode) {
  FILE *file = fopen(path, "w");
  ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
  ck_assert_int_eq(chmod(path, mode), 0);
}

static void expect_file(const char *path, const char *expected) {
  char *text = read_file(path, nullptr);
  ck_assert_str_eq(text, expected);
  free(text);
}

static const char *const bad_flags[][2] = {
    {"--steps", "0"},        {"--steps", "-1"},
    {"--steps", "100001"},   {"--steps", "18446744073709551617"},
    {"--steps", "2.5"},      {"--steps", "nan"},
    {"--steps", "5x"},       {"--steps", ""},
    {"--steps", nullptr},    {"--start", "1"},
    {"--start", "1,"},       {"--start", ",1"},
    {"--start", "1,2,3"},    {"--start", "1,2x"},
    {"--start", "nan,1"},    {"--start", "1,inf"},
    {"--start", "1e999,1"},  {"--curvature", "0,1"},
    {"--curvature", "1,-1"}, {"--curvature", "nan,1"},
    {"--seed", "-1"},        {"--seed", "4294967296"},
    {"--fast", nullptr},     {"stray", nullptr}};

START_TEST(a_bad_flag_is_named_and_nothing_is_made) {
  for (size_t i = 0; i < COUNT_OF(bad_flags); i++) {
    const char *flag = bad_flags[i][0];
    outcome result = run(programs[_i].name, flag, bad_flags[i][1]);
    expect_failure(result, flag + strspn(flag, "-"));
    ck_assert(!*result.printed && !exists("out"));
  }
}
END_TEST

START_TEST(saddle_refuses_the_canyon_flags) {
  outcome seed = run("saddle", "--seed", "1");
  outcome curvature = run("saddle", "--curvature", "1,1");
  expect_failure(seed, "seed");
  expect_failure(curvature, "curvature");
}
END_TEST

START_TEST(help_runs_no_race) {
  outcome result = run(programs[_i].name, "--help");
  expect_success(result);
  expect_words(result.printed, "--start X,Y");
  ck_assert(!exists("out"));
}
END_TEST

/* A file in the folder's place stops root too, which permissions don't. */
START_TEST(an_unusable_folder_is_named) {
  write_file("taken", "mine", 0644);
  static const char *const folders[][2] = {
      {"taken", "taken"}, {"taken/below", "taken/below"}, {"", "empty"}};
  for (size_t i = 0; i < COUNT_OF(folders); i++) {
    outcome result = run(programs[_i].name, "--out", folders[i][0]);
    expect_failure(result, folders[i][1]);
  }
  expect_file("taken", "mine");
}
END_TEST

/* Runs a program as if the disk were full once a file has `bytes`. */
static outcome run_with_room(rlim_t bytes, const char *program,
                             const char *steps) {
  struct rlimit before;
  ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &before), 0);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, before.rlim_max});
  outcome result = run(program, "--steps", steps);
  setrlimit(RLIMIT_FSIZE, &before);
  return result;
}

static void expect_old_file_alone(const char *path) {
  char draft[64];
  snprintf(draft, sizeof draft, "%s.part", path);
  expect_file(path, "old");
  ck_assert(!exists(draft));
}

static void write_old_file(const char *path) {
  ck_assert_int_eq(mkdir("out", 0777), 0);
  write_file(path, "old", 0644);
}

START_TEST(a_full_disk_leaves_the_old_csv) {
  write_old_file(programs[_i].csv);
  outcome result = run_with_room(4096, programs[_i].name, "50");
  expect_failure(result, programs[_i].csv);
  expect_old_file_alone(programs[_i].csv);
}
END_TEST

/* The scratch folder is the PATH, so a script there stands in for gnuplot. */
START_TEST(a_full_disk_leaves_the_old_picture) {
  write_old_file(programs[_i].picture);
  write_file("gnuplot", "#!/bin/sh\nprintf '%2000000s' picture\n", 0755);
  outcome result = run_with_room(1000000, programs[_i].name, "1");
  expect_failure(result, programs[_i].picture);
  expect_old_file_alone(programs[_i].picture);
}
END_TEST

START_TEST(a_failing_gnuplot_leaves_the_old_picture) {
  write_old_file(programs[_i].picture);
  write_file("gnuplot", "#!/bin/sh\necho half a picture; exit 1\n", 0755);
  outcome result = run(programs[_i].name, "--steps", "1");
  expect_failure(result, "gnuplot failed");
  expect_old_file_alone(programs[_i].picture);
  ck_assert(exists(programs[_i].csv));
}
END_TEST

START_TEST(without_gnuplot_the_rest_still_comes) {
  outcome result = run(programs[_i].name);
  expect_success(result);
  expect_words(result.printed, "adadelta");
  expect_words(result.complaint, "install gnuplot");
  ck_assert_str_eq(strchr(result.complaint, '\n'), "\n"); /* said once */
  ck_assert(exists(programs[_i].csv) && !exists(programs[_i].picture));
}
END_TEST

void add_tests(TCase *tests) {
  use_scratch_folder(tests);
  tcase_add_test(tests, saddle_refuses_the_canyon_flags);
  const TTest *for_each_program[] = {a_bad_flag_is_named_and_nothing_is_made,
                                     help_runs_no_race,
                                     an_unusable_folder_is_named,
                                     a_full_disk_leaves_the_old_csv,
                                     a_full_disk_leaves_the_old_picture,
                                     a_failing_gnuplot_leaves_the_old_picture,
                                     without_gnuplot_the_rest_still_comes};
  for (size_t i = 0; i < COUNT_OF(for_each_program); i++)
    tcase_add_loop_test(tests, for_each_program[i], 0, COUNT_OF(programs));
}
