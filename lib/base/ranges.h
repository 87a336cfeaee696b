/* A set of ranges that can say in O(log n) which of them overlaps another.
 * It finds arrays by address, and names by the one-point range of their hash.
 * Nodes live inside their owners, so no operation can fail. */
#pragma once

#include "base/base.h"

struct range {
  uint64_t begin, end; /* an empty range is never in a set */
  void *owner;
  const char *name;
  struct range *left, *right;
  uint64_t reach; /* the greatest `end` in this subtree */
};

void gradstep_ranges_insert(struct range **set, struct range *range);
void gradstep_ranges_remove(struct range **set, struct range *range);

/* A member other than `except` that overlaps `probe`, and has the same name
 * if `probe` has one. NULL if there is none. */
const struct range *gradstep_ranges_find(const struct range *set,
                                         const struct range *probe,
                                         const struct range *except);

struct range gradstep_range_of_name(const char *name, void *owner);

/* The owner of that name in a set of names, or NULL. */
void *gradstep_ranges_owner(const struct range *set, const char *name);
