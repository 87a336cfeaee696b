/* What the races compute and print. races-expected.csv has reference points, of
 * which all but adam-uncorrected's were checked against PyTorch. */
#include "programs.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Relative, so that it means something for losses of 1e-14 and of 5e7 too. */
static void expect_reference(const char *line, double actual, double expected) {
  expect(fabs(actual - expected) <= 1e-9 * fabs(expected),
         "%.17g is not %.17g in %s", actual, expected, line);
}

START_TEST(races_match_the_reference) {
  outcome canyon = run("canyon"), saddle = run("saddle");
  expect_success(canyon);
  expect_success(saddle);

  char *text = read_file(SOURCE_FOLDER "/races-expected.csv", nullptr);
  size_t compared = 0;
  for (char *line = strtok(strchr(text, '\n'), "\n"); line;
       line = strtok(nullptr, "\n"), compared++) {
    char race[32], algorithm[32], path[64];
    int length = 0;
    ck_assert(sscanf(line, "%31[^,],%31[^,],%n", race, algorithm, &length) ==
              2);
    snprintf(path, sizeof path, "out/%s.csv", race);
    row *rows = read_rows(path, algorithm, strcmp(race, "canyon") ? 50 : 100);
    const char *at = line + length;
    row actual = rows[(size_t)next_number(&at)];
    expect_reference(line, actual.x, next_number(&at));
    expect_reference(line, actual.y, next_number(&at));
    expect_reference(line, actual.loss, next_number(&at));
    free(rows);
  }
  ck_assert_uint_eq(compared, 4 * (7 + 8 + 8));
  free(text);
}
END_TEST

START_TEST(canyon_standings) {
  /* lr, place, final loss, first step under 0.1, arrays, memory */
  static const char *const lines[][2] = {
      {"sgd", "0.02 7 0.0791 95 0 0 GB"},
      {"momentum", "0.02 5 0.048 87 1 4 GB"},
      {"nesterov", "0.02 6 0.0505 87 1 4 GB"},
      {"adagrad", "0.5 3 5e-06 39 1 4 GB"},
      {"rmsprop", "0.05 2 4.49e-11 71 1 4 GB"},
      {"adadelta", "1 1 1.72e-14 60 2 8 GB"},
      {"adam", "0.1 4 0.00393 37 2 8 GB"}};
  outcome result = run("canyon");
  for (size_t i = 0; i < COUNT_OF(lines); i++)
    ck_assert_str_eq(table_line(&result, "Canyon", lines[i][0]), lines[i][1]);
}
END_TEST

START_TEST(playground_sgd_bounces_then_diverges) {
  outcome result = run("canyon");
  row *bounces = read_rows("out/playground-0.1.csv", "sgd", 100);
  for (size_t step = 0; step <= 100; step++)
    expect_near(bounces[step].x, step % 2 ? -3 : 3, 1e-9);
  free(bounces);

  /* Each step multiplies x by 1 - 0.5 * 20, so the loss reaches 6e192. */
  expect_near(final_row("out/playground-0.5.csv", "sgd", 100).loss /
                  (90 * pow(9, 200)),
              1, 1e-9);
  expect_near(final_row("out/playground-0.5.csv", "adam", 100).loss, 0.0019,
              0.00005);
  expect_words(table_line(&result, "Playground", "sgd"), " 90 diverged");
  ck_assert_ptr_null(
      strstr(strstr(result.printed, "diverged") + 1, "diverged"));
}
END_TEST

START_TEST(a_runaway_stays_finite) {
  outcome canyon = run("canyon", "--steps", "400", "--curvature", "1000,1");
  expect_success(canyon);
  expect_words(table_line(&canyon, "Canyon", "sgd"), "diverged never");
  double x = final_row("out/canyon.csv", "sgd", 400).x;
  ck_assert(isfinite(x) && fabs(x) > 1e300);

  outcome saddle = run("saddle", "--steps", "6000");
  expect_success(saddle);
  expect_words(table_line(&saddle, "Saddle", "nesterov"), "overflow");
}
END_TEST

/* The margins are about three standard errors of 300 runs. */
START_TEST(adam_is_steadier_in_noise) {
  static const struct {
    const char *algorithm;
    double median_loss, margin, jitter;
  } facts[] = {{"sgd", 0.089, 0.008, 0.040}, {"adam", 0.012, 0.003, 0.0055}};
  outcome result = run("canyon");
  const char *at = table_line(&result, "Noise", facts[_i].algorithm);
  next_number(&at); /* lr */
  double loss = final_row("out/noise.csv", facts[_i].algorithm, 100).loss;
  expect_near(next_number(&at), loss, 0.005 * loss);
  next_number(&at); /* this run's jitter */
  expect_near(next_number(&at), facts[_i].median_loss, facts[_i].margin);
  expect_near(next_number(&at), facts[_i].jitter, 0.03 * facts[_i].jitter);
}
END_TEST

/* SGD's path gives each gradient away, and so its noise. */
START_TEST(noise_is_standard_normal) {
  constexpr int STEPS = 2000;
  outcome result = run("canyon", "--steps", "2000");
  expect_success(result);
  row *p = read_rows("out/noise.csv", "sgd", STEPS);
  double mean = 0, variance = 0, covariance = 0, within_one = 0;
  for (size_t i = 0; i < STEPS; i++) {
    double x = (p[i].x - p[i + 1].x) / 0.02 - 20 * p[i].x;
    double y = (p[i].y - p[i + 1].y) / 0.02 - p[i].y;
    mean += (x + y) / (2 * STEPS);
    variance += (x * x + y * y) / (2 * STEPS);
    covariance += x * y / STEPS;
    within_one += ((fabs(x) < 1) + (fabs(y) < 1)) / (2.0 * STEPS);
  }
  expect_near(mean, 0, 0.05);
  expect_near(variance, 1, 0.07);
  expect_near(covariance, 0, 0.07);
  expect_near(within_one, 0.683, 0.025);
  free(p);
}
END_TEST

START_TEST(the_seed_decides_the_noise) {
  static const char *const seeds[] = {"7", "7", "8", "65543"};
  double x[COUNT_OF(seeds)];
  for (size_t i = 0; i < COUNT_OF(seeds); i++) {
    outcome result = run("canyon", "--steps", "5", "--seed", seeds[i]);
    expect_success(result);
    x[i] = final_row("out/noise.csv", "sgd", 5).x;
  }
  ck_assert(x[0] == x[1] && x[0] != x[2] && x[0] != x[3]);
}
END_TEST

START_TEST(saddle_standings) {
  outcome result = run("saddle");
  expect_words(table_line(&result, "Saddle", "adam-uncorrected"),
               " 17 (-1.66, -1.97) ");
  expect_words(table_line(&result, "Saddle", "adam"), "not yet");
  expect_words(table_line(&result, "Saddle", "adadelta"), "(-804, 748)");
}
END_TEST

START_TEST(flags_reach_every_race) {
  outcome canyon = run("canyon", "--start", "-1,2.5", "--steps", "7",
                       "--curvature", "4,6", "--out", "a/b");
  outcome saddle = run("saddle", "--start=-1,2.5", "--steps=7", "--out=a/b/");
  expect_success(canyon);
  expect_success(saddle);
  static const struct {
    const char *path;
    double loss;
  } races[] = {
      {"a/b/canyon.csv", 20.75},          {"a/b/noise.csv", 20.75},
      {"a/b/playground-0.01.csv", 20.75}, {"a/b/playground-0.05.csv", 20.75},
      {"a/b/playground-0.1.csv", 20.75},  {"a/b/playground-0.5.csv", 20.75},
      {"a/b/turning.csv", -134.5},        {"a/b/climbing.csv", -134.5}};
  for (size_t i = 0; i < COUNT_OF(races); i++) {
    row *rows = read_rows(races[i].path, "adam", 7);
    ck_assert(rows->x == -1 && rows->y == 2.5 && rows->loss == races[i].loss);
    free(rows);
  }
}
END_TEST

void add_tests(TCase *tests) {
  use_scratch_folder(tests);
  tcase_add_test(tests, races_match_the_reference);
  tcase_add_test(tests, canyon_standings);
  tcase_add_test(tests, playground_sgd_bounces_then_diverges);
  tcase_add_test(tests, a_runaway_stays_finite);
  tcase_add_loop_test(tests, adam_is_steadier_in_noise, 0, 2);
  tcase_add_test(tests, noise_is_standard_normal);
  tcase_add_test(tests, the_seed_decides_the_noise);
  tcase_add_test(tests, saddle_standings);
  tcase_add_test(tests, flags_reach_every_race);
}
