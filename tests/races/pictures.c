/* The real gnuplot draws every picture without a complaint. */
#include "programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void expect_picture(const char *folder, const char *name) {
  char path[256];
  snprintf(path, sizeof path, "%s/%s.png", folder, name);
  size_t size = 0;
  char *png = read_file(path, &size);
  expect(size > 15000, "%s has %zu bytes, like a blank page", name, size);
  expect_same_bytes(png, "\x89PNG", 4);
  expect_same_bytes(png + size - 8, "IEND", 4);
  free(png);
}

static void expect_drawn(const outcome *result) {
  expect_success(*result);
  /* gnuplot gives a line number with each warning; its font libraries don't. */
  expect(!strstr(result->complaint, "line ") &&
             !strstr(result->complaint, "Warning:"),
         "%s", result->complaint);
}

static void expect_all_pictures(const char *folder) {
  static const char *const names[] = {"canyon", "playground", "noise",
                                      "turning", "climbing"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    expect_picture(folder, names[i]);
}

START_TEST(a_folder_name_stays_text) {
  const char *folder = "-a b'c\"d`:>ran`$(:>ran);\\%s@GROUND\n!:>ran\né";
  outcome canyon = run("canyon", "--out", folder);
  outcome saddle = run("saddle", "--out", folder);
  expect_drawn(&canyon);
  expect_drawn(&saddle);
  expect_all_pictures(folder);
  ck_assert(access("ran", F_OK) != 0);
}
END_TEST

/* The start, the steps and the curvature. */
static const char *const extremes[][3] = {{"0,0", "1", "1,1"},
                                          {"1e6,-1e6", "1100", "1e6,1e-6"},
                                          {"-0.2048,0.0241", "3", "1e-6,1e6"}};

START_TEST(extreme_races_are_drawn) {
  const char *const *e = extremes[_i];
  outcome canyon =
      run("canyon", "--start", e[0], "--steps", e[1], "--curvature", e[2]);
  outcome saddle = run("saddle", "--start", e[0], "--steps", e[1]);
  expect_drawn(&canyon);
  expect_drawn(&saddle);
  expect_all_pictures("out");
}
END_TEST

void add_tests(TCase *tests) {
  use_scratch_folder(tests);
  tcase_add_test(tests, a_folder_name_stays_text);
  tcase_add_loop_test(tests, extreme_races_are_drawn, 0, COUNT_OF(extremes));
}
