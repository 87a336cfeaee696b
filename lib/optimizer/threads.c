/* Whose threads a step runs on, and how it is shared among them. */
#include <stdlib.h>

#include "optimizer/optimizer.h"
#include "platform/pool.h"

/* In elements: what waking a thread is worth, and what a tensor costs. */
constexpr size_t LEAST_TASK = 64 * 1024;
constexpr size_t TENSOR_COST = 128;

static size_t cost_of(const struct tensor *t) {
  return t->length ? t->length + TENSOR_COST : 0;
}

size_t gradstep_plan_tasks(gradstep_optimizer *opt) {
  size_t work = 0;
  for (size_t i = 0; i < opt->tensor_count; i++)
    work += cost_of(opt->tensors[i]);
  const size_t tasks = MIN(opt->threads.tasks, work / LEAST_TASK);
  if (tasks < 2)
    return 1;

  struct cut *cuts = opt->threads.cuts;
  size_t tensor = 0, before = 0;
  for (size_t task = 0; task < tasks; task++) {
    const size_t target = work / tasks * task;
    while (before + cost_of(opt->tensors[tensor]) < target)
      before += cost_of(opt->tensors[tensor++]);
    const struct tensor *t = opt->tensors[tensor];
    const size_t nearest =
        (target - before + t->piece / 2) / t->piece * t->piece;
    cuts[task] = (struct cut){tensor, MIN(nearest, t->length)};
  }
  cuts[tasks] = (struct cut){opt->tensor_count, 0};
  return tasks;
}

void gradstep_free_threads(struct threads *threads) {
  gradstep_pool_destroy(threads->pool);
  free(threads->cuts);
}

/* With no `run`, the library's own pool. */
static gradstep_status use_threads(gradstep_optimizer *opt,
                                   gradstep_parallel_for *run, void *context,
                                   size_t tasks) {
  if (tasks < 1 || tasks > GRADSTEP_MAX_THREADS)
    return REFUSE(&opt->why,
                  "%zu threads are out of range: there can be 1 to %d", tasks,
                  GRADSTEP_MAX_THREADS);
  struct threads threads = {};
  if (tasks > 1) {
    threads = (struct threads){.run = run,
                               .context = context,
                               .tasks = tasks,
                               .cuts = calloc(tasks + 1, sizeof(struct cut))};
    if (threads.cuts && !run) {
      threads.run = gradstep_pool_run;
      threads.context = threads.pool = gradstep_pool_create(tasks);
    }
    if (!threads.cuts || (!run && !threads.pool)) {
      gradstep_free_threads(&threads);
      return OUT_OF_MEMORY(opt, "%zu threads, or the system allows no more",
                           tasks);
    }
  }
  gradstep_free_threads(&opt->threads);
  opt->threads = threads;
  return GRADSTEP_OK;
}

gradstep_status gradstep_set_threads(gradstep_optimizer *opt, size_t threads) {
  TRY(check_optimizer(opt));
  const size_t cores = threads ? threads : gradstep_usable_cores();
  return use_threads(opt, nullptr, nullptr,
                     threads ? threads : MIN(cores, GRADSTEP_MAX_THREADS));
}

gradstep_status gradstep_set_parallel_for(gradstep_optimizer *opt,
                                          gradstep_parallel_for *run,
                                          void *context, size_t tasks) {
  TRY(check_optimizer(opt));
  return run ? use_threads(opt, run, context, tasks)
             : REFUSE(&opt->why, "the parallel-for is NULL");
}
