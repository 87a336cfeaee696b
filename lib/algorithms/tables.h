/* Shorthand for the tables of settings and arrays. */
#pragma once

#include "base/base.h"

#define SETTING(name, initial, min, max, flags)                                \
  {sizeof(gradstep_setting), name, initial, min, max, flags}

/* Amounts become f32 coefficients, so they must fit in one. */
#define AMOUNT(name, initial) SETTING(name, initial, 0, FLT_MAX, 0)
#define FRACTION(name, initial) SETTING(name, initial, 0, 1, 0)
#define DECAY(name, initial) SETTING(name, initial, 0, 1, GRADSTEP_BELOW_MAX)
#define SWITCH(name, initial) SETTING(name, initial, 0, 1, GRADSTEP_WHOLE)

#define ARRAY(...) {.size = sizeof(gradstep_array), __VA_ARGS__}

/* Every built-in algorithm's table begins with these. */
enum { LR, WEIGHT_DECAY, DECOUPLED, MAXIMIZE, OWN_SETTINGS };
#define DECAY_SETTINGS(weight_decay, decoupled)                                \
  AMOUNT("weight_decay", weight_decay),                                        \
      SWITCH("decoupled_weight_decay", decoupled), SWITCH("maximize", 0)
#define SHARED_SETTINGS(lr, weight_decay, decoupled)                           \
  AMOUNT("lr", lr), DECAY_SETTINGS(weight_decay, decoupled)
