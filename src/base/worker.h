/* The worker threads, and how a team's threads divide a job. thread_pool.c says who has which. */
#ifndef WEFT_BASE_WORKER_H
#define WEFT_BASE_WORKER_H

#include "base/os/os.h"
#include "base/thread_pool.h"

enum { MAX_WORKERS = 1024 };

/* Starts the thread of the worker with this number, on these CPUs. It never ends. */
bool worker_start(int number, const cpu_set *cpus);

/* A leased worker waits longer for its next task before it sleeps. */
void worker_set_leased(int number, bool leased);

/* team_run, for at least 2 threads and 2 tasks. */
void workers_run(const team *t, int64_t count, task_function *function, void *context);

#endif
