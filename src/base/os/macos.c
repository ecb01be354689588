/* base/os/os.h and posix.h on macOS, where a program cannot choose its CPUs. */
#include <mach-o/dyld.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysctl.h>

#include "base/integer.h"
#include "base/os/posix.h"

/* 0 if the system has no such number. Those of 32 bits fill the low half. */
static int64_t system_number(const char *name) {
  int64_t number = 0;
  size_t size = sizeof number;
  return sysctlbyname(name, &number, &size, NULL, 0) == 0 ? number : 0;
}

/* Apple's own CPUs have fast cores, which are level 0, and slow ones. */
static int64_t of_fast_cores(const char *name, const char *name_for_all) {
  const int64_t number = system_number(name);
  return number > 0 ? number : system_number(name_for_all);
}

void os_process_cpus(cpu_set *out_cpus) {
  *out_cpus = (cpu_set){0};
  const int count = (int)clamp_i64(system_number("hw.logicalcpu"), 1, MAX_CPUS);
  for (int cpu = 0; cpu < count; cpu++) cpu_set_add(out_cpus, cpu);
}

void os_thread_set_cpus(pthread_t thread, const cpu_set *cpus) {
  (void)thread, (void)cpus;
}

int os_core_count(const cpu_set *cpus) {
  const int64_t cores = of_fast_cores("hw.perflevel0.physicalcpu", "hw.physicalcpu");
  return (int)clamp_i64(cores, 1, cpu_set_count(cpus));
}

int os_cpu_quota(void) {
  return MAX_CPUS;
}

int64_t os_data_cache_bytes(int level) {
  return level == 1 ? of_fast_cores("hw.perflevel0.l1dcachesize", "hw.l1dcachesize")
                    : of_fast_cores("hw.perflevel0.l2cachesize", "hw.l2cachesize");
}

bool os_has_neon_dot(void) {
  return system_number("hw.optional.arm.FEAT_DotProd") != 0;
}

/* No header declares these, but the system's C++ library waits on atomics with them. The public
 * calls came only with macOS 14.4. */
int __ulock_wait(uint32_t operation, void *address, uint64_t value, uint32_t microseconds);
int __ulock_wake(uint32_t operation, void *address, uint64_t value);
enum { COMPARE_AND_WAIT = 1, WAKE_ALL = 0x100 };

void os_sleep_while(atomic_uint *word, unsigned value) {
  (void)__ulock_wait(COMPARE_AND_WAIT, (void *)word, value, 0);
}

void os_wake(atomic_uint *word) {
  (void)__ulock_wake(COMPARE_AND_WAIT | WAKE_ALL, (void *)word, 0);
}

void os_prefer_huge_pages(void *start, size_t bytes) {
  (void)start, (void)bytes;
}

void os_drop_pages(void *start, size_t bytes) {
  (void)madvise(start, bytes, MADV_DONTNEED);
}

bool os_program_path(char out_path[PATH_MAX]) {
  char path[PATH_MAX];
  uint32_t size = sizeof path;
  return _NSGetExecutablePath(path, &size) == 0 && realpath(path, out_path);
}
