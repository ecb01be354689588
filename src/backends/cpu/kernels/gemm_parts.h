/* What the files behind gemm_kernels share. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_GEMM_PARTS_H
#define WEFT_BACKENDS_CPU_KERNELS_GEMM_PARTS_H

#include "backends/cpu/kernels/gemm_tile.h"
#include "backends/cpu/kernels/simd.h"

void ISA_NAME(narrow_groups)(const gemm_tile *t, int64_t rows);
void ISA_NAME(pack_panel)(const void *from, int64_t depth_stride, int64_t column_stride,
                          int64_t depth, int64_t columns, float *panel, int64_t width,
                          int64_t pitch);

/* Only the last vector of a row can be partial. */
INLINE vfloat load_column(const float *row, int v, int vectors, int64_t last_lanes) {
  if (v < vectors - 1) return v_load(row + v * LANES);
#if defined(ISA_AVX512)
  return v_load_part(row + v * LANES, last_lanes);
#else
  return v_load_up_to(row + v * LANES, last_lanes);
#endif
}

INLINE void store_column(float *row, int v, int vectors, int64_t last_lanes, vfloat x) {
  if (v < vectors - 1) {
    v_store(row + v * LANES, x);
    return;
  }
#if defined(ISA_AVX512)
  v_store_part(row + v * LANES, x, last_lanes);
#else
  v_store_up_to(row + v * LANES, x, last_lanes);
#endif
}

/* Keeps it from loading a vector again for each use. */
#if defined(__AVX2__) && !defined(EMULATED)
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) (void)(x)
#endif

#define EACH_ROW(r, p, stride) \
  UNROLL for (int r = 0; r < rows; r++, (p) += (stride), __extension__({ OPAQUE(p); }))
#define EACH_VECTOR(v) UNROLL for (int v = 0; v < vectors; v++)

#define EACH_SUM(r, v) \
  UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)

#endif
