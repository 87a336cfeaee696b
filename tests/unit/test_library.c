/* Versions, tiers, the list of algorithms, and where sentences go. */
#include "inspect.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

START_TEST(the_version_is_the_headers) {
  ck_assert_int_eq(gradstep_version(), GRADSTEP_VERSION);
}
END_TEST

/* Were the best tier never chosen, its runs would only show as skipped. */
START_TEST(the_best_tier_of_the_cpu_is_chosen) {
  const char *best = "generic";
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2"))
    best = "avx2";
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    best = "avx512";
#elif defined(__aarch64__)
  best = "neon";
#endif
  if (!strstr(TIERS, best))
    best = "generic";
  const char *cap = getenv("GRADSTEP_ISA");
  ck_assert_str_eq(gradstep_isa(), cap ? cap : best);
}
END_TEST

START_TEST(types_have_their_sizes) {
  const size_t sizes[] = {0, 4, 8, 2, 2, 0};
  for (size_t type = 0; type < COUNT_OF(sizes); type++)
    ck_assert_uint_eq(gradstep_type_size((gradstep_type)type), sizes[type]);
}
END_TEST

START_TEST(algorithms_are_listed_and_found_by_name) {
  const struct {
    const char *name;
    const gradstep_algorithm *algorithm;
  } known[] = {
      {"sgd", gradstep_sgd()},           {"momentum", gradstep_momentum()},
      {"nesterov", gradstep_nesterov()}, {"adagrad", gradstep_adagrad()},
      {"rmsprop", gradstep_rmsprop()},   {"adadelta", gradstep_adadelta()},
      {"adam", gradstep_adam()},         {"adamw", gradstep_adamw()},
      {"adamax", gradstep_adamax()},     {"nadam", gradstep_nadam()},
      {"radam", gradstep_radam()},       {"lion", gradstep_lion()}};
  for (size_t i = 0; i < COUNT_OF(known); i++) {
    ck_assert_str_eq(known[i].algorithm->name, known[i].name);
    ck_assert_ptr_eq(gradstep_find(known[i].name), known[i].algorithm);
    ck_assert_ptr_eq(gradstep_algorithm_at(i), known[i].algorithm);
  }
  ck_assert_ptr_null(gradstep_algorithm_at(SIZE_MAX));
  ck_assert(!gradstep_find("adams") && !gradstep_find("") &&
            !gradstep_find(nullptr));
}
END_TEST

START_TEST(the_suites_recipes_cover_every_algorithm) {
  const gradstep_algorithm *algorithm;
  for (size_t i = 0; (algorithm = gradstep_algorithm_at(i)); i++) {
    bool covered = false;
    for (int r = 0; r < RECIPE_COUNT; r++)
      covered |= gradstep_find(recipes[r].algorithm) == algorithm;
    expect(covered, "add %s to the recipes in trainer.c", algorithm->name);
  }
}
END_TEST

START_TEST(a_new_optimizer_is_blank_and_can_step) {
  trainer *t = start(gradstep_adam(), F32, "");
  ck_assert_str_eq(gradstep_error(t->opt), "");
  ck_assert(!gradstep_step_taken(t->opt) && isnan(gradstep_grad_norm(t->opt)));
  ck_assert(!gradstep_tensor_count(t->opt) && !gradstep_group_at(t->opt, 0));
  step(t);
  configure(t, nullptr, EVERY_STAGE);
  step(t);
  expect_near(gradstep_grad_norm(t->opt), 0, 0);
  finish(t);
}
END_TEST

START_TEST(a_sentence_stays_with_its_optimizer_until_the_next) {
  trainer *a = start(gradstep_sgd(), F32, ""),
          *b = start(gradstep_sgd(), F32, "");
  expect_invalid(a->opt, gradstep_set(a->opt, "first", 1), "first");
  expect_invalid(b->opt, gradstep_set(b->opt, "second", 1), "second");
  expect_invalid(nullptr, gradstep_step(nullptr), "NULL");
  step(a);
  ck_assert(strstr(gradstep_error(a->opt), "first"));
  finish(a);
  finish(b);
}
END_TEST

START_TEST(a_name_in_a_sentence_stays_text) {
  trainer *t = start(gradstep_sgd(), F32, "");
  expect_invalid(t->opt, gradstep_set(t->opt, "%s%n%d", 1), "%s%n%d");

  char *endless = allocate(100000, 1);
  memset(endless, 'x', 99999);
  expect_invalid(t->opt, gradstep_set(t->opt, endless, 1), "xxx");
  free(endless);
  finish(t);
}
END_TEST

START_TEST(a_failed_create_leaves_null) {
  trainer *t = start(gradstep_sgd(), F32, "");
  gradstep_optimizer *opt = t->opt;
  expect_invalid(nullptr, gradstep_create(&opt, gradstep_find("?")),
                 "algorithm");
  ck_assert_ptr_null(opt);
  expect_invalid(nullptr, gradstep_create(nullptr, gradstep_sgd()), "NULL");
  finish(t);
}
END_TEST

START_TEST(a_null_optimizer_is_refused_everywhere) {
  float f[2];
  double d[2];
  uint16_t h[2];
  uint64_t steps;
  size_t row = 0;
  gradstep_tensor x = {.size = sizeof x, .name = "w", .type = GRADSTEP_F32};
  buffer b = {};
  const gradstep_status statuses[] = {
      gradstep_step(nullptr),
      gradstep_set(nullptr, "lr", 1),
      gradstep_get(nullptr, "lr", d),
      gradstep_follow(nullptr, "keras"),
      gradstep_add_group(nullptr, "g"),
      gradstep_group_set(nullptr, "g", "lr", 1),
      gradstep_group_get(nullptr, "g", "lr", d),
      gradstep_assign(nullptr, "w", "g"),
      gradstep_add_f32(nullptr, "w", f, f + 1, 1),
      gradstep_add_f64(nullptr, "w", d, d + 1, 1),
      gradstep_add_bf16(nullptr, "w", h, h + 1, 1),
      gradstep_add_f16(nullptr, "w", h, h + 1, 1),
      gradstep_add(nullptr, &x),
      gradstep_tensor_at(nullptr, 0, &x),
      gradstep_tensor_index(nullptr, "w", &row),
      gradstep_bind_weights(nullptr, "w", f),
      gradstep_bind_gradient(nullptr, "w", f),
      gradstep_bind_rows(nullptr, "w", &row, 1, f, 1),
      gradstep_read_state(nullptr, "w", "master", GRADSTEP_F32, f, 1),
      gradstep_write_state(nullptr, "w", "master", GRADSTEP_F32, f, 1),
      gradstep_get_steps(nullptr, "w", &steps),
      gradstep_set_steps(nullptr, "w", 1),
      gradstep_swap_average(nullptr),
      gradstep_set_threads(nullptr, 1),
      gradstep_set_parallel_for(nullptr, nullptr, nullptr, 1),
      gradstep_save(nullptr, "unwritten"),
      gradstep_load(nullptr, "unwritten"),
      gradstep_save_to(nullptr, write_buffer, &b),
      gradstep_load_from(nullptr, read_buffer, &b),
      gradstep_set_peers(nullptr, 0, 1, nullptr, nullptr)};
  for (size_t i = 0; i < COUNT_OF(statuses); i++)
    expect(statuses[i] == GRADSTEP_INVALID, "call %d gave %d", (int)i,
           (int)statuses[i]);

  gradstep_reset(nullptr);
  gradstep_destroy(nullptr);
  ck_assert(!gradstep_step_taken(nullptr) &&
            isnan(gradstep_grad_norm(nullptr)));
  ck_assert(!gradstep_tensor_count(nullptr) && !gradstep_group_at(nullptr, 0) &&
            !gradstep_setting_at(nullptr, 0));
}
END_TEST

START_TEST(a_null_argument_is_refused_everywhere) {
  trainer *t = start(gradstep_adam(), F32, "");
  gradstep_optimizer *opt = t->opt;
  add(t, "w", 1);
  float f[2] = {};
  double d;
  uint64_t steps;
  size_t row = 0;
  buffer before = snapshot_of(t);
  const gradstep_status statuses[] = {
      gradstep_set(opt, nullptr, 1),
      gradstep_get(opt, nullptr, &d),
      gradstep_get(opt, "lr", nullptr),
      gradstep_follow(opt, nullptr),
      gradstep_add_group(opt, nullptr),
      gradstep_assign(opt, nullptr, nullptr),
      gradstep_add_f32(opt, nullptr, f, f + 1, 1),
      gradstep_add_f32(opt, "v", nullptr, f + 1, 1),
      gradstep_add_f32(opt, "v", f, nullptr, 1),
      gradstep_add(opt, nullptr),
      gradstep_tensor_at(opt, 0, nullptr),
      gradstep_tensor_index(opt, nullptr, &row),
      gradstep_tensor_index(opt, "w", nullptr),
      gradstep_bind_weights(opt, nullptr, f),
      gradstep_bind_weights(opt, "w", nullptr),
      gradstep_bind_gradient(opt, nullptr, f),
      gradstep_bind_rows(opt, nullptr, &row, 1, f, 1),
      gradstep_bind_rows(opt, "w", nullptr, 1, f, 1),
      gradstep_bind_rows(opt, "w", &row, 1, nullptr, 1),
      gradstep_read_state(opt, nullptr, "master", GRADSTEP_F32, f, 1),
      gradstep_read_state(opt, "w", nullptr, GRADSTEP_F32, f, 1),
      gradstep_read_state(opt, "w", "master", GRADSTEP_F32, nullptr, 1),
      gradstep_write_state(opt, nullptr, "master", GRADSTEP_F32, f, 1),
      gradstep_write_state(opt, "w", nullptr, GRADSTEP_F32, f, 1),
      gradstep_write_state(opt, "w", "master", GRADSTEP_F32, nullptr, 1),
      gradstep_get_steps(opt, nullptr, &steps),
      gradstep_get_steps(opt, "w", nullptr),
      gradstep_set_steps(opt, nullptr, 1),
      gradstep_set_parallel_for(opt, nullptr, nullptr, 2),
      gradstep_save(opt, nullptr),
      gradstep_load(opt, nullptr),
      gradstep_save_to(opt, nullptr, nullptr),
      gradstep_load_from(opt, nullptr, nullptr),
      gradstep_set_peers(opt, 0, 2, nullptr, nullptr)};
  for (size_t i = 0; i < COUNT_OF(statuses); i++)
    expect(statuses[i] == GRADSTEP_INVALID, "call %d gave %d", (int)i,
           (int)statuses[i]);
  expect_same(snapshot_of(t), before);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_test(tests, the_version_is_the_headers);
  tcase_add_test(tests, the_best_tier_of_the_cpu_is_chosen);
  tcase_add_test(tests, types_have_their_sizes);
  tcase_add_test(tests, algorithms_are_listed_and_found_by_name);
  tcase_add_test(tests, the_suites_recipes_cover_every_algorithm);
  tcase_add_test(tests, a_new_optimizer_is_blank_and_can_step);
  tcase_add_test(tests, a_sentence_stays_with_its_optimizer_until_the_next);
  tcase_add_test(tests, a_name_in_a_sentence_stays_text);
  tcase_add_test(tests, a_failed_create_leaves_null);
  tcase_add_test(tests, a_null_optimizer_is_refused_everywhere);
  tcase_add_test(tests, a_null_argument_is_refused_everywhere);
}
