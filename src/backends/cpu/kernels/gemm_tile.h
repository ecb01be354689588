/* The arguments of a register tile of a matrix product; see gemm.h. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_GEMM_TILE_H
#define WEFT_BACKENDS_CPU_KERNELS_GEMM_TILE_H

#include <stdbool.h>
#include <stdint.h>

enum { GEMM_MAX_VECTORS = 4, GEMM_MAX_WIDTH = 64, GEMM_MAX_ROWS = 8, GEMV_STREAMS = 4 };
enum { NARROW_MAX_TAPS = 49 };

typedef struct {
  const float *const *a; /* segment s of row r starts at a[s * a_pitch + r] + a_offset */
  int64_t a_pitch, a_offset;
  int64_t segments, depth; /* `depth` is each segment's */
  const float *b;          /* dense rows of whole vectors, whatever `columns` is */
  float *c;
  int64_t c_stride;
  int64_t columns; /* above those of all but the last vector */
  /* If `accumulate`, the sums start from 0 and are then added to C, so that a deep product made of
   * several calls rounds far less than one running sum. Else they start from `bias` (whole
   * vectors), or from 0 if that is NULL. */
  bool accumulate;
  const float *bias;
  /* Then `residual`, unless NULL, is added, and the result is clamped. */
  const float *residual;
  int64_t residual_stride;
  float low, high;
  /* Each step of depth prefetches here, and moves on by `prefetch_step` bytes. */
  const char *prefetch;
  int64_t prefetch_step;
  bool resident; /* C is in the cache already, so it needs no prefetch */
  /* If set, `prefetch` is the place of a reader in a stream (stream.h) that ends here. */
  const char *stream_end;
} gemm_tile;

#endif
