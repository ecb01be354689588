/* Copying a matrix into a panel. */
#include "backends/cpu/kernels/gemm_parts.h"

static const void *element(const void *from, int64_t index) {
  return (const char *)from + index * (int64_t)sizeof(float);
}

static int64_t lanes_within(int64_t count) {
  return count < 0 ? 0 : count < LANES ? count : LANES;
}

/* The square that the next columns will take is fetched meanwhile. */
INLINE void pack_square(const char *from, int64_t column_stride, int64_t depth, int64_t columns,
                        float *to, int64_t pitch) {
  const int64_t step = column_stride * (int64_t)sizeof(float);
  vfloat square[LANES];
  UNROLL for (int i = 0; i < LANES; i++, from += step) {
    OPAQUE(from);
    square[i] = i < columns ? v_load_up_to(from, depth) : v_splat(0);
    __builtin_prefetch(from + LANES * step, 0, 2);
  }
  v_transpose(square);
  UNROLL for (int i = 0; i < LANES; i++, to += pitch) {
    OPAQUE(to);
    if (i < depth) v_store(to, square[i]);
  }
}

static void pack_transposed(const void *from, int64_t column_stride, int64_t depth, int64_t columns,
                            float *panel, int64_t width, int64_t pitch) {
  for (int64_t n = 0; n < width; n += LANES) {
    for (int64_t k = 0; k < depth; k += LANES) {
      const void *corner = element(from, n * column_stride + k);
      if (n + LANES <= columns && k + LANES <= depth) {
        pack_square(corner, column_stride, LANES, LANES, panel + k * pitch + n, pitch);
      } else {
        pack_square(corner, column_stride, depth - k, columns - n, panel + k * pitch + n, pitch);
      }
    }
  }
}

void ISA_NAME(pack_panel)(const void *from, int64_t depth_stride, int64_t column_stride,
                          int64_t depth, int64_t columns, float *panel, int64_t width,
                          int64_t pitch) {
  if (depth_stride == 1 && column_stride != 1) {
    pack_transposed(from, column_stride, depth, columns, panel, width, pitch);
    return;
  }
  for (int64_t k = 0; k < depth; k++, panel += pitch) {
    const void *row = element(from, k * depth_stride);
    if (column_stride == 1) {
      for (int64_t n = 0; n < width; n += LANES) {
        v_store(panel + n, v_load_up_to(element(row, n), lanes_within(columns - n)));
      }
      continue;
    }
    for (int64_t n = 0; n < columns; n++) {
      memcpy(panel + n, element(row, n * column_stride), sizeof(float));
    }
    for (int64_t n = columns; n < width; n++) panel[n] = 0;
  }
}
