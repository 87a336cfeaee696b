/* A treap ordered by `begin`. Priorities are hashes of the nodes' addresses. */
#include "base/ranges.h"

#include <string.h>

#include "base/hash.h"

static bool precedes(const struct range *a, const struct range *b) {
  return a->begin != b->begin ? a->begin < b->begin
                              : (uintptr_t)a < (uintptr_t)b;
}

static bool outranks(const struct range *a, const struct range *b) {
  return scramble((uintptr_t)a) > scramble((uintptr_t)b);
}

static struct range *measured(struct range *node) {
  node->reach = node->end;
  if (node->left)
    node->reach = MAX(node->reach, node->left->reach);
  if (node->right)
    node->reach = MAX(node->reach, node->right->reach);
  return node;
}

/* Parts a tree into what precedes `pivot` and what follows it. The pivot
 * itself, if it is there, goes to neither. */
static void split(struct range *tree, const struct range *pivot,
                  struct range **before, struct range **after) {
  if (!tree) {
    *before = *after = nullptr;
  } else if (tree == pivot) {
    *before = tree->left;
    *after = tree->right;
  } else if (precedes(tree, pivot)) {
    split(tree->right, pivot, &tree->right, after);
    *before = measured(tree);
  } else {
    split(tree->left, pivot, before, &tree->left);
    *after = measured(tree);
  }
}

static struct range *join(struct range *before, struct range *after) {
  if (!before || !after)
    return before ? before : after;
  if (outranks(before, after)) {
    before->right = join(before->right, after);
    return measured(before);
  }
  after->left = join(before, after->left);
  return measured(after);
}

void gradstep_ranges_insert(struct range **set, struct range *range) {
  if (range->begin == range->end)
    return;
  struct range *before, *after;
  split(*set, range, &before, &after);
  range->left = range->right = nullptr;
  *set = join(join(before, measured(range)), after);
}

void gradstep_ranges_remove(struct range **set, struct range *range) {
  struct range *before, *after;
  split(*set, range, &before, &after);
  *set = join(before, after);
}

const struct range *gradstep_ranges_find(const struct range *set,
                                         const struct range *probe,
                                         const struct range *except) {
  if (probe->begin == probe->end)
    return nullptr;
  for (; set && set->reach > probe->begin; set = set->right) {
    const struct range *found = gradstep_ranges_find(set->left, probe, except);
    if (found || set->begin >= probe->end)
      return found;
    if (set->end > probe->begin && set != except &&
        (!probe->name || strcmp(probe->name, set->name) == 0))
      return set;
  }
  return nullptr;
}

struct range gradstep_range_of_name(const char *name, void *owner) {
  const uint64_t point = gradstep_hash(name, strlen(name), 0) >> 1;
  return (struct range){
      .begin = point, .end = point + 1, .owner = owner, .name = name};
}

void *gradstep_ranges_owner(const struct range *set, const char *name) {
  const struct range probe = gradstep_range_of_name(name, nullptr);
  const struct range *found = gradstep_ranges_find(set, &probe, nullptr);
  return found ? found->owner : nullptr;
}
