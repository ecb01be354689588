/* Elimination with partial pivoting, in float64, on a square matrix that it overwrites. The rows
 * are `stride` elements apart, which is a multiple of ELIMINATION_STRIDE, and are read to there. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_ELIMINATION_H
#define WEFT_BACKENDS_CPU_KERNELS_ELIMINATION_H

#include <stdint.h>

enum { ELIMINATION_STRIDE = 8 };

struct elimination_kernels {
  double (*determinant)(double *matrix, int64_t size, int64_t stride);
  /* `pivots` is scratch memory for `size` numbers. */
  void (*invert)(double *matrix, int64_t size, int64_t stride, int64_t *pivots);
};

#endif
