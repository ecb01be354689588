/* Tiles of a matrix product in float64, or in integers of 32 or 64 bits, which wrap. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_TYPED_GEMM_H
#define WEFT_BACKENDS_CPU_KERNELS_TYPED_GEMM_H

#include <stdbool.h>
#include <stdint.h>

enum { TYPED_GEMM_ROWS = 6 };

/* Strides and the width are in bytes. Each sum takes its terms in order, however it is cut up. */
typedef struct {
  const char *a, *b; /* each row of `b` can be read to the end of a vector */
  char *c;
  int64_t a_stride, b_stride, c_stride;
  int64_t rows, depth, width; /* at most TYPED_GEMM_ROWS rows, and one panel */
  bool accumulates;           /* `c` holds sums to go on from */
} typed_tile;

typedef void typed_tile_kernel(const typed_tile *t);

struct typed_gemm_kernels {
  int panel_bytes;
  typed_tile_kernel *float64, *int32, *int64;
};

#endif
