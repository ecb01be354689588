/* What the kernels of Winograd's method and of Toom-Cook's share. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_WINOGRAD_PARTS_H
#define WEFT_BACKENDS_CPU_KERNELS_WINOGRAD_PARTS_H

#include "backends/cpu/kernels/simd.h"
#include "backends/cpu/kernels/winograd_tile.h"

#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)

INLINE vfloat scale_add(vfloat x, float scale, vfloat sum) {
  return v_fma(x, v_splat(scale), sum);
}

/* Ends row `y` of a tile, for the vector of filters from `c` on. `sums` lack the bias. */
INLINE void store_row(const winograd_output *t, int64_t y, int64_t c, const vfloat sums[4]) {
  const vfloat bias = v_load(t->bias + c), low = v_splat(t->low), high = v_splat(t->high);
  EACH(x, 4) {
    if (x >= t->width) continue;
    vfloat sum = sums[x] + bias;
    if (t->residual) {
      sum +=
          v_load_up_to(t->residual + y * t->residual_row_stride + x * t->residual_pixel_stride + c,
                       t->channels - c);
    }
    v_store_up_to(t->output + y * t->row_stride + x * t->pixel_stride + c,
                  v_min(high, v_max(low, sum)), t->channels - c);
  }
}

#endif
