/* The part of base/os/os.h that POSIX systems share. */
#include "base/os/posix.h"

#include <errno.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__APPLE__)
#include <xlocale.h>
#endif

#include "base/system.h"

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

bool os_thread_start(void *(*function)(void *), void *argument, size_t stack_bytes,
                     const cpu_set *cpus) {
  /* The thread inherits the mask, so the host's handlers run on its own threads. */
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, function, argument) == 0;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) os_thread_set_cpus(thread, cpus);
  return started;
}

void os_yield(void) {
  sched_yield();
}

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  pthread_atfork(before, in_parent, in_child);
}

void *os_heap_alloc(size_t bytes, size_t alignment) {
  void *block;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

void os_heap_free(void *block) {
  free(block);
}

void *os_pages_alloc(size_t bytes) {
  char *start =
      mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  size_t lead = -(uintptr_t)start % HUGE_PAGE;
  if (lead) munmap(start, lead);
  munmap(start + lead + bytes, HUGE_PAGE - lead);
  os_prefer_huge_pages(start + lead, bytes);
  return start + lead;
}

void os_pages_free(void *start, size_t bytes) {
  munmap(start, bytes);
}

bool os_pages_discard(void *start, size_t bytes) {
  os_drop_pages(start, bytes);
#if defined(__wasm__) /* whose memory only grows */
  return false;
#else
  return true;
#endif
}

double os_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void os_sleep(double seconds) {
  struct timespec left = {(time_t)seconds};
  left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

uint64_t os_calendar_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void os_local_time(time_t seconds, struct tm *out_parts) {
  localtime_r(&seconds, out_parts);
}

int os_process_id(void) {
  return (int)getpid();
}

static locale_t plain_locale;

static void make_plain_locale(void) {
  plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

double os_parse_real(const char *digits) {
  static once made = ONCE_INIT;
  once_run(&made, make_plain_locale);
  locale_t before = uselocale(plain_locale);
  const double x = strtod(digits, NULL);
  uselocale(before);
  return x;
}
