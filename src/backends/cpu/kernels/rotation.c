#include "backends/cpu/kernels/rotation.h"

#include "backends/cpu/kernels/simd.h"

static void rotate(const raw_plane operands[ROTATION_OPERANDS], int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; row++) {
    float *p[ROTATION_OPERANDS];
    UNROLL for (int i = 0; i < ROTATION_OPERANDS; i++) {
      p[i] = (float *)operands[i].data + row * operands[i].row_stride;
    }
    for (int64_t at = 0; at < columns; at += LANES) {
      vfloat x[ROTATED_RE];
      UNROLL for (int i = 0; i < ROTATED_RE; i++) x[i] = v_load_up_to(p[i] + at, columns - at);
      const vfloat re = x[ROTATION_RE], im = x[ROTATION_IM];
      v_store_up_to(p[ROTATED_RE] + at, re * x[ROTATION_COSINES] - im * x[ROTATION_SINES],
                    columns - at);
      v_store_up_to(p[ROTATED_IM] + at, re * x[ROTATION_IM_SINES] + im * x[ROTATION_IM_COSINES],
                    columns - at);
    }
  }
}

const struct rotation_kernels ISA_NAME(rotation_kernels) = {rotate};
