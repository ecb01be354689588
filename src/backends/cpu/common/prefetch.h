/* Strided rows that will soon be needed, and that the hardware would not fetch ahead. They are
 * asked for a few lines at a time between pieces of arithmetic, which then hide the wait. */
#ifndef WEFT_BACKENDS_CPU_COMMON_PREFETCH_H
#define WEFT_BACKENDS_CPU_COMMON_PREFETCH_H

#include <stdint.h>

#include "base/processor.h"

enum { PREFETCH_REGIONS = 4 };

typedef struct {
  const float *row;
  int64_t rows, floats, stride;
} prefetch_region;

typedef struct {
  int count;
  prefetch_region regions[PREFETCH_REGIONS]; /* the last is fetched first */
} prefetch_queue;

static inline void prefetch_add(prefetch_queue *q, prefetch_region region) {
  if (region.rows > 0) q->regions[q->count++] = region;
}

/* Asks for whole rows, of about so many floats in all. */
static inline void prefetch_some(prefetch_queue *q, int64_t floats) {
  while (floats > 0 && q->count > 0) {
    prefetch_region *r = &q->regions[q->count - 1];
    for (int64_t at = 0; at < r->floats; at += CACHE_LINE / sizeof(float)) {
      __builtin_prefetch(r->row + at, 0, 2);
    }
    floats -= r->floats;
    if (--r->rows == 0) {
      q->count--;
    } else {
      r->row += r->stride;
    }
  }
}

#endif
