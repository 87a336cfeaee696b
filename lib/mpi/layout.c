#include "layout.h"

#include "base/base.h"

/* Up to this size a tensor goes whole to one rank. Cutting it would cost every
 * rank the overhead of a tensor, for no better balance. */
#define SMALL_TENSOR 4096

layout gradstep_mpi_deal(size_t count, const size_t *holdings, int ranks) {
  layout dealt = {.count = count, .ranks = (size_t)ranks};
  dealt.unit = count <= SMALL_TENSOR ? SMALL_TENSOR : GRADSTEP_BLOCK;
  size_t units = divide_up(count, dealt.unit);
  dealt.each = units / dealt.ranks;
  dealt.extras = units % dealt.ranks;
  for (size_t rank = 1; rank < dealt.ranks; rank++)
    if (holdings[rank] < holdings[dealt.lead])
      dealt.lead = rank;
  return dealt;
}

static size_t elements_before(const layout *dealt, size_t rank) {
  size_t units = dealt->each * rank, end = dealt->lead + dealt->extras;
  if (rank > dealt->lead)
    units += MIN(rank, end) - dealt->lead;
  if (end > dealt->ranks)
    units += MIN(rank, end - dealt->ranks);
  return MIN(units * dealt->unit, dealt->count);
}

run gradstep_mpi_shard(const layout *dealt, int rank) {
  size_t first = elements_before(dealt, (size_t)rank);
  return (run){first, elements_before(dealt, (size_t)rank + 1) - first};
}
