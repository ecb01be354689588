/* What the kernels for compressed weights do to complete sums as they store them. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SUM_ENDING_H
#define WEFT_BACKENDS_CPU_KERNELS_SUM_ENDING_H

#include <stdint.h>

/* As in a gemm_tile: `residual`, unless NULL, is added, and the result is clamped. */
typedef struct {
  const float *residual;
  int64_t residual_stride;
  float low, high;
} sum_ending;

#endif
