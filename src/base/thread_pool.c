#include "base/thread_pool.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/integer.h"
#include "base/system.h"

/* A worker waits this long for a task before it sleeps: longer during a run, where the next step
 * is near, than after one. */
static const double spin_seconds_in_run = 2e-3, spin_seconds_idle = 1e-4;

enum { SPINS_PER_YIELD = 512, WORKER_STACK = 8 << 20 };

/* A thread's share of the tasks. `range` packs the team's size, the first unclaimed task and the
 * end, so one compare-and-swap claims a task. The other fields are read only after a claim, and
 * then hold still, since the job cannot end before that task does. */
typedef struct {
  _Alignas(128) atomic_uint_fast64_t range;
  task_function *function;
  void *context;
  int64_t first_task;
} share;

enum { TASK_BITS = 27, MAX_TASKS = (1 << TASK_BITS) - 1 };

static struct {
  share shares[MAX_THREADS];
  _Alignas(128) atomic_int_fast64_t unfinished;
  _Alignas(128) atomic_bool taken;
  atomic_int sleepers;
  int workers; /* changed only by the holder of `taken` */
  pthread_mutex_t lock;
  pthread_cond_t wake;
} pool;

static int64_t range_next(uint64_t range) {
  return (int64_t)(range & MAX_TASKS);
}
static int64_t range_end(uint64_t range) {
  return (int64_t)(range >> TASK_BITS & MAX_TASKS);
}
static int range_team(uint64_t range) {
  return (int)(range >> 2 * TASK_BITS);
}
static bool range_has_tasks(uint64_t range) {
  return range_next(range) < range_end(range);
}

/* Spins once. Now and then it lets another thread have the CPU, and then gives true. */
static bool relax(unsigned *spins) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
  if (++*spins % SPINS_PER_YIELD) return false;
  sched_yield();
  return true;
}

/* Runs tasks of one share, from the front for its owner and from the back for a thief. */
static int64_t drain(int owner, int thread) {
  share *s = &pool.shares[owner];
  int64_t done = 0;
  uint_fast64_t range = s->range;
  while (range_has_tasks(range) && thread < range_team(range)) {
    bool own = owner == thread;
    uint64_t rest = own ? range + 1 : range - (UINT64_C(1) << TASK_BITS);
    if (!atomic_compare_exchange_weak(&s->range, &range, rest)) continue;
    s->function(s->context, s->first_task + (own ? range_next(range) : range_end(rest)), thread);
    done++;
    range = s->range;
  }
  return done;
}

static void work(int thread, int size) {
  int64_t done = 0;
  for (int i = 0; i < size; i++) done += drain((thread + i) % size, thread);
  if (done) pool.unfinished -= done;
}

static void wait_for_tasks(share *s) {
  double since = 0;
  for (unsigned spins = 0; !range_has_tasks(s->range);) {
    if (!relax(&spins)) continue;
    double now = system_seconds();
    if (since == 0) since = now;
    if (now - since < (pool.taken ? spin_seconds_in_run : spin_seconds_idle)) continue;
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    if (!range_has_tasks(s->range)) pthread_cond_wait(&pool.wake, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
    /* Even if the tasks are gone by now, more will follow. A worker outside the team sleeps on. */
    if (s - pool.shares < range_team(pool.shares[0].range)) since = 0;
  }
}

static void *worker_main(void *own_share) {
  share *s = own_share;
  for (;;) {
    wait_for_tasks(s);
    work((int)(s - pool.shares), range_team(s->range));
  }
  return NULL;
}

/* Also runs in the child of a fork, which has none of the threads. */
static void reset_pool(void) {
  for (int i = 0; i <= pool.workers; i++) pool.shares[i].range = 0;
  pool.workers = 0;
  pool.sleepers = 0;
  pool.taken = false;
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.wake, NULL);
}

static void create_pool(void) {
  reset_pool();
  pthread_atfork(NULL, NULL, reset_pool);
}

/* Workers block every signal, so the host's handlers run on its own threads. */
static void start_workers(int count) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, WORKER_STACK);
  pthread_t thread;
  while (pool.workers < count &&
         pthread_create(&thread, &attributes, worker_main, &pool.shares[pool.workers + 1]) == 0) {
    pool.workers++;
  }
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

team team_acquire(int threads) {
  if (threads <= 1) return (team){1};
  static once created = ONCE_INIT;
  once_run(&created, create_pool);
  if (atomic_exchange(&pool.taken, true)) return (team){1};
  int wanted = (int)min_i64(threads, MAX_THREADS) - 1;
  if (pool.workers < wanted) start_workers(wanted);
  if (pool.workers == 0) pool.taken = false;
  return (team){1 + (int)min_i64(wanted, pool.workers)};
}

void team_release(team *t) {
  if (t->size > 1) pool.taken = false;
  t->size = 1;
}

static void run_job(int size, int64_t first, int64_t count, task_function *function,
                    void *context) {
  pool.unfinished = count;
  for (int i = size - 1; i >= 0; i--) {
    share *s = &pool.shares[i];
    s->function = function;
    s->context = context;
    s->first_task = first;
    uint64_t begin = ceil_div(count * i, size), end = ceil_div(count * (i + 1), size);
    s->range = (uint64_t)size << 2 * TASK_BITS | end << TASK_BITS | begin;
  }
  if (pool.sleepers > pool.workers - (size - 1)) {
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
  }
  work(0, size);
  for (unsigned spins = 0; pool.unfinished != 0;) relax(&spins);
}

static void run_tasks(const team *t, int64_t count, task_function *function, void *context) {
  if (t->size == 1 || count == 1) {
    for (int64_t task = 0; task < count; task++) function(context, task, 0);
    return;
  }
  for (int64_t first = 0; first < count; first += MAX_TASKS) {
    run_job(t->size, first, min_i64(count - first, MAX_TASKS), function, context);
  }
}

void team_run(const team *t, int64_t count, task_function *function, void *context) {
  const double start = t->longest_job ? system_seconds() : 0;
  run_tasks(t, count, function, context);
  if (!t->longest_job) return;
  const job_record job = {count, system_seconds() - start};
  if (job.seconds > t->longest_job->seconds) *t->longest_job = job;
}
