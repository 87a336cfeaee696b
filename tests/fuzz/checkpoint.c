/* A libFuzzer target for the checkpoint reader, for `.ci/run fuzz`. A load that
 * fails must change nothing. One that succeeds must leave an optimizer that
 * saves what it can load again, and steps without spoiling a weight. */
#include "base/hash.h"
#include "inspect.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

void end_test(const char *message) {
  (void)fprintf(stderr, "%s\n", message);
  abort();
}

constexpr int SIGNATURE = 12;
constexpr int LENGTH = 4;
constexpr int CHECKSUM = 8;
constexpr int TOTAL = GRADSTEP_BLOCK + 2;
enum { WHOLE, FIRST_SHARD, SECOND_SHARD, SHARE_COUNT };

static int sum_alone(void *, double *, size_t) { return 0; }

/* Small tensors of each type, and one that two peers can share. */
static trainer *start_subject(int share, const char *settings) {
  trainer *t = start(gradstep_adam(), F32, settings);
  expect_ok(t->opt, gradstep_add_group(t->opt, "g"));
  configure(t, "g", "state_bits=8 stochastic_rounding=1 weight_ema=0");
  if (share != WHOLE)
    expect_ok(t->opt, gradstep_set_peers(t->opt, share == SECOND_SHARD, 2,
                                         sum_alone, nullptr));
  for (int f = F32; f <= F16; f++) {
    t->format = &formats[f];
    add_as(t, (gradstep_tensor){.name = formats[f].name,
                                .count = share == SECOND_SHARD ? 0 : 2,
                                .total = 2});
  }
  const size_t firsts[] = {0, 0, GRADSTEP_BLOCK};
  const size_t counts[] = {TOTAL, GRADSTEP_BLOCK, TOTAL - GRADSTEP_BLOCK};
  add_as(t, (gradstep_tensor){.name = "cut",
                              .group = "g",
                              .first = firsts[share],
                              .count = counts[share],
                              .total = TOTAL});
  return t;
}

static buffer real_checkpoint(rng *r) {
  const char *settings[] = {"", "amsgrad=1", "weight_ema=0.5 max_grad_norm=1"};
  const char *chosen = settings[random_below(r, COUNT_OF(settings))];
  const size_t steps = random_below(r, 2), parts = 1 + random_below(r, 2);
  buffer joined = {};
  for (size_t part = 0; part < parts; part++) {
    trainer *t =
        start_subject(parts == 1 ? WHOLE : FIRST_SHARD + (int)part, chosen);
    train(t, 0, steps);
    expect_ok(t->opt, gradstep_save_to(t->opt, write_buffer, &joined));
    finish(t);
  }
  return joined;
}

/* Now and then it starts afresh from a real checkpoint, so needs no corpus. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room,
                               unsigned seed) {
  rng r = {seed};
  if (random_below(&r, 200))
    return LLVMFuzzerMutate(data, size, room);
  buffer real = real_checkpoint(&r);
  size = read_buffer(&real, data, room);
  free(real.data);
  return size;
}

/* Gives each frame the checksum that lets it through. */
static void repair(buffer *b) {
  uint64_t checksum = 0;
  for (size_t at = 0; at + LENGTH + CHECKSUM <= b->size;) {
    if (memcmp(b->data + at, "GRADSTEP", 8) == 0) {
      checksum = 0;
      at += SIGNATURE;
      continue;
    }
    uint32_t length;
    memcpy(&length, b->data + at, LENGTH);
    at += LENGTH;
    if (length > b->size - at - CHECKSUM)
      return;
    checksum = gradstep_hash(b->data + at, length, checksum);
    memcpy(b->data + at + length, &checksum, CHECKSUM);
    at += length + CHECKSUM;
  }
}

static void expect_usable(trainer *t, int share) {
  randomize_gradients(t, 1);
  gradstep_status status = gradstep_step(t->opt);
  expect(status == GRADSTEP_OK || status == GRADSTEP_NONFINITE, "%s",
         gradstep_error(t->opt));
  for (const gradstep_tensor *x = t->tensors; x < t->tensors + t->count; x++)
    for (size_t i = 0; i < x->count; i++)
      expect(isfinite(weight(x, i)), "%s was spoilt", x->name);
  if (share != WHOLE)
    return;
  buffer saved = checkpoint_of(t);
  expect_ok(t->opt, load_bytes(t, saved));
  expect_same(checkpoint_of(t), saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  buffer input = {};
  write_buffer(&input, data, size);
  repair(&input);
  const int share = (int)(gradstep_hash(data, size, 0) % SHARE_COUNT);
  trainer *t = start_subject(share, "");
  step(t);
  buffer before = checkpoint_of(t);

  gradstep_status status = load_bytes(t, input);
  if (status == GRADSTEP_OK) {
    expect_usable(t, share);
    free(before.data);
  } else {
    expect_status(t->opt, status, GRADSTEP_BAD_CHECKPOINT, "checkpoint");
    expect_same(checkpoint_of(t), before);
  }
  finish(t);
  free(input.data);
  return 0;
}
