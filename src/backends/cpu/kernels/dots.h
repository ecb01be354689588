/* Products with so few columns that vectors run along the depth instead. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_DOTS_H
#define WEFT_BACKENDS_CPU_KERNELS_DOTS_H

#include "backends/cpu/kernels/gemm_tile.h"

typedef struct dots_kernels {
  /* Any number of rows and columns. B has one column after another, with each segment padded with
   * zeros to whole vectors. The sums start from `bias` and are clamped; there is no residual. */
  void (*multiply)(const gemm_tile *tile, int64_t rows);
} dots_kernels;

#endif
