/* What base needs of an operating system, apart from files (files.h). A system has the files in
 * this folder that begin with its name, and all but Windows share those that begin with "posix".
 * The command compiles them too, so they call nothing else in base. */
#ifndef WEFT_BASE_OS_OS_H
#define WEFT_BASE_OS_OS_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* ---- The machine ---- */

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

/* How many physical cores these CPUs belong to. One whose core is unknown counts as a core. */
int os_core_count(const cpu_set *cpus);

/* How many CPUs' worth of time the process may use, rounded up; MAX_CPUS if there is no limit. */
int os_cpu_quota(void);

/* The size of the data cache at level 1 or 2, or 0 if it is not known. */
int64_t os_data_cache_bytes(int level);

/* Whether this is an aarch64 CPU with the sdot instruction. */
bool os_has_neon_dot(void);

/* ---- Threads. Each system also implements the mutex and `once` of base/system.h. ---- */

/* Starts a thread that never ends, takes no signals and, if the system allows it, runs on these
 * CPUs only. */
bool os_thread_start(void *(*function)(void *), void *argument, size_t stack_bytes,
                     const cpu_set *cpus);

void os_yield(void);

/* Has `fork` call these, as pthread_atfork does. Any may be NULL. */
void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Sleeps until os_wake, unless `*word` already differs from `value`. It may return early. */
void os_sleep_while(atomic_uint *word, unsigned value);
void os_wake(atomic_uint *word);

/* ---- Memory ---- */

/* `alignment` is a power of two, and at least the size of a pointer. NULL if there is no memory. */
void *os_heap_alloc(size_t bytes, size_t alignment);
void os_heap_free(void *block);

/* Zeroed pages, which are huge ones where the system has them, or NULL. `bytes` is a multiple of
 * the largest page that a kernel may use. */
enum { HUGE_PAGE = 2 << 20, LARGEST_PAGE = 64 << 10 };
void *os_pages_alloc(size_t bytes);
void os_pages_free(void *start, size_t bytes);

/* Gives the system the memory behind whole pages of either kind of block. They may be used again,
 * and then hold anything. False if it cannot take them. */
bool os_pages_discard(void *start, size_t bytes);

/* ---- Time, and the process ---- */

/* On a monotonic clock. */
double os_seconds(void);
void os_sleep(double seconds);

/* Since 1970. */
uint64_t os_calendar_nanoseconds(void);
void os_local_time(time_t seconds, struct tm *out_parts);

int os_process_id(void);

/* As strtod in the "C" locale. */
double os_parse_real(const char *digits);

#endif
