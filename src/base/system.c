#include "base/system.h"

#include <string.h>
#include <time.h>

#include "base/integer.h"
#include "base/os/os.h"

double system_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Counting reads a file for each CPU, which would add to the load of every model. */
static int count_cores(const cpu_set *cpus) {
  static cpu_set last_cpus;
  static int last_cores;
  brief_lock();
  int cores = memcmp(cpus, &last_cpus, sizeof *cpus) == 0 ? last_cores : 0;
  brief_unlock();
  if (cores) return cores;
  cores = os_core_count(cpus);
  brief_lock();
  last_cpus = *cpus;
  last_cores = cores;
  brief_unlock();
  return cores;
}

int system_core_count(void) {
  cpu_set cpus;
  os_process_cpus(&cpus);
  return (int)min_i64(count_cores(&cpus), os_cpu_quota());
}

void mutex_init(mutex *m) {
  pthread_mutex_init(m, NULL);
}

void mutex_lock(mutex *m) {
  pthread_mutex_lock(m);
}

void mutex_unlock(mutex *m) {
  pthread_mutex_unlock(m);
}

void mutex_destroy(mutex *m) {
  pthread_mutex_destroy(m);
}

static pthread_mutex_t brief = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_given = PTHREAD_COND_INITIALIZER;
static unsigned generation = 1;

static void reset_after_fork(void) {
  pthread_mutex_init(&brief, NULL);
  pthread_cond_init(&turn_given, NULL);
  generation++;
}

/* At load, since a `fork` during a later registration could lose it or repeat it. */
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(brief_lock, brief_unlock, reset_after_fork);
}

void brief_lock(void) {
  pthread_mutex_lock(&brief);
}

void brief_unlock(void) {
  pthread_mutex_unlock(&brief);
}

void work_turn_take(work_turn *turn) {
  brief_lock();
  while (turn->taken_in == generation) pthread_cond_wait(&turn_given, &brief);
  turn->taken_in = generation;
  brief_unlock();
}

void work_turn_give(work_turn *turn) {
  brief_lock();
  turn->taken_in = 0;
  pthread_cond_broadcast(&turn_given);
  brief_unlock();
}

void once_run(once *o, void (*function)(void)) {
  pthread_once(o, function);
}
