/* Going through the tensors between two cuts, and looking ahead. */
#pragma once

#include "optimizer/optimizer.h"

/* The part of a tensor's values between two cuts. */
struct share {
  struct tensor *tensor;
  size_t begin, end;
};

/* Moves `from` past the next such part, if there is one. */
INLINE bool next_share(const gradstep_optimizer *opt, struct cut *from,
                       struct cut to, struct share *share) {
  while (from->tensor < to.tensor + (to.element > 0)) {
    struct tensor *t = opt->tensors[from->tensor];
    *share = (struct share){t, from->element,
                            from->tensor == to.tensor ? to.element : t->length};
    *from = (struct cut){from->tensor + 1, 0};
    if (share->begin < share->end)
      return true;
  }
  return false;
}

static inline gradstep_type values_type(const struct tensor *t) {
  return t->sparse.width ? compute_type(t->type) : t->gradient_type;
}

/* What lies ahead of a short tensor is the next one, wherever that is, and the
 * CPU would take about a page to find each new stream. Returns no lead if the
 * stream just goes on, or if all the tensors fit in the L2 cache. */
INLINE struct lead lead_to_next(const gradstep_optimizer *opt,
                                const struct tensor *t, struct cut from,
                                struct cut to) {
  constexpr size_t FEW_WEIGHTS = 128 * 1024;
  constexpr size_t PADDING = 4 * CACHE_LINE;
  struct share next;
  if (opt->weight_count <= FEW_WEIGHTS || t->count > 4 * AHEAD ||
      !next_share(opt, &from, to, &next))
    return (struct lead){};
  const uintptr_t weights = (uintptr_t)next.tensor->state.storage.weights -
                            (uintptr_t)t->state.storage.weights;
  const uintptr_t gradient =
      (uintptr_t)next.tensor->values - (uintptr_t)t->values;
  if (weights - t->count * type_size(t->type) <= PADDING &&
      gradient - t->count * type_size(t->gradient_type) <= PADDING)
    return (struct lead){};
  return (struct lead){(ptrdiff_t)weights, (ptrdiff_t)gradient};
}
