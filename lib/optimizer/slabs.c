/* Where state lives. A slab has a region for each part, and small tensors that
 * are added in a row share one. A step then streams through their state as it
 * would through one long tensor's, which is what the CPU can prefetch. */
#include <stdlib.h>

#include "optimizer/optimizer.h"

/* In elements. */
constexpr size_t LARGEST_SHARER = 8 * 1024;
constexpr size_t LARGEST_SHARED = 64 * 1024;
constexpr size_t LEAST_SLOT = 16;

struct slab {
  unsigned features;
  gradstep_type type;
  size_t capacity, used; /* elements; a slot is never used twice */
  size_t tenants;
  char regions[];
};

/* Arrays that lie a large power of two apart evict each other from the nearest
 * cache, line after line. So a gap follows each long one. In bytes: */
constexpr size_t LONG_REGION = 1 << 20;
constexpr size_t GAP = 4096 + 17 * CACHE_LINE;

static size_t region_size(const struct slab *slab, int part) {
  const size_t size =
      gradstep_part_size(slab->features, slab->type, part, slab->capacity);
  return round_up(size, CACHE_LINE) + (size >= LONG_REGION ? GAP : 0);
}

static size_t size_of_regions(const struct slab *slab) {
  size_t size = 0;
  for (int part = 0; part < PART_COUNT; part++)
    size += region_size(slab, part);
  return size;
}

static void move_in(struct slab *slab, struct state *state, size_t head,
                    size_t slot) {
  char *region = slab->regions + -(uintptr_t)slab->regions % CACHE_LINE;
  for (int part = 0; part < PART_COUNT; part++) {
    if (region_size(slab, part))
      state->storage.parts[part] =
          region + gradstep_part_size(slab->features, slab->type, part,
                                      slab->used + head);
    region += region_size(slab, part);
  }
  slab->used += slot;
  slab->tenants++;
  state->slab = slab;
}

gradstep_status gradstep_allocate_state(gradstep_optimizer *opt,
                                        const struct tensor *t,
                                        struct state *state) {
  const unsigned features = state->storage.features;
  const bool in_blocks = features & BYTE_STATE;
  /* Each part begins as far into a cache line as the weights do, so that one
   * peeled head aligns them all. */
  const size_t head = in_blocks ? 0
                                : (uintptr_t)state->storage.weights %
                                      CACHE_LINE / gradstep_type_size(t->type);
  const size_t slot =
      round_up(head + t->count, in_blocks ? GRADSTEP_BLOCK : LEAST_SLOT);
  struct slab plan = {features, t->type, .capacity = slot};
  if (!t->count || !size_of_regions(&plan))
    return GRADSTEP_OK;

  const bool shares = slot <= LARGEST_SHARER;
  struct slab *slab = opt->open_slab;
  if (shares && slab && slab->features == features && slab->type == t->type) {
    if (slot <= slab->capacity - slab->used) {
      move_in(slab, state, head, slot);
      return GRADSTEP_OK;
    }
    plan.capacity = MIN(MAX(slot, 2 * slab->capacity), LARGEST_SHARED);
  }

  const size_t size = size_of_regions(&plan);
  slab = calloc(1, sizeof *slab + CACHE_LINE + size);
  if (!slab)
    return OUT_OF_MEMORY(opt, "the state of " NAME ", %zu bytes", t->name,
                         size);
  *slab = plan;
  if (shares)
    opt->open_slab = slab;
  move_in(slab, state, head, slot);
  return GRADSTEP_OK;
}

void gradstep_free_state(gradstep_optimizer *opt, const struct state *state) {
  if (!state->slab || --state->slab->tenants)
    return;
  if (opt->open_slab == state->slab)
    opt->open_slab = nullptr;
  free(state->slab);
}
