/* base/os/os.h under Emscripten, which has the POSIX calls but tells nothing about the machine. */
#include <emscripten/threading.h>
#include <math.h>

#include "base/integer.h"
#include "base/os/posix.h"

/* The host says 1 where memory cannot be shared with other threads. */
void os_process_cpus(cpu_set *out_cpus) {
  *out_cpus = (cpu_set){0};
  const int count = (int)clamp_i64(emscripten_num_logical_cores(), 1, MAX_CPUS);
  for (int cpu = 0; cpu < count; cpu++) cpu_set_add(out_cpus, cpu);
}

/* Half of a larger machine's CPUs are usually second threads of its cores, or slow cores. */
int os_core_count(const cpu_set *cpus) {
  enum { FEW = 4 };
  const int count = cpu_set_count(cpus);
  return count <= FEW ? count : (int)max_i64(count / 2, FEW);
}

int os_cpu_quota(void) {
  return MAX_CPUS;
}

int64_t os_data_cache_bytes(int level) {
  (void)level;
  return 0;
}

bool os_has_neon_dot(void) {
  return false;
}

void os_thread_set_cpus(pthread_t thread, const cpu_set *cpus) {
  (void)thread, (void)cpus;
}

void os_sleep_while(atomic_uint *word, unsigned value) {
  (void)emscripten_futex_wait(word, value, INFINITY);
}

void os_wake(atomic_uint *word) {
  (void)emscripten_futex_wake(word, INT_MAX);
}

void os_prefer_huge_pages(void *start, size_t bytes) {
  (void)start, (void)bytes;
}

void os_drop_pages(void *start, size_t bytes) {
  (void)start, (void)bytes;
}

bool os_program_path(char out_path[PATH_MAX]) {
  out_path[0] = '\0';
  return false;
}
