#include "base/system.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/integer.h"

enum { LINE_SIZE = 1024 };

double system_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The first line of a file, or "". */
static char *first_line(const char *path, char line[LINE_SIZE]) {
  FILE *file = fopen(path, "re");
  if (!file || !fgets(line, LINE_SIZE, file)) line[0] = '\0';
  if (file) (void)fclose(file);
  line[strcspn(line, "\n")] = '\0';
  return line;
}

static int64_t apply_quota(int64_t cpus, int64_t quota, int64_t period) {
  return quota > 0 && period > 0 ? min_i64(cpus, ceil_div(quota, period)) : cpus;
}

static int64_t apply_cgroup_limits(int64_t cpus) {
  char line[LINE_SIZE], own[LINE_SIZE], path[2 * LINE_SIZE];
  int64_t quota = strtoll(first_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", line), NULL, 10);
  int64_t period = strtoll(first_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us", line), NULL, 10);
  cpus = apply_quota(cpus, quota, period);

  /* In version 2, the process's group and each one above it may have a quota. */
  if (strncmp(first_line("/proc/self/cgroup", own), "0::", 3) != 0) return cpus;
  for (char *group = own + 3;;) {
    (void)snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
    char *rest;
    quota = strtoll(first_line(path, line), &rest, 10);
    cpus = apply_quota(cpus, quota, strtoll(rest, NULL, 10));
    char *slash = strrchr(group, '/');
    if (!slash) return cpus;
    *slash = '\0';
  }
}

int system_cpu_count(void) {
  cpu_set_t allowed;
  int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
  return (int)max_i64(1, apply_cgroup_limits(cpus));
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
