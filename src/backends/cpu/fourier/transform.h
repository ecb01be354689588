/* The forward Fourier transform of any length, in time n log n.
 *
 * A length with small factors takes a pass for each. Any other becomes a convolution with a chirp
 * (Bluestein's method), at a longer length that has them. Signals lie in a bundle
 * (kernels/fourier.h), or else one signal is seen as a matrix, whose columns are transformed as
 * bundles. */
#ifndef WEFT_BACKENDS_CPU_FOURIER_TRANSFORM_H
#define WEFT_BACKENDS_CPU_FOURIER_TRANSFORM_H

#include "backends/cpu/common/cpu.h"

typedef struct {
  const cpu_kernels *kernels;
  int64_t length, padded; /* of the signal, and of the transforms that make its own */
  bool is_single;
  int64_t sides[2]; /* of the matrix; `padded` and 1 for a bundle */
  /* Tables, once filled */
  float *roots[2], *twiddles, *chirp, *chirp_spectrum;
} fourier_plan;

/* Two buffers of at least `padded` items, which transforms swap. `signal` holds the data. */
typedef struct {
  float *signal, *spare;
  /* For a single signal: fourier_strip_bytes, or NULL to use each thread's scratch of `team`. */
  float *strip;
  const step_call *team;
} fourier_memory;

/* Picks the method for `signals` of `length`. */
fourier_plan fourier_plan_for(const cpu_kernels *kernels, int64_t length, int64_t signals);

/* How many signals are transformed at once. */
static inline int64_t fourier_width(const fourier_plan *p) {
  return p->is_single ? 1 : p->kernels->lanes;
}

uint64_t fourier_strip_bytes(const fourier_plan *p);
int64_t fourier_table_floats(const fourier_plan *p);
void fourier_fill_tables(fourier_plan *p, float *tables, fourier_memory m);

/* Stores exp(-2 pi i k / whole) for k below `count`. */
void fourier_roots(int64_t whole, int64_t count, float *out_roots);

void fourier_transform(const fourier_plan *p, fourier_memory *m);

static inline void fourier_swap(fourier_memory *m) {
  float *held = m->signal;
  m->signal = m->spare;
  m->spare = held;
}

#endif
