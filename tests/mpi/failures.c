/* Bad input, and ranks that disagree or go wrong. These need two ranks or more.
 * A hang fails the suite by its time limit. */
#include "twins.h"

#include <stdlib.h>
#include <string.h>

static twins trained(void) {
  twins both = make_twins(gradstep_adamw(), MPI_COMM_WORLD);
  add_group_to_both(&both, "biases");
  add_to_both(&both, 9000, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  add_to_both(&both, 10, GRADSTEP_F32, GRADSTEP_F32, "biases");
  train_both(&both, 1);
  fill_gradients(&both);
  return both;
}

static void expect_refused(gradstep_mpi *opt, const char *words) {
  expect_mpi(opt, gradstep_mpi_step(opt), GRADSTEP_INVALID, words);
}

static void expect_dispute(gradstep_mpi *opt, const char *first,
                           const char *last) {
  expect_refused(opt, text("rank 0 has %s, but rank %d has %s", first,
                           world_size - 1, last));
}

/* The refusals changed nothing, not even the gradients. */
static void recover(twins *both) {
  step_both(both, GRADSTEP_OK);
  expect_same_weights(both);
  free_twins(both);
}

static void set_on_last(twins *both, const char *group, const char *setting,
                        double value) {
  if (is_last_rank())
    expect_ok(both->local,
              gradstep_group_set(both->local, group, setting, value));
}

START_TEST(settings_differ) {
  twins both = trained();
  set_on_last(&both, nullptr, "lr", 0.02);
  expect_dispute(both.sharded, "lr = 0.01", "lr = 0.02");
  set_on_last(&both, nullptr, "lr", 0.010000000000000002);
  expect_dispute(both.sharded, "lr = 0.01", "lr = 0.010000000000000002");
  set_on_last(&both, nullptr, "lr", 0.01);

  set_on_last(&both, nullptr, "skip_nonfinite", 0);
  expect_dispute(both.sharded, "skip_nonfinite = 1", "skip_nonfinite = 0");
  set_on_last(&both, nullptr, "skip_nonfinite", 1);

  set_on_last(&both, "biases", "beta1", 0.5);
  expect_dispute(both.sharded, "beta1 = 0.9 in group \"biases\"",
                 "beta1 = 0.5 in group \"biases\"");
  set_on_last(&both, "biases", "beta1", 0.9);
  recover(&both);
}
END_TEST

START_TEST(groups_differ) {
  twins both = trained();
  if (is_last_rank())
    expect_ok(both.local, gradstep_add_group(both.local, "extra"));
  expect_dispute(both.sharded, "no more groups", "group \"extra\"");
  if (!is_last_rank())
    expect_ok(both.local, gradstep_add_group(both.local, "extra"));

  if (is_last_rank())
    expect_ok(both.local, gradstep_assign(both.local, "t1", nullptr));
  expect_dispute(both.sharded, "\"t1\" in group \"biases\"",
                 "\"t1\" in no group");
  expect_ok(both.local, gradstep_assign(both.local, "t1", "biases"));
  recover(&both);
}
END_TEST

static const struct {
  const char *name;
  size_t count;
  gradstep_type type, gradient_type;
  const char *words;
} odd_tensors[] = {
    {nullptr, 0, 0, 0, "no more tensors"},
    {"y", 4, GRADSTEP_F32, 0, "tensor \"y\" of 4 f32 weights"},
    {"x", 3, GRADSTEP_F32, 0, "tensor \"x\" of 3 f32 weights"},
    {"x", 4, GRADSTEP_F16, 0, "tensor \"x\" of 4 f16 weights"},
    {"x", 4, GRADSTEP_F32, GRADSTEP_BF16,
     "tensor \"x\" of 4 f32 weights with bf16 gradients"},
};

START_TEST(tensors_differ) {
  twins both = trained();
  float weights[4] = {}, gradient[4] = {};
  gradstep_tensor odd = {.size = sizeof odd,
                         .name = odd_tensors[_i].name,
                         .weights = weights,
                         .gradient = gradient,
                         .count = odd_tensors[_i].count,
                         .type = odd_tensors[_i].type,
                         .gradient_type = odd_tensors[_i].gradient_type};
  if (!is_last_rank())
    expect_mpi_ok(both.sharded, gradstep_mpi_add_f32(both.sharded, "x", weights,
                                                     gradient, 4));
  else if (odd.name)
    expect_mpi_ok(both.sharded, gradstep_mpi_add(both.sharded, &odd));
  expect_dispute(both.sharded,
                 "tensor \"x\" of 4 f32 weights with f32 gradients",
                 odd_tensors[_i].words);
  expect_mpi(both.sharded, gradstep_mpi_save(both.sharded, checkpoint_path()),
             GRADSTEP_INVALID, odd_tensors[_i].words);
  expect(files_in_folder() == 0, "a file was left");
  expect_same_weights(&both);
  free_twins(&both);
}
END_TEST

START_TEST(one_rank_has_no_gradient) {
  twins both = trained();
  gradstep_mpi *opt = both.sharded;
  if (is_last_rank())
    expect_mpi_ok(opt, gradstep_mpi_bind_gradient(opt, "t1", nullptr));
  expect_dispute(opt, "a gradient for \"t1\"", "no gradient for \"t1\"");
  expect_mpi_ok(
      opt, gradstep_mpi_bind_gradient(opt, "t1", both.tensors[1].gradient));
  recover(&both);
}
END_TEST

START_TEST(weights_differ) {
  twins both = make_twins(gradstep_adam(), MPI_COMM_WORLD);
  gradstep_mpi *opt = both.sharded;
  add_awkward_sizes(&both, GRADSTEP_F64, GRADSTEP_F64);
  add_awkward_sizes(&both, GRADSTEP_BF16, GRADSTEP_BF16);
  fill_gradients(&both);
  for (size_t k = both.count; k-- > 0;) { /* the first difference is named */
    twin *t = &both.tensors[k];
    if (t->count == 0)
      continue;
    ((char *)t->weights)[t->bytes - 2] ^= is_last_rank();
    expect_refused(opt, text("in \"%s\", but rank %d has weights", t->name,
                             world_size - 1));
  }
  expect_mpi_ok(opt, gradstep_mpi_broadcast(opt));
  recover(&both);
}
END_TEST

START_TEST(weights_differ_after_a_bind_or_a_load) {
  twins both = trained();
  gradstep_mpi *opt = both.sharded;
  float other[10] = {};
  if (is_last_rank())
    expect_mpi_ok(opt, gradstep_mpi_bind_weights(opt, "t1", other));
  expect_refused(opt, "in \"t1\"; gradstep_mpi_broadcast makes them the same");
  expect_mpi_ok(opt,
                gradstep_mpi_bind_weights(opt, "t1", both.tensors[1].weights));
  train_both(&both, 1);

  expect_mpi_ok(opt, gradstep_mpi_save(opt, checkpoint_path()));
  expect_mpi_ok(opt, gradstep_mpi_load(opt, checkpoint_path()));
  if (is_last_rank())
    put(both.tensors[0].weights, GRADSTEP_F32, 0, 5);
  expect_refused(opt, "in \"t0\"");
  free_twins(&both);
}
END_TEST

START_TEST(step_counts_differ) {
  twins both = trained();
  gradstep_mpi *opt = both.sharded;
  if (is_last_rank())
    expect_ok(both.local, gradstep_set_steps(both.local, "t1", 5));
  expect_mpi(opt, gradstep_mpi_save(opt, checkpoint_path()), GRADSTEP_INVALID,
             text("of 1 for \"t1\", but rank %d has a step count of 5",
                  world_size - 1));
  expect_ok(both.local, gradstep_set_steps(both.local, "t1", 1));
  recover(&both);
}
END_TEST

START_TEST(calls_differ) {
  twins both = trained();
  gradstep_mpi *opt = both.sharded;
  expect_mpi(opt,
             is_last_rank() ? gradstep_mpi_save(opt, checkpoint_path())
                            : gradstep_mpi_step(opt),
             GRADSTEP_INVALID,
             text("rank 0 called gradstep_mpi_step, but rank %d called "
                  "gradstep_mpi_save",
                  world_size - 1));
  expect_mpi(opt,
             world_rank == 0 ? gradstep_mpi_save(opt, checkpoint_path())
                             : gradstep_mpi_reset(opt),
             GRADSTEP_INVALID, "rank 1 called gradstep_mpi_reset");
  MPI_Barrier(MPI_COMM_WORLD);
  expect(files_in_folder() == 0, "a file was left");
  recover(&both);
}
END_TEST

START_TEST(a_rank_fails_and_leaves) {
  twins both = trained();
  gradstep_mpi *opt = both.sharded;
  if (is_last_rank()) {
    expect_mpi(opt, gradstep_mpi_add_f32(opt, "lost", nullptr, nullptr, 1),
               GRADSTEP_INVALID, "lost");
    if (_i)
      expect_invalid(both.local, gradstep_set(both.local, "lr", -1), "lr");
  } else {
    expect_mpi(opt, gradstep_mpi_step(opt), GRADSTEP_PEER_FAILED,
               text("rank %d has called gradstep_mpi_destroy; its last error",
                    world_size - 1));
    expect_mpi(opt, gradstep_mpi_save(opt, checkpoint_path()),
               GRADSTEP_PEER_FAILED, _i ? "lr" : "\"lost\"");
  }
  expect_same_weights(&both);
  free_twins(&both);
}
END_TEST

START_TEST(arrays_overlap) {
  twins both = trained();
  gradstep_mpi *opt = both.sharded;
  float *weights = both.tensors[0].weights,
        *gradient = both.tensors[0].gradient;
  expect_mpi(opt, gradstep_mpi_bind_gradient(opt, "t1", weights + 8990),
             GRADSTEP_INVALID,
             "the gradient of \"t1\" and the weights of \"t0\" overlap");
  expect_mpi(opt, gradstep_mpi_bind_weights(opt, "t1", gradient),
             GRADSTEP_INVALID,
             "the weights of \"t1\" and the gradient of \"t0\" overlap");
  expect_mpi(opt, gradstep_mpi_add_f32(opt, "tied", weights, gradient, 1),
             GRADSTEP_INVALID,
             "the weights of \"tied\" and the weights of \"t0\" overlap");

  if (is_last_rank())
    expect_mpi_ok(opt, gradstep_mpi_bind_gradient(opt, "t1", gradient + 1));
  expect_refused(opt,
                 text("rank %d: the gradient of \"t0\" and the gradient of "
                      "\"t1\" overlap",
                      world_size - 1));
  expect_mpi_ok(
      opt, gradstep_mpi_bind_gradient(opt, "t1", both.tensors[1].gradient));
  recover(&both);
}
END_TEST

START_TEST(the_local_optimizer_is_misused) {
  twins both = trained();
  float weights[1] = {}, gradient[1] = {};
  if (is_last_rank()) {
    expect_status(both.local, gradstep_step(both.local), GRADSTEP_PEER_FAILED,
                  "");
    expect_ok(both.local,
              _i ? gradstep_add_f32(both.local, "t2", weights, gradient, 1)
                 : gradstep_bind_gradient(both.local, "t0", nullptr));
  }
  expect_refused(both.sharded, "added or bound through the local optimizer");
  expect_same_weights(&both);
  free_twins(&both);
}
END_TEST

static gradstep_status fail_on_last(const gradstep_config *,
                                    gradstep_span *span) {
  for (size_t i = 0; i < span->count && !is_last_rank(); i++)
    ((float *)span->weights)[i] = 7;
  return is_last_rank() ? GRADSTEP_IO : GRADSTEP_OK;
}

START_TEST(an_algorithm_fails_on_one_rank) {
  static const gradstep_setting lr = {
      .size = sizeof lr, .name = "lr", .initial = 1, .max = 1};
  static const gradstep_algorithm faulty = {.size = sizeof faulty,
                                            .name = "faulty",
                                            .settings = &lr,
                                            .setting_count = 1,
                                            .state_size = gradstep_arrays_size,
                                            .init = gradstep_arrays_init,
                                            .step = fail_on_last,
                                            .reset = gradstep_arrays_init};
  twins both = make_twins(&faulty, MPI_COMM_WORLD);
  add_to_both(&both, 9000, GRADSTEP_F32, GRADSTEP_F32, nullptr);
  expect_mpi(both.sharded, gradstep_mpi_step(both.sharded), GRADSTEP_IO,
             text("rank %d: ", world_size - 1));
  expect_near(*(float *)both.tensors->weights, 7, 0); /* still gathered */
  free_twins(&both);
}
END_TEST

static void expect_not_created(const gradstep_algorithm *algorithm,
                               MPI_Comm comm, const char *words) {
  gradstep_mpi *opt = (gradstep_mpi *)&opt;
  expect_mpi(nullptr, gradstep_mpi_create(&opt, algorithm, comm),
             GRADSTEP_INVALID, words);
  expect(!opt, "the optimizer is not NULL");
}

START_TEST(creating_fails) {
  const gradstep_algorithm *adam = gradstep_adam();
  expect_not_created(adam, MPI_COMM_NULL, "MPI_COMM_NULL");
  expect_not_created(is_last_rank() ? nullptr : adam, MPI_COMM_WORLD,
                     text("rank %d: ", world_size - 1));
  expect_not_created(is_last_rank() ? gradstep_sgd() : adam, MPI_COMM_WORLD,
                     "has the algorithm \"sgd\"");
  gradstep_mpi *opt;
  expect_mpi(nullptr,
             gradstep_mpi_create(is_last_rank() ? nullptr : &opt, adam,
                                 MPI_COMM_WORLD),
             GRADSTEP_INVALID, "is NULL");

  MPI_Comm half, between;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(world_rank % 2), 0, &between);
  expect_not_created(adam, between, "intercommunicator");
  MPI_Comm_free(&between);
  MPI_Comm_free(&half);
}
END_TEST

/* Even on the ranks whose shard of the tensor would be empty. */
START_TEST(bad_tensors_are_refused) {
  twins both = trained();
  gradstep_mpi *opt = both.sharded;
  float w[4], g[4];
  size_t size = sizeof(gradstep_tensor);
  const struct {
    gradstep_tensor tensor;
    const char *words;
  } bad[] = {
      {{0, "x", w, g, 2, GRADSTEP_F32, 0, nullptr, 0, 0}, "size"},
      {{size, nullptr, w, g, 2, GRADSTEP_F32, 0, nullptr, 0, 0}, "name"},
      {{size, "t0", w, g, 2, GRADSTEP_F32, 0, nullptr, 0, 0}, "t0"},
      {{size, "x", nullptr, g, 2, GRADSTEP_F32, 0, nullptr, 0, 0}, "NULL"},
      {{size, "x", w, (char *)g + 1, 2, GRADSTEP_F32, 0, nullptr, 0, 0},
       "align"},
      {{size, "x", w, g, SIZE_MAX, GRADSTEP_F32, 0, nullptr, 0, 0}, "too many"},
      {{size, "x", w, g, 2, 99, 0, nullptr, 0, 0}, "unknown type"},
      {{size, "x", w, nullptr, 2, GRADSTEP_F32, GRADSTEP_F64, nullptr, 0, 0},
       "f64"},
      {{size, "x", w, g, 2, GRADSTEP_F32, 0, "nowhere", 0, 0}, "nowhere"},
      {{size, "x", w, g, 2, GRADSTEP_F32, 0, nullptr, 0, 4}, "whole tensor"},
  };
  for (size_t i = 0; i < COUNT_OF(bad); i++)
    expect_mpi(opt, gradstep_mpi_add(opt, &bad[i].tensor), GRADSTEP_INVALID,
               bad[i].words);
  expect_mpi(opt, gradstep_mpi_add(opt, nullptr), GRADSTEP_INVALID, "NULL");
  expect_mpi(opt, gradstep_mpi_add_f32(opt, "x", w, nullptr, 2),
             GRADSTEP_INVALID, "gradient");
  expect_mpi(opt, gradstep_mpi_bind_weights(opt, "t1", nullptr),
             GRADSTEP_INVALID, "NULL");
  expect_mpi(opt, gradstep_mpi_bind_gradient(opt, "t9", g), GRADSTEP_INVALID,
             "t9");
  expect_mpi(opt, gradstep_mpi_bind_gradient(opt, nullptr, g), GRADSTEP_INVALID,
             "NULL");
  recover(&both);
}
END_TEST

START_TEST(a_null_optimizer_is_refused) {
  const gradstep_status statuses[] = {
      gradstep_mpi_step(nullptr),
      gradstep_mpi_broadcast(nullptr),
      gradstep_mpi_swap_average(nullptr),
      gradstep_mpi_reset(nullptr),
      gradstep_mpi_add_f64(nullptr, "x", nullptr, nullptr, 0),
      gradstep_mpi_add_bf16(nullptr, "x", nullptr, nullptr, 0),
      gradstep_mpi_add_f16(nullptr, "x", nullptr, nullptr, 0),
      gradstep_mpi_bind_weights(nullptr, "x", nullptr),
      gradstep_mpi_bind_gradient(nullptr, "x", nullptr),
      gradstep_mpi_save(nullptr, "x"),
      gradstep_mpi_load(nullptr, "x"),
      gradstep_mpi_save_to(nullptr, nullptr, nullptr),
      gradstep_mpi_load_from(nullptr, nullptr, nullptr),
  };
  for (size_t i = 0; i < COUNT_OF(statuses); i++)
    expect_mpi(nullptr, statuses[i], GRADSTEP_INVALID, "the optimizer is NULL");
  expect(!gradstep_mpi_local(nullptr), "NULL has a local optimizer");
  gradstep_mpi_destroy(nullptr);
}
END_TEST

/* MPI's profiling interface lets this stand in for the real function. A bad
 * count makes MPI itself raise the error, which by default would abort. */
static int exchanges_until_error = -1;

int MPI_Alltoallw(const void *sendbuf, const int sendcounts[],
                  const int sdispls[], const MPI_Datatype sendtypes[],
                  void *recvbuf, const int recvcounts[], const int rdispls[],
                  const MPI_Datatype recvtypes[], MPI_Comm comm) {
  static const int negative[4] = {-1, -1, -1, -1};
  if (exchanges_until_error == 0)
    sendcounts = negative;
  if (exchanges_until_error >= 0)
    exchanges_until_error--;
  return PMPI_Alltoallw(sendbuf, sendcounts, sdispls, sendtypes, recvbuf,
                        recvcounts, rdispls, recvtypes, comm);
}

START_TEST(an_mpi_error_is_returned) {
  twins both = trained();
  exchanges_until_error = _i;
  for (int call = 0; call < 2; call++)
    expect_mpi(both.sharded, gradstep_mpi_step(both.sharded),
               GRADSTEP_PEER_FAILED, "MPI_Alltoallw failed: ");
  free_twins(&both);
}
END_TEST

static gradstep_status before_init;

START_TEST(mpi_must_be_running) {
  expect_mpi(nullptr, before_init, GRADSTEP_INVALID, "call MPI_Init first");
}
END_TEST

void add_tests(TCase *tests) {
  gradstep_mpi *opt;
  before_init = gradstep_mpi_create(&opt, gradstep_adam(), MPI_COMM_WORLD);
  start_ranks(tests);
  tcase_add_test(tests, mpi_must_be_running);
  tcase_add_test(tests, settings_differ);
  tcase_add_test(tests, groups_differ);
  tcase_add_loop_test(tests, tensors_differ, 0, COUNT_OF(odd_tensors));
  tcase_add_test(tests, one_rank_has_no_gradient);
  tcase_add_test(tests, weights_differ);
  tcase_add_test(tests, weights_differ_after_a_bind_or_a_load);
  tcase_add_test(tests, step_counts_differ);
  tcase_add_test(tests, calls_differ);
  tcase_add_loop_test(tests, a_rank_fails_and_leaves, 0, 2);
  tcase_add_test(tests, arrays_overlap);
  tcase_add_loop_test(tests, the_local_optimizer_is_misused, 0, 2);
  tcase_add_test(tests, an_algorithm_fails_on_one_rank);
  tcase_add_test(tests, creating_fails);
  tcase_add_test(tests, bad_tensors_are_refused);
  tcase_add_test(tests, a_null_optimizer_is_refused);
  tcase_add_loop_test(tests, an_mpi_error_is_returned, 0, 2);
}
