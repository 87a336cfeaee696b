#include "trainer.h"

#include <stdlib.h>
#include <string.h>

const format formats[FORMAT_COUNT] = {
    [F32] = {"f32", GRADSTEP_F32, GRADSTEP_F32, ""},
    [F64] = {"f64", GRADSTEP_F64, GRADSTEP_F64, ""},
    [BF16] = {"bf16", GRADSTEP_BF16, GRADSTEP_BF16, ""},
    [F16] = {"f16", GRADSTEP_F16, GRADSTEP_F16, ""},
    [F32_GRADIENT_BF16] = {"f32/bf16", GRADSTEP_F32, GRADSTEP_BF16, ""},
    [F32_GRADIENT_F16] = {"f32/f16", GRADSTEP_F32, GRADSTEP_F16, ""},
    [BF16_GRADIENT_F32] = {"bf16/f32", GRADSTEP_BF16, GRADSTEP_F32, ""},
    [F16_GRADIENT_BF16] = {"f16/bf16", GRADSTEP_F16, GRADSTEP_BF16, ""},
    [BF16_STOCHASTIC] = {"bf16-stochastic", GRADSTEP_BF16, GRADSTEP_BF16,
                         "stochastic_rounding=1"},
    [F16_STOCHASTIC] = {"f16-stochastic", GRADSTEP_F16, GRADSTEP_F16,
                        "stochastic_rounding=1 seed=7"},
    [F32_STATE_16] = {"f32-state16", GRADSTEP_F32, GRADSTEP_F32,
                      "state_bits=16"},
    [F16_STATE_16] = {"f16-state16", GRADSTEP_F16, GRADSTEP_F16,
                      "state_bits=16"},
    [F32_STATE_8] = {"f32-state8", GRADSTEP_F32, GRADSTEP_F32, "state_bits=8"},
    [BF16_STOCHASTIC_STATE_8] = {"bf16-stochastic-state8", GRADSTEP_BF16,
                                 GRADSTEP_BF16,
                                 "stochastic_rounding=1 state_bits=8"},
    [BF16_STOCHASTIC_STATE_16] = {"bf16-stochastic-state16", GRADSTEP_BF16,
                                  GRADSTEP_BF16,
                                  "stochastic_rounding=1 state_bits=16"},
    [BF16_STATE_8] = {"bf16-state8", GRADSTEP_BF16, GRADSTEP_BF16,
                      "state_bits=8"},
};

const recipe recipes[RECIPE_COUNT] = {
    {"sgd", ""},
    {"sgd", "weight_decay=0.1 decoupled_weight_decay=1 maximize=1"},
    {"momentum", "dampening=0.25"},
    {"momentum", "ema_momentum=1"},
    {"nesterov", ""},
    {"nesterov", "lr_inside=1"},
    {"adagrad", ""},
    {"adagrad", "lr_decay=0.1 initial_accumulator_value=0.1 eps_inside=1"},
    {"rmsprop", ""},
    {"rmsprop", "centered=1 momentum=0.9"},
    {"rmsprop", "momentum=0.5 lr_inside=1 eps_inside=1"},
    {"adadelta", ""},
    {"adam", ""},
    {"adam", "amsgrad=1 weight_decay=0.1"},
    {"adam", "eps_inside=1 bias_correction=0"},
    {"adam", "eps_uncorrected=1 maximize=1"},
    {"adamw", ""},
    {"adamax", ""},
    {"nadam", ""},
    {"radam", ""},
    {"radam", "beta2=0.9 weight_decay=0.1 decoupled_weight_decay=1"},
    {"lion", ""},
};

trainer *start(const gradstep_algorithm *algorithm, int format,
               const char *settings) {
  trainer *t = allocate(1, sizeof *t);
  t->algorithm = algorithm;
  t->format = &formats[format];
  expect_ok(nullptr, gradstep_create(&t->opt, algorithm));
  note_case("%s in %s, %s", algorithm->name, t->format->name, settings);
  configure(t, nullptr, t->format->settings);
  configure(t, nullptr, settings);
  return t;
}

trainer *start_recipe(const recipe *recipe, int format, const char *settings) {
  if (strstr(recipe->settings, "centered=1") &&
      strstr(formats[format].settings, "state_bits"))
    return nullptr;
  trainer *t = start(gradstep_find(recipe->algorithm), format, "");
  note_case("%s in %s, %s %s", recipe->algorithm, t->format->name,
            recipe->settings, settings);
  configure(t, nullptr, recipe->settings);
  configure(t, nullptr, settings);
  return t;
}

void finish(trainer *t) {
  gradstep_destroy(t->opt);
  for (size_t i = 0; i < t->count; i++) {
    free(t->memory[i][0]);
    free(t->memory[i][1]);
  }
  free(t);
}

void configure(trainer *t, const char *group, const char *settings) {
  while (*(settings += strspn(settings, " "))) {
    char name[64] = "", *end;
    size_t length = strcspn(settings, "=");
    expect(settings[length] && length < sizeof name, "bad \"%s\"", settings);
    memcpy(name, settings, length);
    double value = strtod(settings + length + 1, &end);
    expect_ok(t->opt, gradstep_group_set(t->opt, group, name, value));
    settings = end;
  }
}

double setting_of(trainer *t, const char *group, const char *setting) {
  double value;
  expect_ok(t->opt, gradstep_group_get(t->opt, group, setting, &value));
  return value;
}

static void *new_array(const trainer *t, gradstep_type type, size_t count,
                       void **memory) {
  *memory = allocate(t->offset + count, gradstep_type_size(type));
  return (char *)*memory + t->offset * gradstep_type_size(type);
}

gradstep_tensor *add_as(trainer *t, gradstep_tensor tensor) {
  expect(t->count < MAX_TENSORS, "too many tensors");
  if (!tensor.type) {
    tensor.type = t->format->type;
    tensor.gradient_type = t->format->gradient_type;
  }
  void **memory = t->memory[t->count];
  tensor.size = sizeof tensor;
  tensor.weights = new_array(t, tensor.type, tensor.count, &memory[0]);
  tensor.gradient =
      new_array(t, tensor.gradient_type, tensor.count, &memory[1]);
  expect_ok(t->opt, gradstep_add(t->opt, &tensor));
  t->tensors[t->count] = tensor;
  return &t->tensors[t->count++];
}

gradstep_tensor *add(trainer *t, const char *name, size_t count) {
  return add_as(t, (gradstep_tensor){.name = name, .count = count});
}

gradstep_tensor *add_random(trainer *t, const char *name, size_t count) {
  gradstep_tensor *x = add(t, name, count);
  randomize_weights(x);
  return x;
}

double value_at(gradstep_type type, const void *array, size_t i) {
  if (type == GRADSTEP_F64)
    return ((const double *)array)[i];
  if (type == GRADSTEP_F32)
    return ((const float *)array)[i];
  float value;
  expect_ok(nullptr, gradstep_convert(&value, GRADSTEP_F32,
                                      (const uint16_t *)array + i, type, 1));
  return value;
}

void set_value(gradstep_type type, void *array, size_t i, double value) {
  float narrow = (float)value;
  if (type == GRADSTEP_F64)
    ((double *)array)[i] = value;
  else if (type == GRADSTEP_F32)
    ((float *)array)[i] = narrow;
  else
    expect_ok(nullptr, gradstep_convert((uint16_t *)array + i, type, &narrow,
                                        GRADSTEP_F32, 1));
}

double weight(const gradstep_tensor *x, size_t i) {
  return value_at(x->type, x->weights, i);
}

double gradient(const gradstep_tensor *x, size_t i) {
  return value_at(x->gradient_type, x->gradient, i);
}

void set_weight(const gradstep_tensor *x, size_t i, double value) {
  set_value(x->type, x->weights, i, value);
}

void set_gradient(const gradstep_tensor *x, size_t i, double value) {
  set_value(x->gradient_type, x->gradient, i, value);
}

void fill_weights(const gradstep_tensor *x, double value) {
  for (size_t i = 0; i < x->count; i++)
    set_weight(x, i, value);
}

void fill_gradient(const gradstep_tensor *x, double value) {
  for (size_t i = 0; i < x->count; i++)
    set_gradient(x, i, value);
}

static void randomize(const gradstep_tensor *x, gradstep_type type, void *array,
                      uint64_t seed) {
  for (const char *c = x->name; *c; c++)
    seed = random_bits(&(rng){seed}) + (unsigned char)*c;
  seed = random_bits(&(rng){seed}) + x->first;
  for (size_t i = 0; i < x->count; i++)
    set_value(type, array, i, random_between(&(rng){seed + i}, -1, 1));
}

void randomize_weights(const gradstep_tensor *x) {
  randomize(x, x->type, x->weights, UINT64_MAX);
}

void randomize_gradients(trainer *t, uint64_t seed) {
  for (const gradstep_tensor *x = t->tensors; x < t->tensors + t->count; x++)
    randomize(x, x->gradient_type, x->gradient, seed);
}

void step(trainer *t) { expect_ok(t->opt, gradstep_step(t->opt)); }

double step_with(trainer *t, double value) {
  for (size_t i = 0; i < t->count; i++)
    fill_gradient(&t->tensors[i], value);
  step(t);
  return weight(t->tensors, 0);
}

void train(trainer *t, uint64_t first, uint64_t end) {
  for (uint64_t seed = first; seed < end; seed++) {
    randomize_gradients(t, seed);
    step(t);
  }
}

void copy_weights(trainer *to, const trainer *from) {
  for (gradstep_tensor *x = to->tensors; x < to->tensors + to->count; x++)
    for (const gradstep_tensor *y = from->tensors;
         y < from->tensors + from->count; y++)
      if (strcmp(x->name, y->name) == 0)
        for (size_t i = 0; i < y->count; i++)
          if (y->first + i >= x->first && y->first + i < x->first + x->count)
            set_weight(x, y->first + i - x->first, weight(y, i));
}
