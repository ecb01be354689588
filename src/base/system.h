/* Time, locks and the CPUs that the process may use. */
#ifndef WEFT_BASE_SYSTEM_H
#define WEFT_BASE_SYSTEM_H

#include <pthread.h>

/* Seconds on a monotonic clock. */
double system_seconds(void);

/* At least 1. Respects the affinity mask and a cgroup's CPU quota. */
int system_cpu_count(void);

typedef pthread_mutex_t mutex;
#define MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
void mutex_init(mutex *m);
void mutex_lock(mutex *m);
void mutex_unlock(mutex *m);
void mutex_destroy(mutex *m);

typedef pthread_once_t once;
#define ONCE_INIT PTHREAD_ONCE_INIT
void once_run(once *o, void (*function)(void));

#endif
