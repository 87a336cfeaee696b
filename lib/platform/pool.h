/* The threads behind gradstep_set_threads. */
#pragma once

#include "base/base.h"

struct pool;

/* A pool of `threads` - 1 workers, or NULL if they can't all be had. */
struct pool *gradstep_pool_create(size_t threads);
void gradstep_pool_destroy(struct pool *pool);

/* Its context is a pool, with at least as many threads as there are tasks. */
gradstep_parallel_for gradstep_pool_run;

size_t gradstep_usable_cores(void);
