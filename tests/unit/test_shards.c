/* gradstep_set_peers, with a thread standing in for each peer. */
#define _POSIX_C_SOURCE 200809L
#include "inspect.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_PEERS = 4;
constexpr int MAX_SUMMED = 64;

typedef struct cluster cluster;
typedef struct {
  cluster *cluster;
  trainer *trainer;
  double values[MAX_SUMMED];
  size_t sums;
  buffer checkpoint; /* to load; without one, the peer steps */
  gradstep_status status;
} peer;

struct cluster {
  size_t count;
  pthread_barrier_t barrier;
  peer peers[MAX_PEERS];
};

static int sum_over_peers(void *context, double *values, size_t count) {
  peer *self = context;
  cluster *c = self->cluster;
  expect(count <= MAX_SUMMED, "too many values");
  self->sums++;
  memcpy(self->values, values, count * sizeof *values);
  pthread_barrier_wait(&c->barrier);
  for (size_t i = 0; i < count; i++) {
    values[i] = 0;
    for (size_t p = 0; p < c->count; p++)
      values[i] += c->peers[p].values[i];
  }
  pthread_barrier_wait(&c->barrier);
  return 0;
}

static const struct {
  const char *name;
  size_t total;
} model[] = {{"wide", 1100}, {"tiny", 5}, {"none", 0}, {"even", 512}};

static trainer *start_whole(int f, const char *settings) {
  trainer *t = start(gradstep_adamw(), f, settings);
  for (size_t i = 0; i < COUNT_OF(model); i++)
    add_random(t, model[i].name, model[i].total);
  return t;
}

static size_t cut(size_t total, size_t index, size_t count) {
  size_t blocks = (total + GRADSTEP_BLOCK - 1) / GRADSTEP_BLOCK;
  size_t first = (blocks * index + count / 2) / count * GRADSTEP_BLOCK;
  return first < total ? first : total;
}

static cluster *start_cluster(size_t count, int f, const char *settings) {
  cluster *c = allocate(1, sizeof *c);
  c->count = count;
  ck_assert(!pthread_barrier_init(&c->barrier, nullptr, (unsigned)count));
  for (size_t p = 0; p < count; p++) {
    trainer *t = start(gradstep_adamw(), f, settings);
    c->peers[p] = (peer){.cluster = c, .trainer = t};
    expect_ok(t->opt, gradstep_set_peers(t->opt, p, count, sum_over_peers,
                                         &c->peers[p]));
    for (size_t i = 0; i < COUNT_OF(model); i++) {
      gradstep_tensor x = {.name = model[i].name, .total = model[i].total};
      x.first = cut(x.total, p, count);
      x.count = cut(x.total, p + 1, count) - x.first;
      randomize_weights(add_as(t, x));
    }
  }
  return c;
}

static void finish_cluster(cluster *c) {
  for (size_t p = 0; p < c->count; p++)
    finish(c->peers[p].trainer);
  pthread_barrier_destroy(&c->barrier);
  free(c);
}

static void *act(void *argument) {
  peer *self = argument;
  self->sums = 0;
  self->status = self->checkpoint.data
                     ? load_bytes(self->trainer, self->checkpoint)
                     : gradstep_step(self->trainer->opt);
  self->checkpoint.data = nullptr;
  return nullptr;
}

static void act_together(cluster *c) {
  pthread_t threads[MAX_PEERS];
  size_t count = c->count;
  for (size_t p = 0; p < count; p++)
    ck_assert(!pthread_create(&threads[p], nullptr, act, &c->peers[p]));
  for (size_t p = 0; p < count; p++)
    ck_assert(!pthread_join(threads[p], nullptr));
}

static void expect_everywhere(cluster *c, gradstep_status status, size_t sums) {
  act_together(c);
  for (peer *p = c->peers; p < c->peers + c->count; p++) {
    expect_status(p->trainer->opt, p->status, status, "");
    ck_assert_uint_eq(p->sums, sums);
  }
}

static void train_cluster(cluster *c, uint64_t first, uint64_t end,
                          size_t sums) {
  for (uint64_t seed = first; seed < end; seed++) {
    for (size_t p = 0; p < c->count; p++)
      randomize_gradients(c->peers[p].trainer, seed);
    expect_everywhere(c, GRADSTEP_OK, sums);
  }
}

static void expect_shares_of(cluster *c, trainer *whole) {
  for (size_t p = 0; p < c->count; p++)
    expect_alike(c->peers[p].trainer, whole);
}

static buffer joined_parts(cluster *c) {
  buffer joined = {};
  for (peer *p = c->peers; p < c->peers + c->count; p++)
    expect_ok(p->trainer->opt,
              gradstep_save_to(p->trainer->opt, write_buffer, &joined));
  return joined;
}

/* The norm's last bit depends on where the shards are cut. */
#define UNCLIPPED EVERY_STAGE " max_grad_norm=0"

START_TEST(shards_have_the_whole_tensors_bits) {
  trainer *whole = start_whole(_i, UNCLIPPED);
  train(whole, 0, 3);
  for (size_t count = 2; count <= MAX_PEERS; count++) {
    cluster *c = start_cluster(count, _i, UNCLIPPED);
    train_cluster(c, 0, 3, 0);
    expect_shares_of(c, whole);
    finish_cluster(c);
  }
  finish(whole);
}
END_TEST

START_TEST(peers_clip_by_one_norm_of_any_size) {
  const double sizes[] = {1, 1e200, 1e-200};
  const char *settings = "max_grad_norm=1e-210 clip_eps=0";
  cluster *c = start_cluster(3, F64, settings);
  trainer *whole = start_whole(F64, settings);
  for (size_t s = 0; s < COUNT_OF(sizes); s++) {
    step_with(whole, sizes[s]);
    for (peer *p = c->peers; p < c->peers + c->count; p++)
      for (size_t i = 0; i < COUNT_OF(model); i++)
        fill_gradient(&p->trainer->tensors[i], sizes[s]);
    expect_everywhere(c, GRADSTEP_OK, 1);
    double norm = gradstep_grad_norm(c->peers->trainer->opt);
    expect_near(norm / gradstep_grad_norm(whole->opt), 1, 1e-14);
    for (peer *p = c->peers; p < c->peers + c->count; p++)
      expect_near(gradstep_grad_norm(p->trainer->opt), norm, 0);
  }
  finish_cluster(c);
  finish(whole);
}
END_TEST

START_TEST(one_peers_overflow_skips_the_step_on_all) {
  const char *settings = "dynamic_loss_scale=1 loss_scale=8";
  cluster *c = start_cluster(3, _i, settings);
  trainer *whole = start_whole(_i, settings);
  train_cluster(c, 0, 2, 1);
  train(whole, 0, 2);
  set_gradient(c->peers[1].trainer->tensors, 0, INFINITY);
  expect_everywhere(c, GRADSTEP_SKIPPED, 1);
  expect_shares_of(c, whole);
  for (size_t p = 0; p < c->count; p++)
    expect_near(setting_of(c->peers[p].trainer, nullptr, "loss_scale"), 4, 0);
  finish_cluster(c);
  finish(whole);
}
END_TEST

START_TEST(joined_parts_load_into_any_number_of_peers) {
  cluster *three = start_cluster(3, _i, UNCLIPPED);
  trainer *whole = start_whole(_i, UNCLIPPED), *plain = start_whole(_i, "");
  train_cluster(three, 0, 2, 0);
  train(whole, 0, 2);
  buffer saved[] = {joined_parts(three), checkpoint_of(whole)};
  copy_weights(plain, whole);
  expect_ok(plain->opt, load_bytes(plain, saved[0]));
  train(whole, 2, 4);

  for (size_t s = 0; s < COUNT_OF(saved); s++) {
    cluster *c = start_cluster(2 + 2 * s, _i, "");
    for (peer *p = c->peers; p < c->peers + c->count; p++) {
      copy_weights(p->trainer, plain);
      p->checkpoint = saved[s];
    }
    expect_everywhere(c, GRADSTEP_OK, 1);
    train_cluster(c, 2, 4, 0);
    expect_shares_of(c, whole);
    finish_cluster(c);
    free(saved[s].data);
  }
  train(plain, 2, 4);
  expect_alike(plain, whole);
  finish_cluster(three);
  finish(whole);
  finish(plain);
}
END_TEST

START_TEST(a_part_missing_repeated_or_misplaced_is_refused) {
  const char *orders[] = {"0",   "1",   "01",  "02", "12",
                          "002", "011", "102", "021"};
  cluster *c = start_cluster(3, F32, "");
  train_cluster(c, 0, 1, 0);
  trainer *plain = start_whole(F32, "");
  for (size_t i = 0; i < COUNT_OF(orders); i++) {
    buffer joined = {};
    note_case("parts %s", orders[i]);
    for (const char *part = orders[i]; *part; part++) {
      gradstep_optimizer *opt = c->peers[*part - '0'].trainer->opt;
      expect_ok(opt, gradstep_save_to(opt, write_buffer, &joined));
    }
    expect_failure(plain, load_bytes(plain, joined), GRADSTEP_BAD_CHECKPOINT,
                   "");
    free(joined.data);
  }
  finish_cluster(c);
  finish(plain);
}
END_TEST

START_TEST(parts_of_different_steps_do_not_join) {
  cluster *c = start_cluster(2, F32, "");
  trainer *plain = start_whole(F32, "");
  buffer joined = {};
  for (size_t p = 0; p < c->count; p++) {
    gradstep_optimizer *opt = c->peers[p].trainer->opt;
    train_cluster(c, p, p + 1, 0);
    expect_ok(opt, gradstep_save_to(opt, write_buffer, &joined));
  }
  expect_failure(plain, load_bytes(plain, joined), GRADSTEP_BAD_CHECKPOINT, "");
  free(joined.data);
  finish_cluster(c);
  finish(plain);
}
END_TEST

START_TEST(if_one_peer_cannot_load_none_does) {
  cluster *c = start_cluster(3, F32, "");
  trainer *whole = start_whole(F32, "");
  buffer saved = checkpoint_of(whole);
  train_cluster(c, 0, 2, 0);
  train(whole, 0, 2);
  for (size_t p = 0; p < c->count; p++)
    c->peers[p].checkpoint = saved;
  c->peers[1].checkpoint.size--;
  act_together(c);
  for (size_t p = 0; p < c->count; p++)
    expect_status(c->peers[p].trainer->opt, c->peers[p].status,
                  p == 1 ? GRADSTEP_BAD_CHECKPOINT : GRADSTEP_PEER_FAILED, "");
  expect_shares_of(c, whole);
  free(saved.data);
  finish_cluster(c);
  finish(whole);
}
END_TEST

static int fail_to_sum(void *, double *, size_t) { return 1; }

START_TEST(a_failed_sum_stops_a_step_or_a_load) {
  trainer *t = start(gradstep_adam(), F32, "max_grad_norm=1");
  fill_gradient(add(t, "w", 4), 1);
  buffer saved = checkpoint_of(t);
  step(t);
  expect_ok(t->opt, gradstep_set_peers(t->opt, 0, 2, fail_to_sum, nullptr));
  expect_failure(t, gradstep_step(t->opt), GRADSTEP_PEER_FAILED, "");
  ck_assert(!gradstep_step_taken(t->opt));
  expect_failure(t, load_bytes(t, saved), GRADSTEP_PEER_FAILED, "");
  free(saved.data);
  finish(t);
}
END_TEST

static int count_sums(void *context, double *, size_t) {
  ++*(int *)context;
  return 0;
}

/* The other peers are waiting in `sum`. */
START_TEST(a_peer_that_refuses_a_step_still_joins_the_sum) {
  const size_t row = 4;
  int sums = 0;
  trainer *t = start(gradstep_adam(), F32, "max_grad_norm=1");
  gradstep_tensor *x = add(t, "w", 4);
  expect_ok(t->opt, gradstep_set_peers(t->opt, 0, 2, count_sums, &sums));
  expect_ok(t->opt, gradstep_bind_rows(t->opt, "w", &row, 1, x->gradient, 1));
  expect_refused(t, gradstep_step(t->opt), "row");
  ck_assert_int_eq(sums, 1);
  finish(t);
}
END_TEST

START_TEST(impossible_peers_and_shards_are_refused) {
  static float weights[300];
  const size_t shards[][3] = {/* first, count, total */
                              {1, 255, 600},
                              {0, 255, 600},
                              {512, 256, 600},
                              {768, 0, 600},
                              {SIZE_MAX - 255, 256, 600}};
  trainer *t = start(gradstep_adam(), F32, "");
  expect_refused(t, gradstep_set_peers(t->opt, 2, 2, fail_to_sum, nullptr),
                 "2");
  expect_refused(t, gradstep_set_peers(t->opt, 0, 0, fail_to_sum, nullptr),
                 "0");
  for (size_t i = 0; i < COUNT_OF(shards); i++) {
    gradstep_tensor x = {.size = sizeof x,
                         .name = "w",
                         .weights = weights,
                         .type = GRADSTEP_F32,
                         .first = shards[i][0],
                         .count = shards[i][1],
                         .total = shards[i][2]};
    expect_refused(t, gradstep_add(t->opt, &x), "shard");
  }
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  add_for_formats(tests, shards_have_the_whole_tensors_bits);
  tcase_add_test(tests, peers_clip_by_one_norm_of_any_size);
  add_for_f32_and_f64(tests, one_peers_overflow_skips_the_step_on_all);
  add_for_formats(tests, joined_parts_load_into_any_number_of_peers);
  tcase_add_test(tests, a_part_missing_repeated_or_misplaced_is_refused);
  tcase_add_test(tests, parts_of_different_steps_do_not_join);
  tcase_add_test(tests, if_one_peer_cannot_load_none_does);
  tcase_add_test(tests, a_failed_sum_stops_a_step_or_a_load);
  tcase_add_test(tests, a_peer_that_refuses_a_step_still_joins_the_sum);
  tcase_add_test(tests, impossible_peers_and_shards_are_refused);
}
