/* Decides how many workers a caller gets, and which. worker.c runs their jobs. */
#include "base/thread_pool.h"

#include <string.h>

#include "base/integer.h"
#include "base/stop.h"
#include "base/system.h"
#include "base/worker.h"

/* Workers are numbered from 1. This stands for none, and is both ends of the list of idle ones. */
enum { NO_WORKER = 0 };

typedef struct {
  uint16_t previous, next;
  bool idle;
} list_entry;

static struct {
  mutex lock;
  int cpus;    /* that teams share; 0 until it is needed */
  int started; /* workers */
  int teams, threads_in_teams;
  int short_teams;              /* those with fewer threads than they asked for */
  list_entry list[MAX_WORKERS]; /* the idle workers, the longest idle first */
} pool = {MUTEX_INIT};

/* Callers that asked for one thread. Each occupies a CPU, but need not take the lock. */
static atomic_int solo_callers;

static cpu_set cpus_at_load;

/* The workers of this thread's last team, by their places in it. */
static _Thread_local uint16_t last_workers[MAX_THREADS];

/* The child has none of the workers, and none of the other callers. */
static void reset_after_fork(void) {
  mutex_init(&pool.lock);
  memset(pool.list, 0, sizeof pool.list);
  pool.cpus = pool.started = pool.teams = pool.threads_in_teams = pool.short_teams = 0;
  solo_callers = 0;
}

/* At load, since a `fork` during a later registration could lose it or repeat it. */
__attribute__((constructor)) static void set_up_pool(void) {
  os_process_cpus(&cpus_at_load);
  os_on_fork(NULL, NULL, reset_after_fork);
}

/* A process that is down to one CPU and yet asks for workers has pinned its only caller, and does
 * not mean them to queue behind it. */
static void find_cpus_for_workers(cpu_set *out_cpus) {
  os_process_cpus(out_cpus);
  if (cpu_set_count(out_cpus) == 1 && cpu_set_count(&cpus_at_load) > 1) *out_cpus = cpus_at_load;
}

static int shared_cpus(void) {
  if (pool.cpus) return pool.cpus;
  cpu_set cpus;
  find_cpus_for_workers(&cpus);
  pool.cpus = (int)min_i64(cpu_set_count(&cpus), os_cpu_quota());
  return pool.cpus;
}

void thread_pool_assume_cpus(int cpus) {
  mutex_lock(&pool.lock);
  pool.cpus = cpus;
  mutex_unlock(&pool.lock);
}

/* Without the equal parts, callers that each ask for every CPU would hand one large team around
 * while the others worked alone. */
static int allowed_size(int wanted) {
  const int solo = solo_callers;
  if (pool.teams + solo == 0) return wanted;
  const int cpus = shared_cpus() - solo;
  int64_t size = cpus - pool.threads_in_teams;
  if (pool.short_teams) size = min_i64(size, ceil_div(max_i64(cpus, 0), pool.teams + 1));
  return (int)clamp_i64(size, 1, wanted);
}

static void add_idle(uint16_t worker) {
  const uint16_t last = pool.list[NO_WORKER].previous;
  pool.list[worker] = (list_entry){last, NO_WORKER, true};
  pool.list[last].next = pool.list[NO_WORKER].previous = worker;
  worker_set_leased(worker, false);
}

/* Gives the worker, or NO_WORKER if it is not idle. */
static uint16_t take_if_idle(uint16_t worker) {
  list_entry *entry = &pool.list[worker];
  if (!entry->idle) return NO_WORKER;
  pool.list[entry->previous].next = entry->next;
  pool.list[entry->next].previous = entry->previous;
  entry->idle = false;
  worker_set_leased(worker, true);
  return worker;
}

/* Starts workers until so many are idle. Gives fewer if the system has no more threads. */
static int make_idle(int count) {
  const int leased = pool.threads_in_teams - pool.teams;
  const int needed = (int)min_i64(leased + count, MAX_WORKERS - 1);
  if (pool.started < needed) {
    cpu_set cpus;
    find_cpus_for_workers(&cpus);
    while (pool.started < needed && worker_start(pool.started + 1, &cpus)) {
      add_idle((uint16_t)++pool.started);
    }
  }
  return (int)min_i64(count, pool.started - leased);
}

/* A worker that is taken is replaced by the longest idle, which another caller is least likely to
 * come back for. */
static void choose_workers(team *t) {
  for (int i = 1; i < t->size; i++) t->workers[i] = take_if_idle(last_workers[i]);
  for (int i = 1; i < t->size; i++) {
    if (t->workers[i] == NO_WORKER) t->workers[i] = take_if_idle(pool.list[NO_WORKER].next);
    last_workers[i] = t->workers[i];
  }
}

/* `sign` is 1 for a new team, and -1 for one that ends. */
static void count_team(const team *t, int sign) {
  pool.teams += sign;
  pool.threads_in_teams += sign * t->size;
  if (t->size < t->wanted) pool.short_teams += sign;
}

team team_acquire(int threads) {
  team t = {
      .size = 1, .stop = stop_current_scope(), .wanted = (int)clamp_i64(threads, 1, MAX_THREADS)};
  if (t.wanted == 1) {
    solo_callers++;
    return t;
  }
  mutex_lock(&pool.lock);
  t.size = 1 + make_idle(allowed_size(t.wanted) - 1);
  choose_workers(&t);
  count_team(&t, 1);
  mutex_unlock(&pool.lock);
  return t;
}

void team_release(team *t) {
  if (t->wanted == 1) solo_callers--;
  if (t->wanted > 1) {
    mutex_lock(&pool.lock);
    for (int i = 1; i < t->size; i++) add_idle(t->workers[i]);
    count_team(t, -1);
    mutex_unlock(&pool.lock);
  }
  t->size = 1;
  t->wanted = 0;
}

void team_run(const team *t, int64_t count, task_function *function, void *context) {
  const double start = t->longest_job ? system_seconds() : 0;
  if (t->had_parallel_job && count > 1) *t->had_parallel_job = true;
  if (t->size > 1 && count > 1) {
    workers_run(t, count, function, context);
  } else {
    for (int64_t task = 0; task < count; task++) function(context, task, 0);
  }
  if (!t->longest_job) return;
  const job_record job = {count, system_seconds() - start};
  if (job.seconds > t->longest_job->seconds) *t->longest_job = job;
}
