/* The process's worker threads, which callers lease as teams. They start on first need, spin only
 * briefly, and start anew in the child of a fork. */
#ifndef WEFT_BASE_THREAD_POOL_H
#define WEFT_BASE_THREAD_POOL_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_THREADS = 256 }; /* in one team */

/* One call of team_run. */
typedef struct {
  int64_t tasks;
  double seconds;
} job_record;

/* The threads that work for one caller, the caller included. */
typedef struct {
  int size;
  job_record *longest_job; /* if set, replaced by each job that takes longer */
  bool *had_parallel_job;  /* if set, made true by a job of several tasks */

  /* The rest is the pool's. */
  struct stop_scope *stop;       /* the caller's, when it acquired the team */
  int wanted;                    /* 0 once released */
  uint16_t workers[MAX_THREADS]; /* the number in the pool of each thread but the caller, 0 */
} team;

/* A team of at most `threads`, without waiting for one. A caller with no other beside it gets them
 * all, however few the CPUs. Otherwise it gets no more than the CPUs that other teams leave, and
 * while one of those is short of threads, no more than an equal part of all the CPUs. Where they
 * are free, a thread gets the workers of its last team, in the same places.
 *
 * A team is of no use in the child of a fork. */
team team_acquire(int threads);
void team_release(team *t);

/* `thread` is below the team's size, and no two calls that overlap in time share it. */
typedef void task_function(void *context, int64_t task, int thread);

/* Runs tasks 0 to `count` - 1 and waits for them, on at most `count` threads. Each starts on its
 * own contiguous share, so equal splits in successive calls meet data that is still in its cache.
 * Tasks cannot fail and cannot call this. All run even after a stop (stop.h), which they can see.
 */
void team_run(const team *t, int64_t count, task_function *function, void *context);

/* For tests: teams share this many CPUs, or the true number if it is 0. */
void thread_pool_assume_cpus(int cpus);

#endif
