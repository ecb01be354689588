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

void once_run(once *o, void (*function)(void)) {
  pthread_once(o, function);
}
