/* Time, locks and the CPUs that the process may use. */
#ifndef WEFT_BASE_SYSTEM_H
#define WEFT_BASE_SYSTEM_H

#include "base/os/locks.h"

/* Seconds on a monotonic clock. */
double system_seconds(void);

/* The physical cores on which any of the process's threads may run, or its quota of CPU time if
 * that is less. At least 1. */
int system_core_count(void);

void mutex_init(mutex *m);
void mutex_lock(mutex *m);
void mutex_unlock(mutex *m);
void mutex_destroy(mutex *m);

/* The child of a `fork` has none of the other threads, so a mutex that one of them held stays
 * locked for good. These two kinds of lock do not. */

/* One lock for the process, for short work that takes no other lock. `fork` waits for it. */
void brief_lock(void);
void brief_unlock(void);

/* For long work that threads should not repeat side by side. It is free in the child of a `fork`,
 * so it guards no data. A zeroed one is free. */
typedef struct {
  unsigned taken_in; /* the process's number of forks plus 1, or 0 */
} work_turn;

void work_turn_take(work_turn *turn);
void work_turn_give(work_turn *turn);

void once_run(once *o, void (*function)(void));

#endif
