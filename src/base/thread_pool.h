/* The process's worker threads. They start on first need, spin only briefly, and survive fork. */
#ifndef WEFT_BASE_THREAD_POOL_H
#define WEFT_BASE_THREAD_POOL_H

#include <stdint.h>

enum { MAX_THREADS = 256 };

/* One call of team_run. */
typedef struct {
  int64_t tasks;
  double seconds;
} job_record;

/* The threads that work for one caller, the caller included. */
typedef struct {
  int size;
  job_record *longest_job; /* if set, replaced by each job that takes longer */
} team;

/* A team of at most `threads`. It is the caller alone if another team has the workers. */
team team_acquire(int threads);
void team_release(team *t);

/* `thread` is below the team's size, and no two calls that overlap in time share it. */
typedef void task_function(void *context, int64_t task, int thread);

/* Runs tasks 0 to `count` - 1 and waits for them. Each thread starts on its own contiguous share,
 * so equal splits in successive calls meet data that is still in its cache. Tasks cannot fail and
 * cannot call this. */
void team_run(const team *t, int64_t count, task_function *function, void *context);

#endif
