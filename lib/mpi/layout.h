/* Which rank holds which elements of a tensor. Every rank works this out for
 * all of them, from nothing but the tensors' counts and order. */
#pragma once

#include <stddef.h>

typedef struct {
  size_t first, count;
} run;

/* `count` elements, dealt out in units. Every rank gets `each` units, and
 * `extras` ranks get one more: those from `lead` on, wrapping round. */
typedef struct {
  size_t count, unit, each, extras, lead, ranks;
} layout;

/* `holdings` has the number of elements that each rank holds already, and
 * `last_lead` is the previous tensor's. */
layout gradstep_mpi_deal(size_t count, const size_t *holdings, int ranks,
                         size_t last_lead);

run gradstep_mpi_shard(const layout *dealt, int rank);
