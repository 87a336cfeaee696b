#include "layout.h"

#include "base/base.h"

/* Up to this size a tensor goes whole to one rank. Cutting it would cost every
 * rank the overhead of a tensor, for no better balance. */
constexpr size_t SMALL_TENSOR = 4096;

/* Up to this many weights in all, a step is in cache whatever their order. */
constexpr size_t SMALL_MODEL = 128 << 10;

/* Small tensors in a row stream faster if one rank holds them. So it keeps its
 * turn while that leaves every rank within a small tensor of the mean. */
static size_t choose_lead(size_t count, const size_t *holdings, size_t ranks,
                          size_t last_lead) {
  size_t emptiest = 0, total = 0;
  for (size_t rank = 0; rank < ranks; rank++) {
    total += holdings[rank];
    if (holdings[rank] < holdings[emptiest])
      emptiest = rank;
  }
  if (count > SMALL_TENSOR || total <= SMALL_MODEL)
    return emptiest;
  size_t spread = holdings[last_lead] + count - holdings[emptiest];
  return spread * (ranks - 1) <= SMALL_TENSOR * ranks ? last_lead : emptiest;
}

layout gradstep_mpi_deal(size_t count, const size_t *holdings, int ranks,
                         size_t last_lead) {
  layout dealt = {.count = count, .ranks = (size_t)ranks};
  dealt.unit = count <= SMALL_TENSOR ? SMALL_TENSOR : GRADSTEP_BLOCK;
  size_t units = divide_up(count, dealt.unit);
  dealt.each = units / dealt.ranks;
  dealt.extras = units % dealt.ranks;
  dealt.lead = choose_lead(count, holdings, dealt.ranks, last_lead);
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
