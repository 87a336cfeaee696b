/* gradstep against the numbers of PyTorch, Keras and optax. */
#include "reader.h"
#include "replay.h"

static const gradstep_type types[] = {GRADSTEP_F32, GRADSTEP_F64};

/* These hold nothing but the algorithms' own settings. */
static const char *const rule_files[] = {
    "vectors/pytorch.txt", "vectors/keras.txt", "vectors/optax.txt"};

START_TEST(rules_through_the_optimizer) {
  replay_file(rule_files[_i / 2], types[_i % 2], BY_OPTIMIZER);
}
END_TEST

START_TEST(rules_through_the_vtable) {
  replay_file(rule_files[_i / 2], types[_i % 2], BY_VTABLE);
}
END_TEST

START_TEST(whole_steps) {
  replay_file("vectors/step.txt", types[_i], BY_OPTIMIZER);
}
END_TEST

START_TEST(runs_handed_over) {
  replay_file("vectors/handover.txt", types[_i], BY_OPTIMIZER);
}
END_TEST

static bool file_changes(const char *path, const gradstep_algorithm *algorithm,
                         const gradstep_setting *setting) {
  bool found = false, in_algorithm = false;
  reader in;
  open_reader(&in, path);
  while (!found && next_line(&in)) {
    if (accept_word(&in, "create"))
      in_algorithm = accept_word(&in, algorithm->name);
    else if (in_algorithm && accept_word(&in, "set"))
      found = accept_word(&in, setting->name) &&
              read_number(&in) != setting->initial;
  }
  close_reader(&in);
  return found;
}

/* A new algorithm or setting fails here until it has vectors. */
START_TEST(every_setting_has_a_vector) {
  const gradstep_algorithm *algorithm;
  for (size_t a = 0; (algorithm = gradstep_algorithm_at(a)); a++) {
    for (size_t s = 0; s < algorithm->setting_count; s++) {
      bool found = false;
      for (size_t f = 0; f < COUNT_OF(rule_files) && !found; f++)
        found = file_changes(rule_files[f], algorithm, &algorithm->settings[s]);
      expect(found, "no vector changes %s of %s", algorithm->settings[s].name,
             algorithm->name);
    }
  }
}
END_TEST

/* Three steps that tell the frameworks apart, from PyTorch 2.14, Keras 3.15
 * and optax 0.2.8, to nine places. */
static const char *const frameworks[] = {"pytorch", "keras", "optax"};
static const struct {
  const char *algorithm;
  struct {
    const char *name;
    double value;
  } settings[3];
  double weight[COUNT_OF(frameworks)];
} three_steps[] = {
    {"momentum", {{"momentum", 0.9}}, {0.99599, 0.9914, 0.99599}},
    {"nesterov", {{"momentum", 0.9}}, {0.995891, 0.99176, 0.995891}},
    {"adagrad", {{"eps", 0.01}}, {0.949806959, 0.994892139, 0.994892139}},
    {"rmsprop",
     {{"eps", 0.01}, {"alpha", 0.9}},
     {0.878358309, 0.982447380, 0.982447380}},
    {"rmsprop",
     {{"eps", 0.01}, {"alpha", 0.9}, {"momentum", 0.9}},
     {0.773283927, 0.893136150, 0.893136150}},
    {"adadelta",
     {{"eps", 0.01}, {"rho", 0.9}},
     {0.998537796, 0.998537796, 0.998537796}},
    {"adam", {{"eps", 0.01}}, {0.927578217, 0.984130609, 0.927578217}},
    {"adamw",
     {{"eps", 0.01}, {"weight_decay", 0.1}},
     {0.912170951, 0.968332009, 0.912170951}},
};

START_TEST(three_steps_in_each_framework) {
  static const double gradients[] = {0.1, -0.2, 0.05};
  static const double lrs[] = {0.1, 0.05, 0.01};
  for (size_t f = 0; f < COUNT_OF(frameworks); f++) {
    gradstep_optimizer *opt;
    double weight = 1, gradient = 0;
    expect_ok(nullptr,
              gradstep_create(&opt, gradstep_find(three_steps[_i].algorithm)));
    expect_ok(opt, gradstep_follow(opt, frameworks[f]));
    for (size_t s = 0; s < 3 && three_steps[_i].settings[s].name; s++)
      expect_ok(opt, gradstep_set(opt, three_steps[_i].settings[s].name,
                                  three_steps[_i].settings[s].value));
    expect_ok(opt, gradstep_add_f64(opt, "p", &weight, &gradient, 1));
    for (size_t step = 0; step < COUNT_OF(lrs); step++) {
      gradient = gradients[step];
      expect_ok(opt, gradstep_set(opt, "lr", lrs[step]));
      expect_ok(opt, gradstep_step(opt));
    }
    expect_near(weight, three_steps[_i].weight[f], 1e-9);
    gradstep_destroy(opt);
  }
}
END_TEST

/* These have our names but other formulas, so a recipe would mislead. */
START_TEST(lookalikes_have_no_recipe) {
  static const char *const pairs[][2] = {
      {"keras", "adamax"}, {"optax", "nadam"}, {"optax", "radam"}};
  for (size_t i = 0; i < COUNT_OF(pairs); i++) {
    gradstep_optimizer *opt;
    expect_ok(nullptr, gradstep_create(&opt, gradstep_find(pairs[i][1])));
    expect_invalid(opt, gradstep_follow(opt, pairs[i][0]), pairs[i][1]);
    gradstep_destroy(opt);
  }
}
END_TEST

void add_tests(TCase *tests) {
  const int rule_runs = COUNT_OF(rule_files) * COUNT_OF(types);
  tcase_add_loop_test(tests, rules_through_the_optimizer, 0, rule_runs);
  tcase_add_loop_test(tests, rules_through_the_vtable, 0, rule_runs);
  tcase_add_loop_test(tests, whole_steps, 0, COUNT_OF(types));
  tcase_add_loop_test(tests, runs_handed_over, 0, COUNT_OF(types));
  tcase_add_test(tests, every_setting_has_a_vector);
  tcase_add_test(tests, lookalikes_have_no_recipe);
  tcase_add_loop_test(tests, three_steps_in_each_framework, 0,
                      COUNT_OF(three_steps));
}
