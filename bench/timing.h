/* What the C benchmarks share. They time rivals in turns, so that noise falls on all alike. */
#ifndef WEFT_BENCH_TIMING_H
#define WEFT_BENCH_TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "weftnn/weftnn.h"

static inline void check(weft_status status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "error: %s\n", weft_error_message());
  exit(1);
}

static inline void *allocate(size_t bytes) {
  void *memory = calloc(bytes, 1);
  if (memory) return memory;
  perror("error");
  exit(1);
}

static inline double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static inline int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

/* Sorts the samples. */
static inline double median(double *samples, size_t count) {
  qsort(samples, count, sizeof *samples, ascending);
  return samples[count / 2];
}

static inline weft_context *cpu_context(int threads) {
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  options.device = "cpu";
  options.threads = threads;
  weft_context *context;
  check(weft_context_create(&options, &context));
  return context;
}

#endif
