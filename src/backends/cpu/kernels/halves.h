/* Weights in 16-bit floats: making them from float32 where that loses nothing, and multiplying
 * several rows by them. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_HALVES_H
#define WEFT_BACKENDS_CPU_KERNELS_HALVES_H

#include <stdbool.h>
#include <stdint.h>

#include "backends/cpu/kernels/sum_ending.h"

typedef enum { NO_HALF, HALF_FLOAT16, HALF_BFLOAT16 } half_format;

enum { SHORT_TILE_ROWS = 4, TALL_TILE_ROWS = 6 };

/* Some rows of A against a panel of compressed_panel.h. It rounds just as a gemm_tile does. */
typedef struct {
  const float *const *a;
  int64_t a_offset, rows, depth;
  const char *b;
  const float *bias; /* for the whole width; NULL to add the sums to C */
  float *c;
  int64_t c_stride, columns;
  float *widened; /* if the rows are more than SHORT_TILE_ROWS, gets the panel as floats */
  const sum_ending *ending; /* or NULL */
  const char *stream_end;   /* as in a compressed_panel */
} half_tile;

/* `floats` may be unaligned. */
typedef struct halves_kernels {
  /* Whether the format holds each float bit for bit. It stops at the first that it does not. */
  bool (*fit)(const void *floats, int64_t count, half_format format);
  /* Stores floats in one format that they fit. */
  void (*narrow)(const void *floats, int64_t count, half_format format, uint16_t *halves);
  /* And back, for a vector of them or more. */
  void (*widen)(const void *halves, int64_t count, half_format format, float *floats);
  /* At most TALL_TILE_ROWS. Widening between multiplications costs less than a pass of its own. */
  void (*multiply)(const half_tile *tile, half_format format);
} halves_kernels;

#endif
