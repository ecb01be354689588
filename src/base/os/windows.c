/* base/os/os.h on Windows. It keeps to the process's group of CPUs, which has at most 64. */
#include <locale.h>
#include <malloc.h>
#include <math.h>
#include <process.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "base/os/os.h"
#include "base/system.h"

void os_process_cpus(cpu_set *out_cpus) {
  DWORD_PTR own = 0, all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  /* A process whose threads are in several groups has no mask. */
  const DWORD count = GetActiveProcessorCount(0);
  *out_cpus = (cpu_set){{own ? own : count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1}};
}

/* The cores, caches and packages. There are a few for each CPU. */
typedef struct {
  SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[512];
} topology;

static size_t read_topology(topology *out) {
  DWORD bytes = sizeof out->parts;
  return GetLogicalProcessorInformation(out->parts, &bytes) ? bytes / sizeof *out->parts : 0;
}

int os_core_count(const cpu_set *cpus) {
  topology t;
  uint64_t uncounted = cpus->words[0];
  int cores = 0;
  for (size_t i = read_topology(&t); i-- > 0;) {
    if (t.parts[i].Relationship != RelationProcessorCore) continue;
    cores += (t.parts[i].ProcessorMask & uncounted) != 0;
    uncounted &= ~t.parts[i].ProcessorMask;
  }
  return cores + __builtin_popcountll(uncounted);
}

int os_cpu_quota(void) {
  return MAX_CPUS;
}

int64_t os_data_cache_bytes(int level) {
  topology t;
  for (size_t i = 0, count = read_topology(&t); i < count; i++) {
    const CACHE_DESCRIPTOR *cache = &t.parts[i].Cache;
    if (t.parts[i].Relationship == RelationCache && cache->Level == level &&
        cache->Type != CacheInstruction) {
      return cache->Size;
    }
  }
  return 0;
}

bool os_has_neon_dot(void) {
  return false;
}

void mutex_init(mutex *m) {
  InitializeSRWLock((SRWLOCK *)m);
}

void mutex_lock(mutex *m) {
  AcquireSRWLockExclusive((SRWLOCK *)m);
}

void mutex_unlock(mutex *m) {
  ReleaseSRWLockExclusive((SRWLOCK *)m);
}

void mutex_destroy(mutex *m) {
  (void)m;
}

void once_run(once *o, void (*function)(void)) {
  BOOL is_first = FALSE;
  if (!InitOnceBeginInitialize((INIT_ONCE *)o, 0, &is_first, NULL) || !is_first) return;
  function();
  InitOnceComplete((INIT_ONCE *)o, 0, NULL);
}

bool os_thread_start(void *(*function)(void *), void *argument, size_t stack_bytes,
                     const cpu_set *cpus) {
  (void)cpus; /* A new thread has the process's CPUs, not its creator's. */

  /* The thread outlives the last model, so FreeLibrary must leave its code mapped. */
  HMODULE own;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     (LPCWSTR)(void *)function, &own);
  /* It never returns, so the type of its result does not matter. */
  const uintptr_t thread =
      _beginthreadex(NULL, (unsigned)stack_bytes, (_beginthreadex_proc_type)(void *)function,
                     argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  if (thread) CloseHandle((HANDLE)thread);
  return thread != 0;
}

void os_yield(void) {
  SwitchToThread();
}

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)before, (void)in_parent, (void)in_child;
}

void os_sleep_while(atomic_uint *word, unsigned value) {
  WaitOnAddress((void *)word, &value, sizeof value, INFINITE);
}

void os_wake(atomic_uint *word) {
  WakeByAddressAll((void *)word);
}

void *os_heap_alloc(size_t bytes, size_t alignment) {
  return _aligned_malloc(bytes, alignment);
}

void os_heap_free(void *block) {
  _aligned_free(block);
}

/* Huge pages need a privilege that users do not have. */
void *os_pages_alloc(size_t bytes) {
  return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void os_pages_free(void *start, size_t bytes) {
  (void)bytes;
  VirtualFree(start, 0, MEM_RELEASE);
}

/* Unlocking pages that are not locked takes them out of resident memory. */
bool os_pages_discard(void *start, size_t bytes) {
  if (!VirtualAlloc(start, bytes, MEM_RESET, PAGE_READWRITE)) return false;
  VirtualUnlock(start, bytes);
  return true;
}

void os_sleep(double seconds) {
  Sleep((DWORD)fmin(ceil(seconds * 1e3), INFINITE - 1));
}

double os_seconds(void) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

/* Windows counts tenths of microseconds since 1601. */
uint64_t os_calendar_nanoseconds(void) {
  const uint64_t at_1970 = 116444736000000000;
  FILETIME now;
  GetSystemTimePreciseAsFileTime(&now);
  return (((uint64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) - at_1970) * 100;
}

void os_local_time(time_t seconds, struct tm *out_parts) {
  localtime_s(out_parts, &seconds);
}

int os_process_id(void) {
  return (int)GetCurrentProcessId();
}

/* msvcrt.dll has no locale for one thread, so the number is put into the process's. */
double os_parse_real(const char *digits) {
  const char point = *localeconv()->decimal_point;
  if (point == '.') return strtod(digits, NULL);
  char local[1024]; /* No digit past the 768th can change a double, but for breaking a tie. */
  size_t length = 0;
  for (; digits[length] && digits[length] != point && length + 1 < sizeof local; length++) {
    local[length] = digits[length] == '.' ? point : digits[length];
  }
  local[length] = '\0';
  return strtod(local, NULL);
}

/* GCC joins a sine and a cosine into these, and MinGW's own use the x87 unit. `volatile` keeps it
 * from joining the two here. */
void sincos(double x, double *out_sine, double *out_cosine) {
  const volatile double again = x;
  *out_sine = sin(x);
  *out_cosine = cos(again);
}

void sincosf(float x, float *out_sine, float *out_cosine) {
  const volatile float again = x;
  *out_sine = sinf(x);
  *out_cosine = cosf(again);
}

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size) {
  for (size_t at = 0; at + wanted_size <= size; at++) {
    if (memcmp((const char *)bytes + at, wanted, wanted_size) == 0) return (char *)bytes + at;
  }
  return NULL;
}

char *stpcpy(char *restrict to, const char *restrict from) {
  const size_t length = strlen(from);
  return (char *)memcpy(to, from, length + 1) + length;
}
