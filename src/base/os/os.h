/* What base needs of an operating system beyond POSIX. Each system has one file in this folder. */
#ifndef WEFT_BASE_OS_OS_H
#define WEFT_BASE_OS_OS_H

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A CPU is what runs one thread at a time. A physical core may have several. */
enum { MAX_CPUS = 8192 };

typedef struct {
  uint64_t words[MAX_CPUS / 64];
} cpu_set;

static inline void cpu_set_add(cpu_set *set, int cpu) {
  set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static inline bool cpu_set_has(const cpu_set *set, int cpu) {
  return set->words[cpu / 64] >> cpu % 64 & 1;
}

static inline int cpu_set_count(const cpu_set *set) {
  int count = 0;
  for (int i = 0; i < MAX_CPUS / 64; i++) count += __builtin_popcountll(set->words[i]);
  return count;
}

/* The CPUs on which any thread of the process may run now. Never empty. */
void os_process_cpus(cpu_set *out_cpus);

/* Lets a thread run on these CPUs and no others, if the system allows it. */
void os_thread_set_cpus(pthread_t thread, const cpu_set *cpus);

/* How many physical cores these CPUs belong to. One whose core is unknown counts as a core. */
int os_core_count(const cpu_set *cpus);

/* How many CPUs' worth of time the process may use, rounded up; MAX_CPUS if there is no limit. */
int os_cpu_quota(void);

/* The size of the data cache at level 1 or 2, or 0 if it is not known. */
int64_t os_data_cache_bytes(int level);

/* Whether this is an aarch64 CPU with the sdot instruction. */
bool os_has_neon_dot(void);

/* Sleeps until os_wake, unless `*word` already differs from `value`. It may return early. */
void os_sleep_while(atomic_uint *word, unsigned value);
void os_wake(atomic_uint *word);

/* Hints about a mapping, which start at a page. Dropped pages of a file are read again on use. */
void os_prefer_huge_pages(void *start, size_t bytes);
void os_drop_pages(void *start, size_t bytes);

bool os_program_path(char out_path[PATH_MAX]);

#endif
