/* Prefetching for a kernel that reads main memory in order, and would wait for it.
 *
 * The hardware fetches only a little way ahead in each page, but does so in many pages at once. So
 * the n-th run of every page is asked for STREAM_PAGES - n pages before it is read. That keeps
 * STREAM_PAGES pages under way, each from its start to its end. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_STREAM_H
#define WEFT_BACKENDS_CPU_KERNELS_STREAM_H

#include <stdint.h>

#include "base/processor.h"

enum { STREAM_PAGE = 4096, STREAM_PAGES = 16, STREAM_RUN = STREAM_PAGE / STREAM_PAGES };

static inline uintptr_t stream_target(uintptr_t run) {
  return run + (STREAM_PAGE - run % STREAM_PAGE) * STREAM_PAGES;
}

static inline void stream_fetch_run(uintptr_t run) {
  __builtin_prefetch((const void *)run);
  __builtin_prefetch((const char *)run + CACHE_LINE);
  __builtin_prefetch((const char *)run + 2 * CACHE_LINE);
  __builtin_prefetch((const char *)run + 3 * CACHE_LINE);
}

/* For a reader that passes the `bytes` from `at` on, at most a run. It stops short of `end`. */
static inline __attribute__((always_inline)) void stream_ahead(const void *at, int64_t bytes,
                                                               const void *end) {
  const uintptr_t gap = -(uintptr_t)at % STREAM_RUN, run = (uintptr_t)at + gap;
  if (gap >= (uintptr_t)bytes) return;
  const uintptr_t target = stream_target(run);
  stream_fetch_run(target < (uintptr_t)end ? target : run);
}

/* Asks for what a reader that came from before `begin` would have asked for by now. */
static inline void stream_start(const void *begin, const void *end) {
  const uintptr_t first = (uintptr_t)begin / STREAM_RUN * STREAM_RUN;
  for (uintptr_t run = first - (uintptr_t)STREAM_PAGES * STREAM_PAGE; run != first;
       run += STREAM_RUN) {
    const uintptr_t target = stream_target(run);
    if (target >= first && target < (uintptr_t)end) stream_fetch_run(target);
  }
}

#endif
