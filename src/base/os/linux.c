/* base/os/os.h on Linux. */
#include "base/os/linux.h"

#include <dirent.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/os/posix.h"

enum { LINE_SIZE = 1024 };

#define CPU_FOLDER "/sys/devices/system/cpu/cpu%d"

/* The first line of the file whose path the format gives, or "". */
__attribute__((format(printf, 2, 3))) static char *first_line(char line[LINE_SIZE],
                                                              const char *format, ...) {
  char path[PATH_MAX];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(path, sizeof path, format, arguments);
  va_end(arguments);
  FILE *file = fopen(path, "re");
  if (!file || !fgets(line, LINE_SIZE, file)) line[0] = '\0';
  if (file) (void)fclose(file);
  line[strcspn(line, "\n")] = '\0';
  return line;
}

static int64_t leading_number(const char *line) {
  return strtoll(line, NULL, 10);
}

/* Thread 0 is the calling one. */
static void add_cpus_of_thread(pid_t thread, cpu_set *cpus) {
  cpu_set own = {0};
  if (sched_getaffinity(thread, sizeof own, (cpu_set_t *)&own) != 0) return;
  for (int i = 0; i < MAX_CPUS / 64; i++) cpus->words[i] |= own.words[i];
}

/* Linux keeps a mask for each thread and none for the process. */
void os_process_cpus(cpu_set *out_cpus) {
  *out_cpus = (cpu_set){0};
  add_cpus_of_thread(0, out_cpus);
  add_cpus_of_thread(getpid(), out_cpus);
  const int online = (int)clamp_i64(sysconf(_SC_NPROCESSORS_ONLN), 1, MAX_CPUS);
  if (cpu_set_count(out_cpus) == 0) {
    for (int cpu = 0; cpu < online; cpu++) cpu_set_add(out_cpus, cpu);
  }
  DIR *threads = cpu_set_count(out_cpus) < online ? opendir("/proc/self/task") : NULL;
  if (!threads) return;
  for (struct dirent *entry; (entry = readdir(threads));) {
    add_cpus_of_thread((pid_t)leading_number(entry->d_name), out_cpus);
  }
  closedir(threads);
}

void os_thread_set_cpus(pthread_t thread, const cpu_set *cpus) {
  (void)pthread_setaffinity_np(thread, sizeof *cpus, (const cpu_set_t *)cpus);
}

/* A core goes by the lowest of its CPUs, which begins the list of each one's siblings. */
int linux_core_count(const char *root, const cpu_set *cpus) {
  cpu_set cores = {0};
  char line[LINE_SIZE];
  for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
    if (!cpu_set_has(cpus, cpu)) continue;
    first_line(line, "%s" CPU_FOLDER "/topology/thread_siblings_list", root, cpu);
    cpu_set_add(&cores, *line ? (int)clamp_i64(leading_number(line), 0, cpu) : cpu);
  }
  return cpu_set_count(&cores);
}

int os_core_count(const cpu_set *cpus) {
  return linux_core_count("", cpus);
}

static int apply_quota(int cpus, int64_t quota, int64_t period) {
  return quota > 0 && period > 0 ? (int)min_i64(cpus, ceil_div(quota, period)) : cpus;
}

int linux_cpu_quota(const char *root) {
  char line[LINE_SIZE], own[LINE_SIZE];
  int64_t quota = leading_number(first_line(line, "%s/sys/fs/cgroup/cpu/cpu.cfs_quota_us", root));
  int64_t period = leading_number(first_line(line, "%s/sys/fs/cgroup/cpu/cpu.cfs_period_us", root));
  int cpus = apply_quota(MAX_CPUS, quota, period);

  /* In version 2 of cgroups, the process's group and each one above it may have a quota. */
  if (strncmp(first_line(own, "%s/proc/self/cgroup", root), "0::", 3) != 0) return cpus;
  for (char *group = own + 3;;) {
    char *rest;
    quota = strtoll(first_line(line, "%s/sys/fs/cgroup%s/cpu.max", root, group), &rest, 10);
    cpus = apply_quota(cpus, quota, leading_number(rest));
    char *slash = strrchr(group, '/');
    if (!slash) return cpus;
    *slash = '\0';
  }
}

int os_cpu_quota(void) {
  return linux_cpu_quota("");
}

static char *cache_field(char line[LINE_SIZE], int index, const char *field) {
  return first_line(line, CPU_FOLDER "/cache/index%d/%s", 0, index, field);
}

int64_t os_data_cache_bytes(int level) {
  char line[LINE_SIZE];
  for (int index = 0; *cache_field(line, index, "level"); index++) {
    if (leading_number(line) != level) continue;
    if (strcmp(cache_field(line, index, "type"), "Instruction") == 0) continue;
    const int64_t kibibytes = leading_number(cache_field(line, index, "size"));
    if (kibibytes > 0) return kibibytes * 1024;
  }
#if defined(_SC_LEVEL1_DCACHE_SIZE) /* Without /sys, glibc asks an x86 CPU itself. */
  const long bytes = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
  if (bytes > 0) return bytes;
#endif
  return 0;
}

bool os_has_neon_dot(void) {
#if defined(__aarch64__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return false;
#endif
}

/* From linux/futex.h, which musl's compilers may lack. */
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };

void os_sleep_while(atomic_uint *word, unsigned value) {
  (void)syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

void os_wake(atomic_uint *word) {
  (void)syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void os_prefer_huge_pages(void *start, size_t bytes) {
  (void)madvise(start, bytes, MADV_HUGEPAGE);
}

void os_drop_pages(void *start, size_t bytes) {
  (void)madvise(start, bytes, MADV_DONTNEED);
}

bool os_program_path(char out_path[PATH_MAX]) {
  return realpath("/proc/self/exe", out_path) != NULL;
}
