/* Trains a 784-256-10 network on Fashion-MNIST with any of gradstep's
 * algorithms, settings and formats:
 *
 *   train adamw lr=2e-3 --out run
 *   train momentum lr=0.1 state_bits=8 --weights bf16
 */
#include "checkpoint.h"
#include "report.h"
#include "run.h"
#include "support.h"

#include <gradstep.h>

static void train_epoch(run *r, gradstep_optimizer *opt) {
  images *set = &r->data.train;
  images_shuffle(set, r->options.seed, r->epoch);

  for (size_t batch = 0; batch < r->batches; batch++) {
    size_t first = batch * r->options.batch;
    size_t count = smaller(r->options.batch, set->count - first);

    /* The gradient of the mean loss, times the scale that the step undoes. */
    double scale = setting(opt, "loss_scale") / count;
    score result = network_learn(&r->net, set, first, count, scale);

    run_schedule(r, opt, batch);
    gradstep_status status = gradstep_step(opt);
    if (!run_record(r, batch, result, status))
      must(opt, status);
    report_progress(r, batch);
  }
}

/* Under weight_ema it is the average of the weights that is tested. */
static void test(run *r, gradstep_optimizer *opt) {
  bool averaged = setting(opt, "weight_ema") > 0;
  if (averaged)
    must(opt, gradstep_swap_average(opt));
  r->record[r->epoch].test = network_test(&r->net, &r->data.test);
  if (averaged)
    must(opt, gradstep_swap_average(opt));
}

static void save(const run *r, gradstep_optimizer *opt) {
  output out = checkpoint_begin(r);
  gradstep_status status = gradstep_save_to(opt, write_to_file, out.file);
  checkpoint_commit(r, &out, status ? gradstep_error(opt) : nullptr);
}

static void resume(run *r, gradstep_optimizer *opt) {
  FILE *file = checkpoint_open(r);
  if (!file)
    return;
  gradstep_status status = gradstep_load_from(opt, read_from_file, file);
  checkpoint_close(r, file, status ? gradstep_error(opt) : nullptr);
}

int main(int argc, char **argv) {
  options o = options_parse(argc, argv);
  gradstep_optimizer *opt = nullptr;
  must(nullptr, gradstep_create(&opt, o.algorithm));

  run r = run_create(o, opt);
  for (size_t t = 0; t < TENSORS; t++)
    must(opt, gradstep_add(opt, &r.net.tensors[t]));
  resume(&r, opt);

  report_start(&r);
  while (r.epoch < o.epochs) {
    train_epoch(&r, opt);
    test(&r, opt);
    r.epoch++;
    if (o.out)
      save(&r, opt);
    report_epoch(&r);
  }
  report_curves(&r);

  gradstep_destroy(opt);
  run_free(&r);
  return EXIT_SUCCESS;
}
