#include "run.h"

#include "support.h"

#include <inttypes.h>
#include <stdio.h>

static void configure(gradstep_optimizer *opt, const options *o) {
  must(opt, gradstep_set(opt, "seed", o->seed));
  if (o->gradients == GRADSTEP_F16) { /* small gradients would round to zero */
    must(opt, gradstep_set(opt, "loss_scale", 65536));
    must(opt, gradstep_set(opt, "dynamic_loss_scale", 1));
  }
  for (size_t i = 0; i < o->setting_count; i++)
    must(opt, gradstep_set(opt, o->settings[i].name, o->settings[i].value));

  must(opt, gradstep_add_group(opt, "biases"));
  must(opt, gradstep_group_set(opt, "biases", "weight_decay", 0));
}

static char *write_recipe(const run *r, gradstep_optimizer *opt) {
  const options *o = &r->options;
  char *recipe = nullptr;
  size_t size = 0;
  FILE *text = open_memstream(&recipe, &size);
  if (!text)
    err(EXIT_FAILURE, "cannot describe the run");

  fprintf(text, "%s\n--epochs %zu\n--batch %zu\n--seed %" PRIu32 "\n",
          o->algorithm->name, o->epochs, o->batch, o->seed);
  fprintf(text, "--weights %s\n--gradients %s\n%s--validate\n",
          type_name(o->weights), type_name(o->gradients),
          o->validate ? "" : "no ");
  fprintf(text, "data of checksum %08" PRIx32 "\n", r->data.checksum);
  for (size_t i = 0; gradstep_setting_at(opt, i); i++) {
    const char *name = gradstep_setting_at(opt, i)->name;
    fprintf(text, "%s=%.15g\n", name, setting(opt, name));
  }
  if (fclose(text) != 0)
    err(EXIT_FAILURE, "cannot describe the run");
  return recipe;
}

run run_create(options o, gradstep_optimizer *opt) {
  configure(opt, &o);
  run r = {.options = o,
           .data = dataset_read(o.data, o.validate),
           .net = network_create(o.weights, o.gradients, o.batch, o.seed),
           .record = zeros(o.epochs, sizeof(epoch_record))};
  r.batches = (r.data.train.count + o.batch - 1) / o.batch;
  r.recipe = write_recipe(&r, opt);
  return r;
}

void run_free(run *r) {
  dataset_free(&r->data);
  network_free(&r->net);
  free(r->recipe);
  free(r->record);
}

void run_schedule(const run *r, gradstep_optimizer *opt, size_t batch) {
  uint64_t step = r->epoch * r->batches + batch;
  uint64_t total = r->options.epochs * r->batches;
  double factor = gradstep_schedule_cosine(step, 0, total, 0);
  must(opt, gradstep_set(opt, "lr_scale", factor));
}

bool run_record(run *r, size_t batch, score result, gradstep_status status) {
  epoch_record *record = &r->record[r->epoch];
  score_add(&record->train[batch * SLICES / r->batches], result);
  record->skipped += status == GRADSTEP_SKIPPED;
  record->partial += status == GRADSTEP_NONFINITE;
  return status == GRADSTEP_OK || status == GRADSTEP_SKIPPED ||
         status == GRADSTEP_NONFINITE;
}

score epoch_training_score(const epoch_record *record) {
  score sum = {};
  for (size_t i = 0; i < SLICES; i++)
    score_add(&sum, record->train[i]);
  return sum;
}
