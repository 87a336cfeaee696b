/* What the library knows of any algorithm, from its vtable and tables. */
#pragma once

#include "base/error.h"

/* A table's rows are as long as its author's header made them. */
#define ROW(table, i)                                                          \
  ((typeof(table))((const char *)(table) + (i) * (table)->size))

/* config.c */

/* Its place in the algorithm's table, or -1. */
int gradstep_setting_index(const gradstep_algorithm *algorithm,
                           const char *name);
gradstep_status gradstep_check_value(struct sentence *why,
                                     const gradstep_setting *setting,
                                     double value);
gradstep_status gradstep_check_name(struct sentence *why, const char *what,
                                    const char *name);
gradstep_status gradstep_check_config(const gradstep_config *config);

/* Adds a name to a list of them in a sentence. */
void gradstep_list_name(struct sentence *list, const char *name);

/* arrays.c */

/* A bit for each array that these settings use, from bit 0. */
unsigned gradstep_arrays_in_use(const gradstep_config *config);
unsigned gradstep_arrays_flagged(const gradstep_algorithm *algorithm,
                                 unsigned flag);
bool gradstep_arrays_start_at_zero(const gradstep_config *config);

/* Checks a span's state, and says which arrays it holds. */
gradstep_status gradstep_check_state(const gradstep_config *config,
                                     const gradstep_span *span,
                                     unsigned *arrays);

/* builtin.c */

bool gradstep_is_builtin(const gradstep_algorithm *algorithm);

/* recipes.c */

/* Turns an algorithm's defaults into a framework's, and gives its clip_eps. */
gradstep_status gradstep_apply_recipe(struct sentence *why,
                                      const char *framework,
                                      gradstep_config *config,
                                      double *clip_eps);
