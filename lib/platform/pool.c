/* Task i is offered to worker i, whose caches hold that part of the model
 * from the last step. The caller does task 0 and then takes back any offer
 * that is still open, so a late or missing worker costs next to nothing. */
#include "platform/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* Tens of microseconds: enough to bridge the two passes of a step. */
constexpr int SPINS = 3000;

/* A number that one thread can wait on. */
struct beacon {
  atomic_size_t value;
  atomic_bool asleep;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  char apart[CACHE_LINE];
};

enum order { REST, WORK, QUIT };

struct worker {
  struct beacon order;
  struct pool *pool;
  pthread_t thread;
};

struct pool {
  gradstep_task *task;
  void *job;
  pid_t process; /* where the workers live */
  size_t wanted, started;
  struct beacon finished; /* tasks that workers have done in this run */
  struct worker workers[];
};

static void beacon_init(struct beacon *beacon) {
  *beacon = (struct beacon){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
}

static void beacon_destroy(struct beacon *beacon) {
  pthread_cond_destroy(&beacon->changed);
  pthread_mutex_destroy(&beacon->lock);
}

static void beacon_add(struct beacon *beacon, size_t amount) {
  beacon->value += amount;
  if (beacon->asleep) {
    pthread_mutex_lock(&beacon->lock);
    pthread_mutex_unlock(&beacon->lock);
    pthread_cond_signal(&beacon->changed);
  }
}

static void relax(void) {
#if defined(__SSE2__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static void beacon_await(struct beacon *beacon, size_t least) {
  for (;;) {
    for (int spin = 0; spin < SPINS; spin++) {
      if (beacon->value >= least)
        return;
      relax();
    }
    pthread_mutex_lock(&beacon->lock);
    beacon->asleep = true;
    if (beacon->value < least)
      pthread_cond_wait(&beacon->changed, &beacon->lock);
    beacon->asleep = false;
    pthread_mutex_unlock(&beacon->lock);
  }
}

/* Does the worker's task, unless another thread got there first. */
static bool take_offer(struct worker *worker) {
  struct pool *pool = worker->pool;
  size_t open = WORK;
  if (!atomic_compare_exchange_strong(&worker->order.value, &open, REST))
    return false;
  pool->task(pool->job, (size_t)(worker - pool->workers) + 1);
  return true;
}

static void *serve(void *argument) {
  struct worker *worker = argument;
  while (worker->order.value != QUIT) {
    beacon_await(&worker->order, WORK);
    if (take_offer(worker))
      beacon_add(&worker->pool->finished, 1);
  }
  return nullptr;
}

/* Also after a fork, where the old threads are gone and a lock may be held. */
static void start_workers(struct pool *pool) {
  pool->process = getpid();
  beacon_init(&pool->finished);
  for (size_t i = 0; i < pool->wanted; i++) {
    beacon_init(&pool->workers[i].order);
    pool->workers[i].pool = pool;
  }
#ifndef _WIN32 /* The host's signals are for the host's threads. */
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
#endif
  for (pool->started = 0; pool->started < pool->wanted; pool->started++) {
    struct worker *worker = &pool->workers[pool->started];
    if (pthread_create(&worker->thread, nullptr, serve, worker))
      break;
  }
#ifndef _WIN32
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
#endif
}

struct pool *gradstep_pool_create(size_t threads) {
  struct pool *pool =
      calloc(1, sizeof *pool + (threads - 1) * sizeof(struct worker));
  if (!pool)
    return nullptr;
  pool->wanted = threads - 1;
  start_workers(pool);
  if (pool->started == pool->wanted)
    return pool;
  gradstep_pool_destroy(pool);
  return nullptr;
}

void gradstep_pool_destroy(struct pool *pool) {
  if (pool && pool->process == getpid()) {
    for (size_t i = 0; i < pool->started; i++) {
      beacon_add(&pool->workers[i].order, QUIT);
      pthread_join(pool->workers[i].thread, nullptr);
      beacon_destroy(&pool->workers[i].order);
    }
    beacon_destroy(&pool->finished);
  }
  free(pool);
}

void gradstep_pool_run(void *context, size_t count, gradstep_task *task,
                       void *job) {
  struct pool *pool = context;
  if (pool->process != getpid())
    start_workers(pool);
  pool->task = task;
  pool->job = job;
  pool->finished.value = 0;
  for (size_t i = 0; i + 1 < count; i++)
    beacon_add(&pool->workers[i].order, WORK);
  task(job, 0);
  size_t with_workers = 0;
  for (size_t i = 0; i + 1 < count; i++)
    with_workers += !take_offer(&pool->workers[i]);
  beacon_await(&pool->finished, with_workers);
}

size_t gradstep_usable_cores(void) {
#if defined(_WIN32)
  const long cores = pthread_num_processors_np();
#elif defined(__linux__)
  cpu_set_t allowed;
  const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? CPU_COUNT(&allowed)
                         : sysconf(_SC_NPROCESSORS_ONLN);
#else
  const long cores = sysconf(_SC_NPROCESSORS_ONLN);
#endif
  return cores > 1 ? (size_t)cores : 1;
}
