/* The collective functions that change weights or state. */
#include "agreement.h"
#include "exchange.h"
#include "tensors.h"

#include <string.h>

static gradstep_status check_not_swapped(gradstep_mpi *opt) {
  if (!opt->swapped)
    return GRADSTEP_OK;
  return gradstep_mpi_fail(opt, GRADSTEP_INVALID,
                           "the average is swapped in: call "
                           "gradstep_mpi_swap_average again first");
}

/* Refusals must come before the averaging, which uses up the gradients. */
static gradstep_status ready_to_step(gradstep_mpi *opt) {
  TRY(check_not_swapped(opt));
  return gradstep_mpi_check_gradients(opt);
}

/* Zeroes all that the local optimizer has not. */
static void zero_gradients(gradstep_mpi *opt) {
  for (size_t i = 0; i < opt->tensor_count; i++) {
    const tensor *t = opt->tensors[i];
    if (!t->gradient)
      continue;
    size_t size = gradstep_type_size(t->gradient_type);
    size_t end = t->shard.first + (t->mean ? 0 : t->shard.count);
    memset(t->gradient, 0, t->shard.first * size);
    memset(t->gradient + end * size, 0, (t->count - end) * size);
  }
}

gradstep_status gradstep_mpi_step(gradstep_mpi *opt) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_STEP, ready_to_step(opt)));
  TRY(gradstep_mpi_compare_weights(opt));
  TRY(gradstep_mpi_reduce_scatter(opt));

  TRY(gradstep_mpi_sum_by(opt, gradstep_mpi_sum, opt));
  gradstep_status status = gradstep_mpi_adopt(opt, gradstep_step(opt->local));
  TRY(gradstep_mpi_sum_by(opt, nullptr, nullptr));
  status = gradstep_mpi_conclude(opt, status);
  if (opt->broken)
    return status;

  if (is_on(opt, "zero_grad"))
    zero_gradients(opt);
  /* Even if a user's algorithm failed part way, ranks end up the same. */
  if (status != GRADSTEP_SKIPPED)
    TRY(gradstep_mpi_gather(opt, STEPPED_WEIGHTS));
  return status;
}

gradstep_status gradstep_mpi_broadcast(gradstep_mpi *opt) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_BROADCAST, check_not_swapped(opt)));
  return gradstep_mpi_spread_weights(opt);
}

gradstep_status gradstep_mpi_swap_average(gradstep_mpi *opt) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_SWAP_AVERAGE, GRADSTEP_OK));
  TRY(gradstep_mpi_compare_weights(opt));

  gradstep_status mine =
      gradstep_mpi_adopt(opt, gradstep_swap_average(opt->local));
  gradstep_status status = gradstep_mpi_conclude(opt, mine);
  if (status != GRADSTEP_OK) {
    if (mine == GRADSTEP_OK) /* swapping back allocates nothing */
      TRY(gradstep_mpi_adopt(opt, gradstep_swap_average(opt->local)));
    return status;
  }
  opt->swapped = !opt->swapped;
  return gradstep_mpi_gather(opt, ALL_WEIGHTS);
}

gradstep_status gradstep_mpi_reset(gradstep_mpi *opt) {
  if (!opt)
    return gradstep_mpi_refuse_null();
  TRY(gradstep_mpi_begin(opt, TO_RESET, GRADSTEP_OK));
  gradstep_reset(opt->local);
  opt->swapped = false;
  return GRADSTEP_OK;
}
