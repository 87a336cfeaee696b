/* The linker sends the library's allocations through here (--wrap), so that
 * they can be counted, and each be made to fail in turn. */
#define _POSIX_C_SOURCE 200809L
#include "inspect.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_long live, requests;
static long doomed; /* the request that fails, from 1; 0 for none */

static bool grant(void) {
  if (++requests != doomed)
    return true;
  errno = ENOMEM;
  return false;
}

static void *counted(void *memory) {
  live += memory != nullptr;
  return memory;
}

#define WRAP(type, name, parameters)                                           \
  type real_##name parameters __asm__("__real_" #name);                        \
  type wrap_##name parameters __asm__("__wrap_" #name);                        \
  type wrap_##name parameters

WRAP(void *, malloc, (size_t size)) {
  return grant() ? counted(real_malloc(size)) : nullptr;
}

WRAP(void *, calloc, (size_t count, size_t size)) {
  return grant() ? counted(real_calloc(count, size)) : nullptr;
}

WRAP(void *, realloc, (void *old, size_t size)) {
  if (!grant())
    return nullptr;
  return old ? real_realloc(old, size) : counted(real_realloc(old, size));
}

WRAP(char *, strdup, (const char *text)) {
  return grant() ? counted(real_strdup(text)) : nullptr;
}

WRAP(char *, realpath, (const char *path, char *to)) {
  return grant() ? counted(real_realpath(path, to)) : nullptr;
}

WRAP(void, free, (void *memory)) {
  live -= memory != nullptr;
  real_free(memory);
}

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes,
      void *(*run)(void *), void *argument)) {
  return grant() ? real_pthread_create(thread, attributes, run, argument)
                 : EAGAIN;
}

static const char path[] = "allocation.gradstep";
static const size_t rows[] = {5, 1, 5};
static buffer saved;

static gradstep_status create(trainer *t) {
  gradstep_optimizer *opt = t->opt;
  gradstep_status status = gradstep_create(&opt, gradstep_adam());
  expect((status == GRADSTEP_OK) == (opt != nullptr), "a stale handle");
  gradstep_destroy(opt);
  return status;
}

static gradstep_status add_group(trainer *t) {
  return gradstep_add_group(t->opt, "new");
}

static gradstep_status add_tensor(trainer *t) {
  static uint16_t weights[300], gradients[300];
  return gradstep_add_bf16(t->opt, "new", weights, gradients, 300);
}

static gradstep_status assign(trainer *t) {
  return gradstep_assign(t->opt, "idle", "narrow");
}

static gradstep_status step_rows(trainer *t) { return gradstep_step(t->opt); }

static gradstep_status swap(trainer *t) {
  return gradstep_swap_average(t->opt);
}

static gradstep_status start_threads(trainer *t) {
  return gradstep_set_threads(t->opt, 4);
}

static gradstep_status save_file(trainer *t) {
  return gradstep_save(t->opt, path);
}

static gradstep_status save_new_file(trainer *t) {
  (void)remove(path);
  return save_file(t);
}

static gradstep_status load_file(trainer *t) {
  return gradstep_load(t->opt, path);
}

static gradstep_status load_memory(trainer *t) { return load_bytes(t, saved); }

static gradstep_status (*const calls[])(trainer *) = {
    create,        add_group, add_tensor,    assign,    step_rows,  swap,
    start_threads, save_file, save_new_file, load_file, load_memory};

/* With `extra` more tensors and groups, so that every list has to grow. */
static trainer *start_busy(size_t extra) {
  static const char names[][2] = {"a", "b", "c", "d", "e", "f", "g",
                                  "h", "i", "j", "k", "l", "m"};
  trainer *t = start(gradstep_adam(), BF16, EVERY_STAGE);
  expect_ok(t->opt, gradstep_set_threads(t->opt, 2));
  expect_ok(t->opt, gradstep_add_group(t->opt, "narrow"));
  configure(t, "narrow", "state_bits=8");
  add_random(t, "table", 60);
  add_random(t, "other table", 60);
  add_random(t, "idle", 20);
  expect_ok(t->opt, gradstep_bind_gradient(t->opt, "idle", nullptr));
  for (size_t i = 0; i < extra; i++) {
    expect_ok(t->opt, gradstep_add_group(t->opt, names[i]));
    add_random(t, names[i], 3);
  }
  train(t, 0, 1);
  expect_ok(t->opt, gradstep_save(t->opt, path));
  saved = checkpoint_of(t);
  train(t, 1, 2);
  randomize_gradients(t, 2);
  for (gradstep_tensor *x = t->tensors; x < t->tensors + 2; x++)
    expect_ok(t->opt,
              gradstep_bind_rows(t->opt, x->name, rows, 3, x->gradient, 10));
  return t;
}

/* Returns whether the call got as far as that request. */
static bool fail_request(int call, size_t extra, long request) {
  long live_at_start = live;
  trainer *t = start_busy(extra);
  note_case("request %ld, with %d extra tensors", request, (int)extra);
  buffer before = snapshot_of(t);

  requests = 0;
  doomed = request;
  gradstep_status status = calls[call](t);
  doomed = 0;
  bool reached = requests >= request;

  if (reached) {
    expect_status(calls[call] == create ? nullptr : t->opt, status,
                  GRADSTEP_NO_MEMORY, "");
    expect_same(snapshot_of(t), before);
    expect(gradient(t->tensors, 0) != 0, "the gradient was zeroed");
    if (calls[call] == save_file)
      expect_ok(t->opt, load_file(t));
    expect_ok(t->opt, calls[call](t));
  } else {
    expect_ok(t->opt, status);
    free(before.data);
  }
  finish(t);
  free(saved.data);
  expect(live == live_at_start, "%ld leaked", live - live_at_start);
  return reached;
}

START_TEST(each_failure_is_reported_with_no_leak_and_no_change) {
  const size_t extras[] = {0, 1, 5, 13};
  for (size_t e = 0; e < COUNT_OF(extras); e++) {
    long request = 1;
    while (fail_request(_i, extras[e], request))
      request++;
    expect(request > 1, "the call allocates nothing");
  }
  ck_assert(!remove(path));
}
END_TEST

START_TEST(a_dense_step_allocates_nothing) {
  trainer *t = start(gradstep_adamw(), _i, EVERY_STAGE " dynamic_loss_scale=1");
  gradstep_tensor *x = add(t, "large", 150000);
  add(t, "small", 3);
  for (size_t threads = 1; threads <= 2; threads++) {
    expect_ok(t->opt, gradstep_set_threads(t->opt, threads));
    requests = 0;
    configure(t, nullptr, "lr_scale=0.5");
    expect_ok(t->opt, gradstep_bind_gradient(t->opt, "large", x->gradient));
    step(t);
    set_gradient(x, 9, NAN);
    expect_status(t->opt, gradstep_step(t->opt), GRADSTEP_SKIPPED, "");
    gradstep_reset(t->opt);
    step(t);
    expect(requests == 0, "%ld requests", (long)requests);
  }
  finish(t);
}
END_TEST

START_TEST(the_vtable_allocates_nothing) {
  float weight = 0, g = 1, state[GRADSTEP_MAX_ARRAYS];
  gradstep_config config = {.size = sizeof config};
  gradstep_span span = {.size = sizeof span,
                        .type = GRADSTEP_F32,
                        .count = 1,
                        .weights = &weight,
                        .gradient = &g,
                        .state = state,
                        .step = 1};
  const gradstep_algorithm *a;
  requests = 0;
  for (size_t i = 0; (a = gradstep_algorithm_at(i)); i++) {
    expect_ok(nullptr, gradstep_config_init(&config, a));
    expect_ok(nullptr,
              a->state_size(&config, GRADSTEP_F32, 1, &span.state_size));
    expect_ok(nullptr, a->init(&config, &span));
    expect_ok(nullptr, a->step(&config, &span));
    expect_ok(nullptr, a->reset(&config, &span));
  }
  expect(requests == 0, "%ld requests", (long)requests);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests,
                      each_failure_is_reported_with_no_leak_and_no_change, 0,
                      COUNT_OF(calls));
  add_for_formats(tests, a_dense_step_allocates_nothing);
  tcase_add_test(tests, the_vtable_allocates_nothing);
}
