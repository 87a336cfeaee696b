/* The life of an optimizer. */
#include "optimizer/optimizer.h"

#include <math.h>
#include <stdlib.h>

int gradstep_version(void) { return GRADSTEP_VERSION; }

void *gradstep_grow(void *array, size_t *capacity, size_t needed,
                    size_t item_size) {
  if (array && needed <= *capacity)
    return array;
  const size_t doubled = MAX(2 * needed, 8);
  void *grown = realloc(array, doubled * item_size);
  if (grown)
    *capacity = doubled;
  return grown;
}

gradstep_status gradstep_create(gradstep_optimizer **result,
                                const gradstep_algorithm *algorithm) {
  if (!result)
    return REFUSE(nullptr, "the pointer for the new optimizer is NULL");
  *result = nullptr;
  struct settings defaults;
  TRY(gradstep_default_settings(algorithm, &defaults));

  gradstep_optimizer *opt = calloc(1, sizeof *opt);
  if (opt) {
    opt->algorithm = algorithm;
    opt->builtin = gradstep_is_builtin(algorithm);
    opt->peers.count = 1;
    opt->norm = NAN;
    gradstep_list_keys(opt);
  }
  if (!opt || gradstep_append_group(opt, &opt->groups, "", &defaults)) {
    gradstep_destroy(opt);
    return FAIL(nullptr, GRADSTEP_NO_MEMORY, "out of memory for an optimizer");
  }
  *result = opt;
  return GRADSTEP_OK;
}

void gradstep_destroy(gradstep_optimizer *opt) {
  if (!opt)
    return;
  gradstep_free_threads(&opt->threads);
  for (size_t i = 0; i < opt->tensor_count; i++)
    gradstep_free_tensor(opt, opt->tensors[i]);
  gradstep_free_groups(&opt->groups);
  free(opt->tensors);
  free(opt->squares);
  free(opt);
}

void gradstep_reset(gradstep_optimizer *opt) {
  if (!opt)
    return;
  for (size_t i = 0; i < opt->tensor_count; i++)
    gradstep_clear_state(opt, opt->tensors[i]);
  opt->finite_streak = 0;
  opt->swapped = opt->taken = false;
  opt->norm = NAN;
}

const char *gradstep_error(const gradstep_optimizer *opt) {
  return opt ? opt->why.text : gradstep_thread_sentence();
}

gradstep_status gradstep_set_peers(gradstep_optimizer *opt, size_t index,
                                   size_t count, gradstep_summer *sum,
                                   void *context) {
  TRY(check_optimizer(opt));
  if (index >= count)
    return REFUSE(&opt->why,
                  "there is no peer %zu among %zu: they count from 0", index,
                  count);
  if (!sum)
    return REFUSE(&opt->why, "the function that sums over the peers is NULL");
  opt->peers = (struct peers){index, count, sum, context};
  return GRADSTEP_OK;
}
