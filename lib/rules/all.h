/* The one list of built-in algorithms. */
#pragma once

#include "rules/adadelta.h"
#include "rules/adagrad.h"
#include "rules/adam.h"
#include "rules/adamax.h"
#include "rules/lion.h"
#include "rules/nadam.h"
#include "rules/radam.h"
#include "rules/rmsprop.h"
#include "rules/sgd.h"

/* RULE(x) is the algorithm x with its own rule. PRESET(y, x) is the rule x
 * under the name y, with the defaults of y_settings. */
#define ALGORITHMS(RULE, PRESET)                                               \
  RULE(sgd)                                                                    \
  PRESET(momentum, sgd)                                                        \
  PRESET(nesterov, sgd)                                                        \
  RULE(adagrad)                                                                \
  RULE(rmsprop)                                                                \
  RULE(adadelta)                                                               \
  RULE(adam)                                                                   \
  PRESET(adamw, adam)                                                          \
  RULE(adamax)                                                                 \
  RULE(nadam)                                                                  \
  RULE(radam)                                                                  \
  RULE(lion)

#define NO_PRESET(name, rule)
#define RULES(RULE) ALGORITHMS(RULE, NO_PRESET)
