/* Where other frameworks differ from the defaults, which are PyTorch's. */
#include <string.h>

#include "algorithms/algorithms.h"

enum framework { PYTORCH, KERAS, OPTAX, FRAMEWORK_COUNT };
static const char *const frameworks[] = {"pytorch", "keras", "optax"};

static const struct recipe {
  enum framework framework;
  const char *algorithm;
  struct change {
    const char *setting;
    double value;
  } changes[5];
} recipes[] = {
    {KERAS, "sgd", {{"lr", 1e-2}, {"lr_inside", 1}}},
    {KERAS, "momentum", {{"lr", 1e-2}, {"lr_inside", 1}}},
    {KERAS, "nesterov", {{"lr", 1e-2}, {"lr_inside", 1}}},
    {KERAS,
     "adagrad",
     {{"lr", 1e-3},
      {"initial_accumulator_value", 0.1},
      {"eps", 1e-7},
      {"eps_inside", 1}}},
    {KERAS,
     "rmsprop",
     {{"lr", 1e-3},
      {"alpha", 0.9},
      {"eps", 1e-7},
      {"eps_inside", 1},
      {"lr_inside", 1}}},
    {KERAS, "adadelta", {{"lr", 1e-3}, {"rho", 0.95}, {"eps", 1e-7}}},
    {KERAS, "adam", {{"eps", 1e-7}, {"eps_uncorrected", 1}}},
    {KERAS,
     "adamw",
     {{"eps", 1e-7}, {"eps_uncorrected", 1}, {"weight_decay", 4e-3}}},
    {KERAS, "nadam", {{"lr", 1e-3}, {"eps", 1e-7}, {"momentum_decay", 1}}},
    {KERAS, "lion", {{"lr", 1e-3}, {"weight_decay", 0}}},

    {OPTAX, "sgd", {{}}},
    {OPTAX, "momentum", {{}}},
    {OPTAX, "nesterov", {{}}},
    {OPTAX,
     "adagrad",
     {{"initial_accumulator_value", 0.1}, {"eps", 1e-7}, {"eps_inside", 1}}},
    {OPTAX, "rmsprop", {{"alpha", 0.9}, {"eps_inside", 1}, {"lr_inside", 1}}},
    {OPTAX, "adadelta", {{}}},
    {OPTAX, "adam", {{}}},
    {OPTAX, "adamw", {{"weight_decay", 1e-4}}},
    {OPTAX, "adamax", {{}}},
    {OPTAX, "lion", {{}}},
};

static const struct recipe *find_recipe(enum framework framework,
                                        const char *algorithm) {
  for (size_t i = 0; i < COUNT(recipes); i++)
    if (recipes[i].framework == framework &&
        strcmp(recipes[i].algorithm, algorithm) == 0)
      return &recipes[i];
  return nullptr;
}

gradstep_status gradstep_apply_recipe(struct sentence *why,
                                      const char *framework,
                                      gradstep_config *config,
                                      double *clip_eps) {
  TRY(gradstep_check_name(why, "framework", framework));
  enum framework which = PYTORCH;
  while (which < FRAMEWORK_COUNT && strcmp(frameworks[which], framework) != 0)
    which++;
  if (which == FRAMEWORK_COUNT)
    return REFUSE(why,
                  "there is no framework " NAME
                  ": there are pytorch, keras and optax",
                  framework);

  const gradstep_algorithm *algorithm = config->algorithm;
  const struct recipe *recipe = find_recipe(which, algorithm->name);
  if (!gradstep_is_builtin(algorithm) || (which != PYTORCH && !recipe))
    return REFUSE(why, "there is no %s recipe for " NAME, framework,
                  algorithm->name);
  if (!recipe)
    return GRADSTEP_OK;

  *clip_eps = 0;
  if (which == KERAS)
    TRY(gradstep_config_set(config, "decoupled_weight_decay", 1));
  for (size_t i = 0; i < COUNT(recipe->changes) && recipe->changes[i].setting;
       i++)
    TRY(gradstep_config_set(config, recipe->changes[i].setting,
                            recipe->changes[i].value));
  return GRADSTEP_OK;
}
