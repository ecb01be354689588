#include "base/system.h"

#include <string.h>

#include "base/integer.h"
#include "base/os/os.h"

double system_seconds(void) {
  return os_seconds();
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

static mutex brief = MUTEX_INIT;
static atomic_uint turns_given;
static unsigned generation = 1;

static void reset_after_fork(void) {
  mutex_init(&brief);
  generation++;
}

/* At load, since a `fork` during a later registration could lose it or repeat it. */
__attribute__((constructor)) static void watch_forks(void) {
  os_on_fork(brief_lock, brief_unlock, reset_after_fork);
}

void brief_lock(void) {
  mutex_lock(&brief);
}

void brief_unlock(void) {
  mutex_unlock(&brief);
}

void work_turn_take(work_turn *turn) {
  brief_lock();
  while (turn->taken_in == generation) {
    const unsigned seen = turns_given;
    brief_unlock();
    os_sleep_while(&turns_given, seen);
    brief_lock();
  }
  turn->taken_in = generation;
  brief_unlock();
}

void work_turn_give(work_turn *turn) {
  brief_lock();
  turn->taken_in = 0;
  turns_given++;
  brief_unlock();
  os_wake(&turns_given);
}
