/* Checking algorithms and their settings. */
#include <math.h>
#include <string.h>

#include "algorithms/algorithms.h"
#include "platform/fpmode.h"

int gradstep_setting_index(const gradstep_algorithm *algorithm,
                           const char *name) {
  for (size_t i = 0; i < algorithm->setting_count; i++) {
    const char *known = ROW(algorithm->settings, i)->name;
    if (known == name || (*known == *name && strcmp(known, name) == 0))
      return (int)i;
  }
  return -1;
}

void gradstep_list_name(struct sentence *list, const char *name) {
  gradstep_say(list, "%s%s%s", list->text, *list->text ? ", " : "", name);
}

gradstep_status gradstep_check_name(struct sentence *why, const char *what,
                                    const char *name) {
  if (!name || !*name)
    return REFUSE(why, "the %s's name is %s", what, name ? "empty" : "NULL");
  if (strnlen(name, GRADSTEP_MAX_NAME + 1) > GRADSTEP_MAX_NAME)
    return REFUSE(why, "the %s's name is longer than %d bytes: " NAME, what,
                  GRADSTEP_MAX_NAME, name);
  return GRADSTEP_OK;
}

static gradstep_status check_range(struct sentence *why,
                                   const gradstep_setting *s, double value) {
  const bool above = s->flags & GRADSTEP_ABOVE_MIN;
  const bool below = s->flags & GRADSTEP_BELOW_MAX;
  const bool whole = s->flags & GRADSTEP_WHOLE;
  if (isfinite(value) && (above ? value > s->min : value >= s->min) &&
      (below ? value < s->max : value <= s->max) &&
      (!whole || value == floor(value)))
    return GRADSTEP_OK;
  if (s->flags == GRADSTEP_WHOLE && s->min == 0 && s->max == 1)
    return REFUSE(why, "%.300s can't be %.15g: it must be 0 or 1", s->name,
                  value);
  return REFUSE(
      why,
      "%.300s can't be %.15g: it must be a %s number, %s %.16g and %s %.16g",
      s->name, value, whole ? "whole" : "finite", above ? "above" : "at least",
      s->min, below ? "below" : "at most", s->max);
}

gradstep_status gradstep_check_value(struct sentence *why,
                                     const gradstep_setting *setting,
                                     double value) {
  const fp_mode callers = fp_enter(); /* a NaN must not spring a trap */
  const gradstep_status status = check_range(why, setting, pinned(value));
  fp_leave(callers);
  return status;
}

static gradstep_status check_settings(const gradstep_algorithm *algorithm) {
  const gradstep_setting *table = algorithm->settings;
  if (!table || !algorithm->setting_count ||
      algorithm->setting_count > GRADSTEP_MAX_SETTINGS)
    return REFUSE(nullptr, "an algorithm needs a table of 1 to %d settings",
                  GRADSTEP_MAX_SETTINGS);
  for (size_t i = 0; i < algorithm->setting_count; i++) {
    const gradstep_setting *setting = ROW(table, i);
    if (setting->size < SIZE_THROUGH(gradstep_setting, flags))
      return REFUSE(nullptr,
                    "the size of setting %zu must be sizeof(gradstep_setting)",
                    i);
    TRY(gradstep_check_name(nullptr, "setting", setting->name));
    if (gradstep_setting_index(algorithm, setting->name) != (int)i)
      return REFUSE(nullptr, "the setting " NAME " is listed twice",
                    setting->name);
    TRY(gradstep_check_value(nullptr, setting, setting->initial));
  }
  if (strcmp(table->name, "lr") != 0)
    return REFUSE(nullptr,
                  "an algorithm's first setting must be \"lr\", not " NAME,
                  table->name);
  return GRADSTEP_OK;
}

static gradstep_status check_arrays(const gradstep_algorithm *algorithm) {
  if (algorithm->array_count > GRADSTEP_MAX_ARRAYS ||
      (algorithm->array_count && !algorithm->arrays))
    return REFUSE(nullptr, "an algorithm needs a table of 0 to %d arrays",
                  GRADSTEP_MAX_ARRAYS);
  for (size_t i = 0; i < algorithm->array_count; i++) {
    const gradstep_array *array = ROW(algorithm->arrays, i);
    if (array->size < SIZE_THROUGH(gradstep_array, flags))
      return REFUSE(nullptr,
                    "the size of array %zu must be sizeof(gradstep_array)", i);
    TRY(gradstep_check_name(nullptr, "array", array->name));
    if (strcmp(array->name, "master") == 0 ||
        strcmp(array->name, "average") == 0)
      return REFUSE(nullptr,
                    "an array can't be named " NAME ": the optimizer has one",
                    array->name);
    for (size_t j = 0; j < i; j++)
      if (strcmp(array->name, ROW(algorithm->arrays, j)->name) == 0)
        return REFUSE(nullptr, "the array " NAME " is listed twice",
                      array->name);
    const char *const settings[] = {array->needs, array->initial};
    for (size_t j = 0; j < COUNT(settings); j++)
      if (settings[j] && gradstep_setting_index(algorithm, settings[j]) < 0)
        return REFUSE(nullptr,
                      "the array " NAME " refers to " NAME
                      ", which is not a setting",
                      array->name, settings[j]);
  }
  return GRADSTEP_OK;
}

static gradstep_status check_algorithm(const gradstep_algorithm *algorithm) {
  if (!algorithm)
    return REFUSE(
        nullptr,
        "the algorithm is NULL, as gradstep_find gives for an unknown name");
  if (algorithm->size < SIZE_THROUGH(gradstep_algorithm, reset))
    return REFUSE(
        nullptr,
        "the algorithm's size must be sizeof(gradstep_algorithm), not %zu",
        algorithm->size);
  TRY(gradstep_check_name(nullptr, "algorithm", algorithm->name));
  if (!algorithm->state_size || !algorithm->init || !algorithm->step ||
      !algorithm->reset)
    return REFUSE(nullptr,
                  "one of state_size, init, step and reset is NULL in the "
                  "algorithm " NAME,
                  algorithm->name);
  TRY(check_settings(algorithm));
  return check_arrays(algorithm);
}

static gradstep_status check_config_size(const gradstep_config *config) {
  if (!config)
    return REFUSE(nullptr, "the config is NULL");
  if (config->size < SIZE_THROUGH(gradstep_config, values))
    return REFUSE(nullptr,
                  "the config's size must be sizeof(gradstep_config), not %zu",
                  config->size);
  return GRADSTEP_OK;
}

gradstep_status gradstep_check_config(const gradstep_config *config) {
  TRY(check_config_size(config));
  return config->algorithm
             ? GRADSTEP_OK
             : REFUSE(nullptr,
                      "the config has no algorithm: call gradstep_config_init");
}

gradstep_status gradstep_config_init(gradstep_config *config,
                                     const gradstep_algorithm *algorithm) {
  TRY(check_config_size(config));
  TRY(check_algorithm(algorithm));
  config->algorithm = algorithm;
  for (size_t i = 0; i < GRADSTEP_MAX_SETTINGS; i++)
    config->values[i] =
        i < algorithm->setting_count ? ROW(algorithm->settings, i)->initial : 0;
  return GRADSTEP_OK;
}

gradstep_status gradstep_config_set(gradstep_config *config,
                                    const char *setting, double value) {
  TRY(gradstep_check_config(config));
  TRY(gradstep_check_name(nullptr, "setting", setting));
  const gradstep_algorithm *algorithm = config->algorithm;
  const int index = gradstep_setting_index(algorithm, setting);
  if (index < 0) {
    struct sentence known = {""};
    for (size_t i = 0; i < algorithm->setting_count; i++)
      gradstep_list_name(&known, ROW(algorithm->settings, i)->name);
    return REFUSE(nullptr, "%.100s has no setting " NAME ": it has %s",
                  algorithm->name, setting, known.text);
  }
  TRY(gradstep_check_value(nullptr, ROW(algorithm->settings, (size_t)index),
                           value));
  config->values[index] = value;
  return GRADSTEP_OK;
}
