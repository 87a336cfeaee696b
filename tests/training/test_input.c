/* The trainer's arguments, data files and output, on a small made-up set. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IMAGES "data/train-images-idx3-ubyte.gz"
#define LABELS "data/train-labels-idx1-ubyte.gz"

static const struct {
  const char *arguments;
  int status;
  const char *words;
} bad_arguments[] = {
    {"adamz", EXIT_USAGE, "no algorithm is called \"adamz\""},
    {"adam sgd", EXIT_USAGE, "two algorithms"},
    {"--fast", EXIT_USAGE, "fast"},
    {"--epochs", EXIT_USAGE, "epochs"},
    {"--epochs 0", EXIT_USAGE, "--epochs takes a whole number"},
    {"--batch 12x", EXIT_USAGE, "not \"12x\""},
    {"--seed -1", EXIT_USAGE, "not \"-1\""},
    {"--seed 4294967296", EXIT_USAGE, "from 0 to 4294967295"},
    {"--weights f8", EXIT_USAGE, "f32, bf16 or f16"},
    {"--resume", EXIT_USAGE, "needs --out"},
    {"lr=", EXIT_USAGE, "lr takes a number"},
    {"lr=1e-3x", EXIT_USAGE, "not \"1e-3x\""},
    {"lr_scale=2", EXIT_USAGE, "schedule"},
    {"lr=-1", EXIT_FAILURE, "lr"},
    {"lr=nan", EXIT_FAILURE, "lr"},
    {"sgd beta1=0.5", EXIT_FAILURE, "beta1"},
    {"state_bits=4", EXIT_FAILURE, "state_bits"},
    {"--data nowhere", EXIT_FAILURE, "cannot open nowhere/"},
    {"--data data --out=", EXIT_FAILURE, "name is empty"},
    {"--data data --out " LABELS, EXIT_FAILURE, "folder " LABELS},
};

START_TEST(a_bad_argument_is_named) {
  expect_refusal(bad_arguments[_i].arguments, bad_arguments[_i].status,
                 bad_arguments[_i].words);
}
END_TEST

constexpr int N = SAMPLE_IMAGES;
constexpr int ALL = SAMPLE_IMAGES * SAMPLE_PIXELS;

static const struct {
  const char *path;
  uint32_t header[4];
  size_t numbers, size;
  uint8_t fill;
  const char *words;
} bad_files[] = {
    {IMAGES, {}, 0, 0, 0, IMAGES " is truncated"},
    {IMAGES, {0x803, N, 28}, 3, 0, 0, IMAGES " is truncated"},
    {IMAGES, {0x803, N, 28, 28}, 4, ALL - 1, 0, IMAGES " is truncated"},
    {IMAGES, {0x803, N, 28, 28}, 4, ALL + 1, 0, "goes on after its 300 images"},
    {IMAGES, {0x801, N}, 2, N, 0, "not an IDX file of images"},
    {IMAGES, {0x803, N, 28, 27}, 4, ALL, 0, "not 28 by 28"},
    {IMAGES, {0x803, 0, 28, 28}, 4, 0, 0, "claims 0 images"},
    {IMAGES, {0x803, UINT32_MAX, 28, 28}, 4, 0, 0, "claims 4294967295 images"},
    {LABELS, {0x801, N - 1}, 2, N - 1, 0, "300 images but 299 labels"},
    {LABELS, {0x801, N}, 2, N, 10, "the label 10"},
};

START_TEST(a_wrong_data_file_is_named) {
  static uint8_t bytes[ALL + 1];
  memset(bytes, bad_files[_i].fill, sizeof bytes);
  write_idx(bad_files[_i].path, bad_files[_i].header, bad_files[_i].numbers,
            bytes, bad_files[_i].size);
  expect_refusal("--data data", EXIT_FAILURE, bad_files[_i].words);
}
END_TEST

/* A gzip file ends with 4 bytes of checksum and 4 of length. */
START_TEST(a_damaged_gzip_file_is_named) {
  contents file = read_file(IMAGES);
  write_file(IMAGES, file.bytes, file.size / 2);
  expect_refusal("--data data", EXIT_FAILURE, IMAGES " is truncated");
  write_file(IMAGES, file.bytes, file.size - 1);
  expect_refusal("--data data", EXIT_FAILURE, IMAGES " is truncated");
  file.bytes[file.size - 8] ^= 1;
  write_file(IMAGES, file.bytes, file.size);
  expect_refusal("--data data", EXIT_FAILURE, "cannot read " IMAGES);
  free(file.bytes);
}
END_TEST

START_TEST(every_algorithm_in_the_help_lowers_the_loss) {
  outcome help = train("--help");
  for (size_t i = 0; gradstep_algorithm_at(i); i++) {
    char arguments[64];
    const char *name = gradstep_algorithm_at(i)->name;
    expect_words(help.out, name);
    (void)snprintf(arguments, sizeof arguments, "%s --data data", name);
    outcome result = train(arguments);
    expect(table_value(&result, 5, TEST_LOSS) <
               table_value(&result, 1, TEST_LOSS),
           "%s", result.out);
    ck_assert_str_eq(result.err, ""); /* no progress bar off a terminal */
  }
}
END_TEST

START_TEST(validation_never_reads_the_test_images) {
  ck_assert_int_eq(remove("data/t10k-images-idx3-ubyte.gz"), 0);
  outcome result = train("--data data --validate");
  expect_words(result.out, "250 images");
  ck_assert_double_gt(table_value(&result, 5, TEST_ACCURACY), 90);
}
END_TEST

/* SGD's steps are in proportion to the gradient, so a wrong scale would show.
 */
START_TEST(f16_gradients_are_scaled_and_unscaled) {
  outcome wide = train("sgd lr=0.2 --data data");
  outcome narrow = train("sgd lr=0.2 --data data --gradients f16");
  expect_near(table_value(&narrow, 5, TEST_LOSS),
              table_value(&wide, 5, TEST_LOSS), 1e-3);

  narrow = train("--data data --gradients f16 loss_scale=1e7");
  expect_words(narrow.out, "steps skipped");
  ck_assert_double_gt(table_value(&narrow, 5, TEST_ACCURACY), 90);
}
END_TEST

START_TEST(a_run_that_diverges_says_so_and_ends) {
  outcome result = train("sgd lr=1e30 --data data --out run");
  expect_words(result.out, "non-finite");
}
END_TEST

START_TEST(an_odd_folder_name_is_only_a_name) {
  outcome result = train("--data data --out `a'\"$b;%s");
  contents csv = read_file("`a'\"$b;%s/curves.csv");
  expect_words((char *)csv.bytes, "set,epoch,loss,accuracy\ntraining,");
  expect_words((char *)csv.bytes, "\ntest,5.0000,");
  free(csv.bytes);
  if (strstr(result.err, "install gnuplot"))
    return;
  contents picture = read_file("`a'\"$b;%s/curves.png");
  expect(picture.size > 4 && !memcmp(picture.bytes, "\x89PNG", 4), "no PNG");
  free(picture.bytes);
}
END_TEST

void add_tests(TCase *tests) {
  use_scratch_folders(tests);
  tcase_add_loop_test(tests, a_bad_argument_is_named, 0,
                      COUNT_OF(bad_arguments));
  tcase_add_loop_test(tests, a_wrong_data_file_is_named, 0,
                      COUNT_OF(bad_files));
  tcase_add_test(tests, a_damaged_gzip_file_is_named);
  tcase_add_test(tests, every_algorithm_in_the_help_lowers_the_loss);
  tcase_add_test(tests, validation_never_reads_the_test_images);
  tcase_add_test(tests, f16_gradients_are_scaled_and_unscaled);
  tcase_add_test(tests, a_run_that_diverges_says_so_and_ends);
  tcase_add_test(tests, an_odd_folder_name_is_only_a_name);
}
