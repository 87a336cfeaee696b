#include "replay.h"

#include "reader.h"

#include <math.h>
#include <string.h>

/* The shape of vectors/inputs.txt, as in make/script.py. */
constexpr int STEPS = 100;
constexpr int COUNT = 21;
constexpr int WIDTH = 3;
constexpr int LISTED_ROWS = 5;

typedef struct {
  double lr_factor;
  size_t rows[LISTED_ROWS];
  double gradient[COUNT];
} input;

/* A value for each weight. The tensors are consecutive slices of it. */
typedef union {
  float f32[COUNT];
  double f64[COUNT];
} array;

/* What lasts for one case. */
typedef struct {
  char title[128];
  gradstep_optimizer *opt;
  const gradstep_algorithm *algorithm;
  array weights, gradient;
  array state[GRADSTEP_MAX_ARRAYS]; /* BY_VTABLE only */
  size_t added;                     /* weights that are in a tensor */
  size_t step;                      /* inputs used */
  size_t rows[LISTED_ROWS];
  double base_lr; /* 0 unless lr varies */
  bool scheduled;
  double lr_scales[STEPS];
} trial;

typedef struct {
  reader in;
  gradstep_type type;
  replay_route route;
  double start[COUNT];
  input inputs[STEPS];
  trial now;
  int compared, missed;
  double worst;
  int worst_line;
} replay;

static double get(const replay *r, const array *a, size_t i) {
  return r->type == GRADSTEP_F32 ? a->f32[i] : a->f64[i];
}

static void put(const replay *r, array *a, size_t i, double value) {
  if (r->type == GRADSTEP_F32)
    a->f32[i] = (float)value;
  else
    a->f64[i] = value;
}

static void *slice(const replay *r, array *a, size_t first) {
  return (char *)a + first * gradstep_type_size(r->type);
}

static void ok(replay *r, gradstep_status status) {
  if (status != GRADSTEP_OK)
    fail_line(&r->in, "%s: %s%s", r->now.title, gradstep_error(r->now.opt),
              gradstep_error(nullptr));
}

static double setting(replay *r, const char *name) {
  double value;
  ok(r, gradstep_get(r->now.opt, name, &value));
  return value;
}

static gradstep_tensor tensor_at(replay *r, size_t index) {
  gradstep_tensor tensor = {.size = sizeof tensor};
  ok(r, gradstep_tensor_at(r->now.opt, index, &tensor));
  return tensor;
}

/* ---- Setting up --------------------------------------------------------- */

static void begin_case(replay *r) {
  gradstep_destroy(r->now.opt);
  r->now = (trial){};
  snprintf(r->now.title, sizeof r->now.title, "%s", r->in.rest);
  *r->in.rest = '\0';
  for (size_t i = 0; i < COUNT; i++)
    put(r, &r->now.weights, i, r->start[i]);
}

static void create(replay *r) {
  r->now.algorithm = gradstep_find(read_word(&r->in));
  ok(r, gradstep_create(&r->now.opt, r->now.algorithm));
}

static void follow(replay *r) {
  ok(r, gradstep_follow(r->now.opt, read_word(&r->in)));
}

static void add_group(replay *r) {
  ok(r, gradstep_add_group(r->now.opt, read_word(&r->in)));
}

static void set(replay *r) {
  const char *name = read_word(&r->in);
  double value = read_number(&r->in);
  ok(r, gradstep_group_set(r->now.opt, optional_word(&r->in), name, value));
}

static void add_tensor(replay *r) {
  gradstep_tensor tensor = {.size = sizeof tensor,
                            .weights = slice(r, &r->now.weights, r->now.added),
                            .gradient =
                                slice(r, &r->now.gradient, r->now.added),
                            .type = r->type};
  tensor.name = read_word(&r->in);
  tensor.count = *r->in.rest ? (size_t)read_number(&r->in) : COUNT;
  tensor.group = optional_word(&r->in);
  if (tensor.count > COUNT - r->now.added)
    fail_line(&r->in, "the tensors have over %d weights", COUNT);
  r->now.added += tensor.count;
  ok(r, gradstep_add(r->now.opt, &tensor));
}

static void freeze(replay *r) {
  ok(r, gradstep_bind_gradient(r->now.opt, tensor_at(r, 0).name, nullptr));
}

static void thaw(replay *r) {
  ok(r, gradstep_bind_gradient(r->now.opt, tensor_at(r, 0).name,
                               &r->now.gradient));
}

static void make_sparse(replay *r) {
  ok(r, gradstep_bind_rows(r->now.opt, tensor_at(r, 0).name, r->now.rows,
                           LISTED_ROWS, &r->now.gradient, WIDTH));
}

static void vary_lr(replay *r) { r->now.base_lr = setting(r, "lr"); }

static double lr_scale(const char *kind, uint64_t step, const double *a) {
  uint64_t warmup = (uint64_t)a[0], length = (uint64_t)a[1];
  if (strcmp(kind, "constant") == 0)
    return gradstep_schedule_constant(step, warmup);
  if (strcmp(kind, "linear") == 0)
    return gradstep_schedule_linear(step, warmup, length, a[2]);
  if (strcmp(kind, "cosine") == 0)
    return gradstep_schedule_cosine(step, warmup, length, a[2]);
  if (strcmp(kind, "step") == 0)
    return gradstep_schedule_step(step, warmup, length, a[2]);
  if (strcmp(kind, "exponential") == 0)
    return gradstep_schedule_exponential(step, warmup, a[1]);
  expect(strcmp(kind, "wsd") == 0, "no schedule is called %s", kind);
  return gradstep_schedule_wsd(step, warmup, length, (uint64_t)a[2], a[3]);
}

static void schedule(replay *r) {
  const char *kind = read_word(&r->in);
  double arguments[4] = {};
  for (size_t i = 0; i < COUNT_OF(arguments) && *r->in.rest; i++)
    arguments[i] = read_number(&r->in);
  for (size_t step = 0; step < STEPS; step++)
    r->now.lr_scales[step] = lr_scale(kind, step, arguments);
  r->now.scheduled = true;
}

static void resume(replay *r) {
  r->now.step = (size_t)read_number(&r->in);
  ok(r, gradstep_set_steps(r->now.opt, tensor_at(r, 0).name, r->now.step));
}

static void write_array(replay *r) {
  const char *name = read_word(&r->in);
  array values = {};
  for (size_t i = 0; i < COUNT; i++)
    put(r, &values, i, read_number(&r->in));
  if (strcmp(name, "weights") == 0)
    r->now.weights = values;
  else
    ok(r, gradstep_write_state(r->now.opt, tensor_at(r, 0).name, name, r->type,
                               &values, COUNT));
}

/* ---- Stepping ----------------------------------------------------------- */

static void load_next_input(replay *r) {
  trial *now = &r->now;
  if (now->step >= STEPS)
    fail_line(&r->in, "there are inputs for only %d steps", STEPS);
  const input *next = &r->inputs[now->step];
  if (now->base_lr != 0)
    ok(r, gradstep_set(now->opt, "lr", now->base_lr * next->lr_factor));
  if (now->scheduled)
    ok(r, gradstep_set(now->opt, "lr_scale", now->lr_scales[now->step]));
  double loss_scale = setting(r, "loss_scale");
  for (size_t i = 0; i < COUNT; i++)
    put(r, &now->gradient, i, next->gradient[i] * loss_scale);
  memcpy(now->rows, next->rows, sizeof now->rows);
  now->step++;
}

/* The optimizer only holds the settings here. */
static void step_by_vtable(replay *r) {
  const gradstep_algorithm *algorithm = r->now.algorithm;
  gradstep_config config = {.size = sizeof config};
  ok(r, gradstep_config_init(&config, algorithm));
  for (size_t i = 0; i < algorithm->setting_count; i++) {
    const char *name = algorithm->settings[i].name;
    ok(r, gradstep_config_set(&config, name, setting(r, name)));
  }
  gradstep_span span = {.size = sizeof span,
                        .type = r->type,
                        .count = COUNT,
                        .weights = &r->now.weights,
                        .gradient = &r->now.gradient,
                        .state = r->now.state,
                        .step = r->now.step};
  ok(r, algorithm->state_size(&config, r->type, COUNT, &span.state_size));
  expect(span.state_size <= sizeof r->now.state, "the state is too large");
  if (span.step == 1)
    ok(r, algorithm->init(&config, &span));
  ok(r, algorithm->step(&config, &span));
}

static void run(replay *r) {
  for (size_t left = (size_t)read_number(&r->in); left > 0; left--) {
    load_next_input(r);
    if (r->route == BY_VTABLE)
      step_by_vtable(r);
    else
      ok(r, gradstep_step(r->now.opt));
  }
}

static void overflow(replay *r) {
  load_next_input(r);
  put(r, &r->now.gradient, COUNT - 1, INFINITY);
  if (gradstep_step(r->now.opt) != GRADSTEP_SKIPPED)
    fail_line(&r->in, "%s: the step was not skipped", r->now.title);
}

/* ---- Comparing ---------------------------------------------------------- */

static void judge(replay *r, const char *name, double error, double allowed) {
  r->compared++;
  if (error > r->worst) {
    r->worst = error;
    r->worst_line = r->in.line;
  }
  if (!(error <= allowed)) {
    r->missed++;
    printf("%s:%d: %s: %s is off by %.2g\n", r->in.path, r->in.line,
           r->now.title, name, error);
  }
}

static array read_state(replay *r, const char *name) {
  array values = {};
  for (size_t t = 0, first = 0; first < COUNT; t++) {
    gradstep_tensor tensor = tensor_at(r, t);
    ok(r, gradstep_read_state(r->now.opt, tensor.name, name, r->type,
                              slice(r, &values, first), tensor.count));
    first += tensor.count;
  }
  return values;
}

static void expect_array(replay *r) {
  const char *name = read_word(&r->in);
  array ours = r->now.weights;
  size_t count = COUNT;
  if (strcmp(name, "norm") == 0) {
    put(r, &ours, 0, gradstep_grad_norm(r->now.opt));
    count = 1;
  } else if (strcmp(name, "weights") != 0) {
    ours = read_state(r, name);
  }
  double gap = 0, size = 0;
  for (size_t i = 0; i < count; i++) {
    double theirs = read_number(&r->in), value = get(r, &ours, i);
    gap = fmax(gap, isnan(value) ? INFINITY : fabs(value - theirs));
    size = fmax(size, fabs(theirs));
  }
  judge(r, name, gap / size, r->type == GRADSTEP_F32 ? 1e-5 : 1e-12);
}

static void expect_setting(replay *r) {
  const char *name = read_word(&r->in);
  judge(r, name, fabs(setting(r, name) - read_number(&r->in)), 0);
}

static void expect_steps(replay *r) {
  uint64_t steps;
  ok(r, gradstep_get_steps(r->now.opt, read_word(&r->in), &steps));
  judge(r, "the step count", fabs((double)steps - read_number(&r->in)), 0);
}

/* ---- The file ----------------------------------------------------------- */

static const struct {
  const char *name;
  void (*perform)(replay *);
} commands[] = {
    {"case", begin_case},
    {"create", create},
    {"follow", follow},
    {"group", add_group},
    {"set", set},
    {"tensor", add_tensor},
    {"freeze", freeze},
    {"thaw", thaw},
    {"sparse", make_sparse},
    {"vary-lr", vary_lr},
    {"schedule", schedule},
    {"resume", resume},
    {"write", write_array},
    {"run", run},
    {"overflow", overflow},
    {"expect", expect_array},
    {"expect-setting", expect_setting},
    {"expect-steps", expect_steps},
};

static void perform_line(replay *r) {
  if (accept_word(&r->in, r->type == GRADSTEP_F32 ? "f64" : "f32"))
    return;
  accept_word(&r->in, r->type == GRADSTEP_F32 ? "f32" : "f64");
  for (size_t i = 0; i < COUNT_OF(commands); i++) {
    if (accept_word(&r->in, commands[i].name)) {
      commands[i].perform(r);
      end_line(&r->in);
      return;
    }
  }
  fail_line(&r->in, "unknown command");
}

static void read_inputs(replay *r) {
  reader in;
  open_reader(&in, "vectors/inputs.txt");
  if (!next_line(&in) || !accept_word(&in, "start"))
    fail_line(&in, "the first weights are missing");
  for (size_t i = 0; i < COUNT; i++)
    r->start[i] = read_number(&in);
  for (input *next = r->inputs; next < r->inputs + STEPS; next++) {
    if (!next_line(&in) || !accept_word(&in, "input"))
      fail_line(&in, "an input is missing");
    next->lr_factor = read_number(&in);
    for (size_t i = 0; i < LISTED_ROWS; i++)
      next->rows[i] = (size_t)read_number(&in);
    for (size_t i = 0; i < COUNT; i++)
      next->gradient[i] = read_number(&in);
    end_line(&in);
  }
  close_reader(&in);
}

void replay_file(const char *path, gradstep_type type, replay_route route) {
  replay r = {.type = type, .route = route};
  read_inputs(&r);
  open_reader(&r.in, path);
  while (next_line(&r.in))
    perform_line(&r);
  close_reader(&r.in);
  gradstep_destroy(r.now.opt);

  printf("%s, %s, %s: %d checks, worst %.2g at line %d\n", path,
         type == GRADSTEP_F32 ? "f32" : "f64",
         route == BY_VTABLE ? "vtable" : "optimizer", r.compared, r.worst,
         r.worst_line);
  fflush(stdout);
  expect(r.compared > 0, "%s checks nothing", path);
  expect(r.missed == 0, "%s: %d of %d checks missed", path, r.missed,
         r.compared);
}
