#include "report.h"

#include "output.h"
#include "plot.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static double mean_loss(score s) { return s.loss / s.images; }
static double percent_right(score s) { return 100 * s.correct / s.images; }

static const char *test_name(const run *r) {
  return r->options.validate ? "held-out" : "test";
}

/* ---- The table ---------------------------------------------------------- */

static void print_line(const run *r, size_t epoch) {
  const epoch_record *record = &r->record[epoch];
  score train = epoch_training_score(record);
  printf("%5zu %14.4f %8.2f%% %14.4f %8.2f%%", epoch + 1, mean_loss(train),
         percent_right(train), mean_loss(record->test),
         percent_right(record->test));
  if (record->skipped)
    printf("  steps skipped: %" PRIu64, record->skipped);
  if (record->partial)
    printf("  steps with non-finite updates: %" PRIu64, record->partial);
  printf("\n");
}

void report_start(const run *r) {
  const options *o = &r->options;
  printf("%s, %s weights, %s gradients, %zu images in batches of %zu\n",
         o->algorithm->name, type_name(o->weights), type_name(o->gradients),
         r->data.train.count, o->batch);
  printf("epoch  training loss  accuracy %9s loss  accuracy\n", test_name(r));
  for (size_t epoch = 0; epoch < r->epoch; epoch++)
    print_line(r, epoch);
  if (r->epoch)
    printf("resumed after epoch %zu of %zu\n", r->epoch, o->epochs);
}

void report_epoch(const run *r) {
  print_line(r, r->epoch - 1);
  if (fflush(stdout) != 0)
    err(EXIT_FAILURE, "cannot write the table");
}

void report_progress(const run *r, size_t batch) {
  static const char bar[] = "========================================";
  size_t width = sizeof bar - 1, done = (batch + 1) * width / r->batches;
  if (done == batch * width / r->batches || !isatty(STDERR_FILENO))
    return;
  if (done == width)
    fputs("\r\033[K", stderr); /* clears the line, for the table */
  else
    fprintf(stderr, "\r%5zu  [%-*.*s]  loss %.4f", r->epoch + 1, (int)width,
            (int)done, bar,
            mean_loss(epoch_training_score(&r->record[r->epoch])));
}

/* ---- The curves --------------------------------------------------------- */

static void write_point(FILE *csv, const char *set, double epoch, score s) {
  if (s.images > 0)
    fprintf(csv, "%s,%.4f,%.6f,%.2f\n", set, epoch, mean_loss(s),
            percent_right(s));
}

static void write_training_points(FILE *csv, const run *r) {
  double seen = 0;
  for (size_t epoch = 0; epoch < r->epoch; epoch++)
    for (size_t i = 0; i < SLICES; i++) {
      score slice = r->record[epoch].train[i];
      seen += slice.images;
      write_point(csv, "training", seen / r->data.train.count, slice);
    }
}

static void write_test_points(FILE *csv, const run *r) {
  for (size_t epoch = 0; epoch < r->epoch; epoch++)
    write_point(csv, test_name(r), epoch + 1, r->record[epoch].test);
}

static const char PANELS[] =
    "set datafile separator comma\n"
    "set multiplot layout 1,2\n"
    "set grid ytics linetype 1 linewidth 1 linecolor rgb FAINT\n"
    "set xlabel 'epoch'; set xrange [0:EPOCHS]\n"
    "set xtics EPOCHS > 10 ? 5 * ceil(EPOCHS / 50.) : 1\n"
    "array TITLES[2] = ['Loss', 'Accuracy (%)']\n"
    "do for [panel = 1:2] {\n"
    "  set title TITLES[panel].' with '.ALGORITHM\n"
    "  if (panel == 1) { set key top right } else { set key bottom right }\n"
    "  plot $training using 2:2 + panel with lines title 'training batches',"
    "    $test using 2:2 + panel with linespoints linetype 7"
    "    title TEST.' images'\n"
    "}\n"
    "unset multiplot\n";

void report_curves(const run *r) {
  if (!r->options.out)
    return;
  output csv = output_open(r->options.out, "curves.csv");
  fputs("set,epoch,loss,accuracy\n", csv.file);
  write_training_points(csv.file, r);
  write_test_points(csv.file, r);
  output_close(&csv);

  FILE *script = plot_begin(1000, 380);
  fputs("$training << END\n", script);
  write_training_points(script, r);
  fputs("END\n$test << END\n", script);
  write_test_points(script, r);
  fprintf(script, "END\nALGORITHM = '%s'; TEST = '%s'; EPOCHS = %zu\n%s",
          r->options.algorithm->name, test_name(r), r->epoch, PANELS);
  if (plot_end(script, r->options.out, "curves.png"))
    printf("drew %s/curves.png\n", r->options.out);
}
