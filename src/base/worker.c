/* A job lives on its caller's stack, and ends when every task has been reported done. A worker
 * joins it by claiming a task of its own share, and reports its tasks as its last act. So the job
 * outlives each worker that has joined it, and waits for no other: their shares are stolen. */
#include "base/worker.h"

#include "base/integer.h"
#include "base/stop.h"
#include "base/system.h"

/* A worker waits this long for a task before it sleeps: longer in a team, where the next step is
 * near, than out of one. */
static const double spin_seconds_leased = 2e-3, spin_seconds_idle = 1e-4;

enum {
  SPINS_PER_YIELD = 512,
  WORKER_STACK = 8 << 20,
  TASK_BITS = 30,
  MAX_TASKS = (1 << TASK_BITS) - 1,
  FEW_THREADS = 4, /* so few that to look at each share costs less than to keep `unclaimed` */
  APART = 128,     /* bytes between what different threads write: CPUs fetch cache lines in pairs */
};

typedef struct job job;

/* What one thread needs to know to take part in a job. */
typedef struct {
  job *job;
  const team *team;
  task_function *function;
  void *context;
  int64_t first_task; /* what a range's 0 stands for */
  int thread, threads;
} orders;

/* A thread's share of a job. It is one cache line, so a waiting worker gets it all in one read. */
typedef struct {
  /* The first unclaimed task and, above it, the end, so one compare-and-swap claims a task. */
  _Alignas(APART) atomic_uint_fast64_t range;
  orders orders; /* the owner may read them once it has claimed a task */
  atomic_uint asleep;
} share;

struct job {
  share callers_share;
  _Alignas(APART) atomic_int_fast64_t done_by_workers;
  /* A bit for each thread whose share has unclaimed tasks, so that a thief visits only those. */
  atomic_uint_fast64_t unclaimed[MAX_THREADS / 64];
};

static share shares[MAX_WORKERS];
static atomic_bool is_leased[MAX_WORKERS];

static int64_t range_next(uint64_t range) {
  return (int64_t)(range & MAX_TASKS);
}
static int64_t range_end(uint64_t range) {
  return (int64_t)(range >> TASK_BITS);
}
static int64_t range_length(uint64_t range) {
  return range_end(range) - range_next(range);
}

static share *share_of(const orders *o, int thread) {
  return thread == 0 ? &o->job->callers_share : &shares[o->team->workers[thread]];
}

static void note_all_claimed(const orders *o, int thread) {
  if (o->threads > FEW_THREADS) o->job->unclaimed[thread / 64] &= ~(UINT64_C(1) << thread % 64);
}

/* Bit i is clear if the share of `thread` + i has no task left, or lies in the next word. */
static uint64_t unclaimed_from(const orders *o, int thread) {
  return o->threads > FEW_THREADS ? o->job->unclaimed[thread / 64] >> thread % 64 : UINT64_MAX;
}

/* Spins once. Now and then it lets another thread have the CPU, and then gives true. */
static bool relax(unsigned *spins) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
  if (++*spins % SPINS_PER_YIELD) return false;
  os_yield();
  return true;
}

/* Runs tasks of `s`, from the front if it is the thread's own and otherwise from the back. Gives
 * their number. */
static int64_t drain(share *s, const share *own) {
  int64_t done = 0;
  uint_fast64_t range = s->range;
  while (range_length(range) > 0) {
    const uint64_t rest = s == own ? range + 1 : range - (UINT64_C(1) << TASK_BITS);
    if (!atomic_compare_exchange_weak(&s->range, &range, rest)) continue;
    const orders *o = &own->orders;
    if (range_length(rest) == 0) note_all_claimed(o, s->orders.thread);
    const int64_t task = s == own ? range_next(range) : range_end(rest);
    if (done == 0 && s == own && o->thread > 0) stop_adopt_scope(o->team->stop);
    o->function(o->context, o->first_task + task, o->thread);
    done++;
    range = range_length(rest) > 0 ? s->range : rest;
  }
  return done;
}

/* Drains the shares of threads `from` to `to` - 1. */
static int64_t steal_between(int from, int to, const share *own) {
  int64_t done = 0;
  while (from < to) {
    const uint64_t ahead = unclaimed_from(&own->orders, from);
    from += ahead ? __builtin_ctzll(ahead) : 64 - from % 64;
    if (ahead && from < to) done += drain(share_of(&own->orders, from++), own);
  }
  return done;
}

/* Each thief starts at its neighbour, so they spread over the shares that are left. */
static int64_t steal(const share *own) {
  const int64_t done = steal_between(own->orders.thread + 1, own->orders.threads, own);
  return done + steal_between(0, own->orders.thread, own);
}

/* The caller writes the range and then reads `asleep`, and this does the opposite, so at least one
 * of them sees what the other wrote. */
static void sleep_until_woken(share *s) {
  s->asleep = true;
  if (range_length(s->range) > 0) s->asleep = false;
  while (s->asleep) os_sleep_while(&s->asleep, true);
}

static void wait_for_tasks(share *s) {
  double since = 0;
  for (unsigned spins = 0; range_length(s->range) == 0;) {
    if (!relax(&spins)) continue;
    const double now = system_seconds();
    if (since == 0) since = now;
    if (now - since < (is_leased[s - shares] ? spin_seconds_leased : spin_seconds_idle)) continue;
    sleep_until_woken(s);
    since = 0; /* Even if its tasks have been stolen by now, more will follow. */
  }
}

static void *worker_main(void *own_share) {
  share *own = own_share;
  for (;;) {
    wait_for_tasks(own);
    int64_t done = drain(own, own);
    if (done == 0) continue;
    done += steal(own);
    own->orders.job->done_by_workers += done;
  }
  return NULL;
}

bool worker_start(int number, const cpu_set *cpus) {
  /* After a fork, the share is as the parent's worker left it. */
  shares[number].range = 0;
  shares[number].asleep = false;
  return os_thread_start(worker_main, &shares[number], WORKER_STACK, cpus);
}

void worker_set_leased(int number, bool leased) {
  atomic_store_explicit(&is_leased[number], leased, memory_order_relaxed);
}

static uint64_t first_range(int64_t count, const orders *o) {
  const uint64_t begin = ceil_div(count * o->thread, o->threads);
  const uint64_t end = ceil_div(count * (o->thread + 1), o->threads);
  return end << TASK_BITS | begin;
}

/* `o` is the caller's, and lacks only the job. */
static void run_job(int64_t count, orders o) {
  job j;
  o.job = &j;
  share *own = &j.callers_share;
  own->orders = o;
  atomic_init(&own->range, first_range(count, &o));
  atomic_init(&j.done_by_workers, 0);
  for (int i = 0; i < o.threads; i += 64) atomic_init(&j.unclaimed[i / 64], UINT64_MAX);
  for (o.thread = 1; o.thread < o.threads; o.thread++) {
    const uint64_t range = first_range(count, &o);
    share *s = share_of(&o, o.thread);
    s->orders = o;
    s->range = range;
    if (s->asleep && atomic_exchange(&s->asleep, false)) os_wake(&s->asleep);
  }
  int64_t done = drain(own, own);
  done += steal(own);
  for (unsigned spins = 0; done + j.done_by_workers != count;) relax(&spins);
}

void workers_run(const team *t, int64_t count, task_function *function, void *context) {
  for (int64_t first = 0; first < count; first += MAX_TASKS) {
    const int64_t tasks = min_i64(count - first, MAX_TASKS);
    run_job(tasks, (orders){NULL, t, function, context, first, 0, (int)min_i64(t->size, tasks)});
  }
}
