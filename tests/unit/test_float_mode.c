/* The caller's floating-point mode changes no result, and is left as found. */
#include "inspect.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

/* C can't reach the flush and trap bits, so these go to the register. */
#if defined(__x86_64__)
constexpr int FLUSH = 0x8040;
constexpr int TRAPS = 0x1f80;
/* Not _mm_getcsr: Clang can merge two calls to a function that holds it. */
static uint64_t control(void) {
  uint32_t bits;
  __asm__ volatile("stmxcsr %0" : "=m"(bits));
  return bits;
}
static void set_control(uint64_t bits) {
  const uint32_t low = (uint32_t)bits;
  __asm__ volatile("ldmxcsr %0" : : "m"(low) : "memory");
}
#elif defined(__aarch64__)
constexpr int FLUSH = 1 << 24;
constexpr int TRAPS = 0x9f00;
static uint64_t control(void) {
  uint64_t bits;
  __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
static void set_control(uint64_t bits) {
  __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory");
}
#else
constexpr int FLUSH = 0;
constexpr int TRAPS = 0;
static uint64_t control(void) { return 0; }
static void set_control(uint64_t bits) { (void)bits; }
#endif

static const struct {
  int rounding;
  uint64_t flipped; /* bits of the control register */
} modes[] = {{FE_UPWARD, 0},
             {FE_DOWNWARD, 0},
             {FE_TOWARDZERO, 0},
             {FE_TONEAREST, FLUSH},
             {FE_TONEAREST, TRAPS}};
constexpr int USUAL = -1;

static fenv_t usual;
static uint64_t usual_control, entered;
static int rounding;

static void enter(int mode) {
  ck_assert(fegetenv(&usual) == 0 && feclearexcept(FE_ALL_EXCEPT) == 0);
  usual_control = control();
  if (mode != USUAL) {
    (void)fesetround(modes[mode].rounding);
    set_control(control() ^ modes[mode].flipped);
  }
  rounding = fegetround();
  entered = control();
}

static void leave(const char *call) {
  bool kept = control() == entered && fegetround() == rounding &&
              !fetestexcept(FE_ALL_EXCEPT);
  ck_assert(fesetenv(&usual) == 0);
  set_control(usual_control); /* MinGW's fesetenv leaves the traps on */
  expect(kept, "%s changed the mode or raised a flag", call);
}

/* Only the library runs in the mode, never the test's own arithmetic. */
#define in_mode(mode, statement)                                               \
  do {                                                                         \
    enter(mode);                                                               \
    statement;                                                                 \
    leave(#statement);                                                         \
  } while (0)
#define ok_in_mode(mode, opt, call)                                            \
  do {                                                                         \
    gradstep_status status_in_mode;                                            \
    in_mode(mode, status_in_mode = (call));                                    \
    expect_ok(opt, status_in_mode);                                            \
  } while (0)

static void write_thirds(int mode, trainer *t, const char *array) {
  gradstep_tensor *x = t->tensors;
  gradstep_type type = x->type == GRADSTEP_F64 ? GRADSTEP_F64 : GRADSTEP_F32;
  void *values = allocate(x->count, sizeof(double));
  for (size_t i = 0; i < x->count; i++)
    set_value(type, values, i, i ? (double)i / 3 : 1e-40);
  ok_in_mode(mode, t->opt,
             gradstep_write_state(t->opt, "w", array, type, values, x->count));
  ok_in_mode(mode, t->opt,
             gradstep_read_state(t->opt, "w", array, type, values, x->count));
  free(values);
}

static buffer run_in(int mode, int f) {
  trainer *t = start(gradstep_adamw(), f, EVERY_STAGE);
  gradstep_tensor *x = add_random(t, "w", 300), *table = add(t, "table", 6);
  const size_t rows[] = {1, 1, 1};
  const double third = 1.0 / 3;
  ok_in_mode(mode, t->opt,
             gradstep_bind_rows(t->opt, "table", rows, 3, table->gradient, 2));
  ok_in_mode(mode, t->opt, gradstep_set(t->opt, "lr", third));
  write_thirds(mode, t, "exp_avg_sq");
  write_thirds(mode, t, "master");

  for (uint64_t s = 0; s < 4; s++) {
    randomize_gradients(t, s);
    set_gradient(x, 0, 1e-40);
    set_gradient(x, 1, 1e-30);
    set_gradient(x, 2, 1e-7);
    ok_in_mode(mode, t->opt, gradstep_step(t->opt));
  }
  buffer result = {};
  double norm = gradstep_grad_norm(t->opt);
  write_buffer(&result, &norm, sizeof norm);
  ok_in_mode(mode, t->opt, gradstep_swap_average(t->opt));
  write_buffer(&result, x->weights, x->count * gradstep_type_size(x->type));
  ok_in_mode(mode, t->opt, gradstep_swap_average(t->opt));

  gradstep_status status;
  set_gradient(x, 7, NAN);
  in_mode(mode, status = gradstep_step(t->opt));
  ck_assert_int_eq(status, GRADSTEP_SKIPPED);
  configure(t, nullptr, "max_grad_norm=0");
  set_gradient(x, 7, NAN);
  in_mode(mode, status = gradstep_step(t->opt));
  ck_assert_int_eq(status, GRADSTEP_NONFINITE);

  buffer saved = checkpoint_of(t);
  ok_in_mode(mode, t->opt, load_bytes(t, saved));
  free(saved.data);
  buffer contents = snapshot_of(t);
  write_buffer(&result, contents.data, contents.size);
  free(contents.data);
  finish(t);
  return result;
}

START_TEST(the_optimizer_ignores_the_mode) {
  for (int f = 0; f < FORMAT_COUNT; f++)
    expect_same(run_in(_i, f), run_in(USUAL, f));
}
END_TEST

static buffer call_plain_functions(int mode, const char *algorithm) {
  float weights[] = {1, 2, 3}, state[3 * GRADSTEP_MAX_ARRAYS] = {};
  const float gradients[] = {0.3F, 1e-40F, 1e-6F};
  gradstep_config config = {.size = sizeof config};
  gradstep_span span = {.size = sizeof span,
                        .type = GRADSTEP_F32,
                        .count = 3,
                        .weights = weights,
                        .gradient = gradients,
                        .state = state,
                        .state_size = sizeof state,
                        .step = 7};
  ok_in_mode(mode, nullptr,
             gradstep_config_init(&config, gradstep_find(algorithm)));
  if (config.algorithm == gradstep_adagrad())
    ok_in_mode(mode, nullptr,
               gradstep_config_set(&config, "initial_accumulator_value", 0.7));
  ok_in_mode(mode, nullptr, config.algorithm->init(&config, &span));
  ok_in_mode(mode, nullptr, config.algorithm->step(&config, &span));

  uint16_t halves[3];
  ok_in_mode(
      mode, nullptr,
      gradstep_convert(halves, GRADSTEP_F16, gradients, GRADSTEP_F32, 3));
  double factors[6];
  in_mode(mode, factors[0] = gradstep_schedule_constant(0, 3));
  in_mode(mode, factors[1] = gradstep_schedule_linear(5, 3, 10, 0.1));
  in_mode(mode, factors[2] = gradstep_schedule_cosine(5, 3, 10, 0.1));
  in_mode(mode, factors[3] = gradstep_schedule_step(50, 3, 7, 0.9));
  in_mode(mode, factors[4] = gradstep_schedule_exponential(1040, 0, 0.5));
  in_mode(mode, factors[5] = gradstep_schedule_wsd(8, 3, 10, 3, 0.1));

  buffer result = {};
  write_buffer(&result, weights, sizeof weights);
  write_buffer(&result, state, sizeof state);
  write_buffer(&result, halves, sizeof halves);
  write_buffer(&result, factors, sizeof factors);
  return result;
}

START_TEST(functions_without_an_optimizer_ignore_the_mode) {
  for (int r = 0; r < RECIPE_COUNT; r++)
    expect_same(call_plain_functions(_i, recipes[r].algorithm),
                call_plain_functions(USUAL, recipes[r].algorithm));
}
END_TEST

static trainer *run_threaded(int mode) {
  trainer *t = start(gradstep_adam(), F32, "max_grad_norm=1");
  add(t, "w", 200000);
  ok_in_mode(mode, t->opt, gradstep_set_threads(t->opt, 3));
  randomize_gradients(t, 0);
  ok_in_mode(mode, t->opt, gradstep_step(t->opt));
  return t;
}

START_TEST(workers_ignore_the_mode_that_they_inherit) {
  trainer *odd = run_threaded(_i), *plain = run_threaded(USUAL);
  expect_same(checkpoint_of(odd), checkpoint_of(plain));
  finish(odd);
  finish(plain);
}
END_TEST

START_TEST(flags_raised_by_the_caller_stay_raised) {
  trainer *t = start(gradstep_adam(), F32, "");
  add(t, "w", 3);
  volatile float zero = 0, quotient = 1 / zero;
  step_with(t, 1);
  ck_assert(isinf(quotient) && fetestexcept(FE_DIVBYZERO));
  finish(t);
}
END_TEST

/* Unflushed, 0.9 times the least subnormal rounds back to it, for ever, and
 * many CPUs take a hundred cycles over each such product. */
START_TEST(a_fading_moment_reaches_zero_without_being_subnormal) {
  trainer *t = start(gradstep_adam(), _i, _i == F64 ? "beta1=0.6" : "");
  gradstep_tensor *x = add(t, "w", 1);
  step_with(t, 1);
  fill_gradient(x, 0);
  for (int s = 0; s < 2000; s++) {
    ok_in_mode(USUAL, t->opt, gradstep_step(t->opt));
    double moment = state_at(t, x, "exp_avg", 0);
    expect(moment == 0 || moment >= (_i == F64 ? DBL_MIN : FLT_MIN),
           "the moment is %g after %d steps", moment, s);
  }
  expect_near(state_at(t, x, "exp_avg", 0), 0, 0);
  finish(t);
}
END_TEST

START_TEST(a_subnormal_gradient_counts_as_zero) {
  trainer *t = start(gradstep_sgd(), _i, "lr=1e30");
  add(t, "w", 1);
  expect_near(step_with(t, _i == F64 ? 1e-310 : 1e-40), 0, 0);
  finish(t);
}
END_TEST

void add_tests(TCase *tests) {
  const int count = COUNT_OF(modes);
  tcase_add_loop_test(tests, the_optimizer_ignores_the_mode, 0, count);
  tcase_add_loop_test(tests, functions_without_an_optimizer_ignore_the_mode, 0,
                      count);
  tcase_add_loop_test(tests, workers_ignore_the_mode_that_they_inherit, 0,
                      count);
  tcase_add_test(tests, flags_raised_by_the_caller_stay_raised);
  add_for_formats(tests, a_fading_moment_reaches_zero_without_being_subnormal);
  add_for_f32_and_f64(tests, a_subnormal_gradient_counts_as_zero);
}
