/* Settings: their table, what follows from them, and changing them. */
#include <math.h>
#include <string.h>

#include "algorithms/tables.h"
#include "optimizer/optimizer.h"
#include "platform/fpmode.h"

static const gradstep_setting common_settings[COMMON_COUNT] = {
    DECAY_SETTINGS(0, 0),
    [LR_SCALE] = AMOUNT("lr_scale", 1),
    [MAX_GRAD_VALUE] = AMOUNT("max_grad_value", 0),
    [WEIGHT_EMA] = DECAY("weight_ema", 0),
    [STATE_BITS] = SETTING("state_bits", 32, 8, 32, GRADSTEP_WHOLE),
    [STOCHASTIC_ROUNDING] = SWITCH("stochastic_rounding", 0),
    [SEED] = SETTING("seed", 0, 0, 0x1p53, GRADSTEP_WHOLE),
    [GRAD_SCALE] = SETTING("grad_scale", 1, FLT_MIN, FLT_MAX, 0),
    [LOSS_SCALE] = SETTING("loss_scale", 1, FLT_MIN, FLT_MAX, 0),
    [DYNAMIC_LOSS_SCALE] = SWITCH("dynamic_loss_scale", 0),
    [LOSS_SCALE_GROWTH] =
        SETTING("loss_scale_growth", 2, 1, FLT_MAX, GRADSTEP_ABOVE_MIN),
    [LOSS_SCALE_BACKOFF] = SETTING("loss_scale_backoff", 0.5, 0, 1,
                                   GRADSTEP_ABOVE_MIN | GRADSTEP_BELOW_MAX),
    [LOSS_SCALE_INTERVAL] =
        SETTING("loss_scale_interval", 2000, 1, 0x1p53, GRADSTEP_WHOLE),
    [MAX_GRAD_NORM] = SETTING("max_grad_norm", 0, 0, DBL_MAX, 0),
    [CLIP_EPS] = AMOUNT("clip_eps", 1e-6),
    [SKIP_NONFINITE] = SWITCH("skip_nonfinite", 0),
    [ZERO_GRAD] = SWITCH("zero_grad", 0)};

static_assert(KEY_COUNT <= 64, "sets of keys are bits of a uint64_t");

void gradstep_list_keys(gradstep_optimizer *opt) {
  for (size_t i = 0; i < opt->algorithm->setting_count; i++)
    opt->keys[opt->key_count++] = (unsigned char)i;
  /* An algorithm that lists a name takes over its job, and with weight_decay
   * the choice of how to decay. */
  const bool decays =
      gradstep_setting_index(opt->algorithm, "weight_decay") >= 0;
  for (size_t i = 0; i < COMMON_COUNT; i++)
    if (gradstep_setting_index(opt->algorithm, common_settings[i].name) < 0 &&
        !(decays && i == SPARE_DECOUPLED))
      opt->keys[opt->key_count++] = (unsigned char)(FIRST_COMMON_KEY + i);
}

const gradstep_setting *gradstep_setting_of(const gradstep_optimizer *opt,
                                            size_t key) {
  return key < FIRST_COMMON_KEY ? ROW(opt->algorithm->settings, key)
                                : &common_settings[key - FIRST_COMMON_KEY];
}

const gradstep_setting *gradstep_setting_at(const gradstep_optimizer *opt,
                                            size_t index) {
  return opt && index < opt->key_count
             ? gradstep_setting_of(opt, opt->keys[index])
             : nullptr;
}

gradstep_status gradstep_find_key(gradstep_optimizer *opt, const char *setting,
                                  size_t *key) {
  TRY(gradstep_check_name(&opt->why, "setting", setting));
  for (size_t i = 0; i < opt->key_count; i++) {
    *key = opt->keys[i];
    const char *name = gradstep_setting_of(opt, *key)->name;
    if (*name == *setting && strcmp(name, setting) == 0)
      return GRADSTEP_OK;
  }
  struct sentence known = {""};
  for (size_t i = 0; i < opt->key_count; i++)
    gradstep_list_name(&known, gradstep_setting_at(opt, i)->name);
  return REFUSE(&opt->why, "%.100s has no setting " NAME ": it has %s",
                opt->algorithm->name, setting, known.text);
}

gradstep_status gradstep_default_settings(const gradstep_algorithm *algorithm,
                                          struct settings *settings) {
  *settings = (struct settings){.config.size = sizeof settings->config};
  for (size_t i = 0; i < COMMON_COUNT; i++)
    settings->common[i] = common_settings[i].initial;
  return gradstep_config_init(&settings->config, algorithm);
}

static gradstep_status layout_of(gradstep_optimizer *opt,
                                 const struct settings *s, unsigned *layout) {
  const double bits = s->common[STATE_BITS];
  if (bits != 32 && bits != 16 && bits != 8)
    return REFUSE(
        &opt->why,
        "state_bits can't be %g: it must be 32 (full precision), 16 or 8",
        bits);
  const unsigned arrays = gradstep_arrays_in_use(&s->config);
  const unsigned exact =
      arrays & gradstep_arrays_flagged(opt->algorithm, GRADSTEP_EXACT);
  if (exact && bits != 32) {
    const gradstep_array *array =
        ROW(opt->algorithm->arrays, (size_t)__builtin_ctz(exact));
    return REFUSE(&opt->why,
                  "state_bits can't be %g with %.300s: rounding noise would "
                  "swamp what is computed from %.300s",
                  bits, array->needs ? array->needs : opt->algorithm->name,
                  array->name);
  }
  *layout = arrays * FIRST_ARRAY | (arrays && bits <= 16 ? NARROW_STATE : 0) |
            (arrays && bits == 8 ? BYTE_STATE : 0) |
            (s->common[WEIGHT_EMA] ? AVERAGE : 0) |
            (s->common[STOCHASTIC_ROUNDING] ? NO_MASTER : 0);
  return GRADSTEP_OK;
}

static void derive(const gradstep_optimizer *opt, struct group *group) {
  const double *own = group->settings.config.values;
  const double *common = group->settings.common;
  const double lr = own[LR] * common[LR_SCALE];
  group->scaled = group->settings.config;
  group->scaled.values[LR] = lr;
  group->stages =
      opt->builtin
          ? decay_stages(lr, own[WEIGHT_DECAY], own[DECOUPLED], own[MAXIMIZE])
          : decay_stages(lr, common[SPARE_WEIGHT_DECAY],
                         common[SPARE_DECOUPLED], common[SPARE_MAXIMIZE]);
  group->stages.features |= common[MAX_GRAD_VALUE] ? CLAMP : 0;
  group->stages.clamp =
      common[MAX_GRAD_VALUE] ? common[MAX_GRAD_VALUE] : INFINITY;
  group->stages.average = common[WEIGHT_EMA];
}

static gradstep_status adopt(gradstep_optimizer *opt, struct group *group,
                             const struct settings *settings) {
  TRY(layout_of(opt, settings, &group->layout));
  group->settings = *settings;
  derive(opt, group);
  return GRADSTEP_OK;
}

gradstep_status gradstep_adopt_settings(gradstep_optimizer *opt,
                                        struct group *group,
                                        const struct settings *settings) {
  const fp_mode callers = fp_enter();
  const gradstep_status status = adopt(opt, group, settings);
  fp_leave(callers);
  return status;
}

/* New values for some keys, made in one group. */
struct change {
  const char *what;
  struct group *group;
  uint64_t keys;
  struct settings values;
};

static struct settings changed(const struct group *group,
                               struct change *change) {
  struct settings settings = group->settings;
  uint64_t keys = change->keys;
  if (group != change->group)
    keys &= ~settings.own;
  else if (group->index)
    settings.own |= keys;
  for (; keys; keys &= keys - 1) {
    const size_t key = (size_t)__builtin_ctzll(keys);
    *value_at(&settings, key) = *value_at(&change->values, key);
  }
  return settings;
}

/* A change to the root reaches every group, so all must agree to it first. */
static gradstep_status spread(gradstep_optimizer *opt, struct change *change) {
  const size_t first = change->group->index;
  const size_t end = first ? first + 1 : opt->groups.count;
  for (size_t i = first; i < end; i++) {
    const struct group *group = opt->groups.list[i];
    const struct settings settings = changed(group, change);
    unsigned layout;
    TRY(layout_of(opt, &settings, &layout));
    if (layout != group->layout &&
        (i ? group->tensor_count : opt->tensor_count))
      return REFUSE(&opt->why,
                    "%.300s would change the size of the state: set it before "
                    "adding tensors%s",
                    change->what, i ? " to the group" : "");
  }
  for (size_t i = first; i < end; i++) {
    const struct settings settings = changed(opt->groups.list[i], change);
    TRY(adopt(opt, opt->groups.list[i], &settings));
  }
  return GRADSTEP_OK;
}

static gradstep_status apply(gradstep_optimizer *opt, struct change *change) {
  const fp_mode callers = fp_enter();
  const gradstep_status status = spread(opt, change);
  fp_leave(callers);
  return status;
}

gradstep_status gradstep_group_set(gradstep_optimizer *opt, const char *group,
                                   const char *setting, double value) {
  TRY(check_optimizer(opt));
  struct change change = {.what = setting};
  size_t key;
  TRY(gradstep_find_group(opt, group, &change.group));
  TRY(gradstep_find_key(opt, setting, &key));
  if (group && key >= FIRST_COMMON_KEY + WHOLE_STEP_SETTINGS)
    return REFUSE(
        &opt->why,
        "%s is a setting of the whole step, and can't be set in a group",
        setting);
  TRY(gradstep_check_value(&opt->why, gradstep_setting_of(opt, key), value));
  change.keys = UINT64_C(1) << key;
  *value_at(&change.values, key) = value;
  return apply(opt, &change);
}

gradstep_status gradstep_group_get(gradstep_optimizer *opt, const char *group,
                                   const char *setting, double *value) {
  TRY(check_optimizer(opt));
  struct group *found;
  size_t key;
  TRY(gradstep_find_group(opt, group, &found));
  TRY(gradstep_find_key(opt, setting, &key));
  if (!value)
    return REFUSE(&opt->why, "the pointer for the value of " NAME " is NULL",
                  setting);
  /* The step itself moves the loss scale, in the root alone. */
  const bool whole_step = key >= FIRST_COMMON_KEY + WHOLE_STEP_SETTINGS;
  *value =
      *value_at(&(whole_step ? opt->groups.list[0] : found)->settings, key);
  return GRADSTEP_OK;
}

gradstep_status gradstep_set(gradstep_optimizer *opt, const char *setting,
                             double value) {
  return gradstep_group_set(opt, nullptr, setting, value);
}

gradstep_status gradstep_get(gradstep_optimizer *opt, const char *setting,
                             double *value) {
  return gradstep_group_get(opt, nullptr, setting, value);
}

gradstep_status gradstep_follow(gradstep_optimizer *opt,
                                const char *framework) {
  TRY(check_optimizer(opt));
  struct change change = {.what = "following a framework",
                          .group = opt->groups.list[0],
                          .keys = ((UINT64_C(1) << FIRST_COMMON_KEY) - 1) |
                                  UINT64_C(1) << (FIRST_COMMON_KEY + CLIP_EPS)};
  TRY(gradstep_default_settings(opt->algorithm, &change.values));
  TRY(gradstep_apply_recipe(&opt->why, framework, &change.values.config,
                            &change.values.common[CLIP_EPS]));
  return apply(opt, &change);
}
