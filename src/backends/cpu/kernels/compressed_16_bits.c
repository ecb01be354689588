/* Weights in 16-bit floats, times several rows of floats. */
#include "backends/cpu/kernels/compressed_parts.h"

INLINE void multiply_rows(const half_tile *t, const float *const *a, stored_form form, int rows,
                          vfloat out[][VECTORS]) {
  static const float zeros[WIDTH];
  const panel_part part = {0, VECTORS};
  const float *start = t->bias ? t->bias : zeros;
  const char *b = t->b, *stream_end = t->stream_end;
  float *widened = t->widened;
  vfloat sums[TALL_TILE_ROWS][VECTORS];
  EACH_SUM(r, v) sums[r][v] = v_load(start + v * LANES);
  for (int64_t k = -t->depth; k != 0; k++, b += 2 * WIDTH) {
    vfloat weights[VECTORS];
    prefetch_weights(b, 2 * WIDTH, stream_end);
    UNROLL for (int v = 0; v < VECTORS; v++) {
      weights[v] = load_halves(form, b + 2 * v * LANES);
      if (rows > SHORT_TILE_ROWS) v_store(widened + v * LANES, weights[v]);
    }
    if (rows > SHORT_TILE_ROWS) widened += WIDTH;
    EACH_SUM(r, v) sums[r][v] = v_fma(v_splat(a[r][k]), weights[v], sums[r][v]);
  }
  EACH_SUM(r, v) out[r][v] = sums[r][v];
}

void ISA_NAME(multiply_halves)(const half_tile *t, stored_form form) {
  /* Rows that are missing repeat the first. */
  const float *a[TALL_TILE_ROWS];
  UNROLL for (int r = 0; r < TALL_TILE_ROWS; r++) {
    a[r] = t->a[r < t->rows ? r : 0] + t->a_offset + t->depth;
  }
  vfloat sums[TALL_TILE_ROWS][VECTORS];
  if (t->rows > SHORT_TILE_ROWS && form == STORED_FLOAT16) {
    multiply_rows(t, a, STORED_FLOAT16, TALL_TILE_ROWS, sums);
  } else if (t->rows > SHORT_TILE_ROWS) {
    multiply_rows(t, a, STORED_BFLOAT16, TALL_TILE_ROWS, sums);
  } else if (form == STORED_FLOAT16) {
    multiply_rows(t, a, STORED_FLOAT16, SHORT_TILE_ROWS, sums);
  } else {
    multiply_rows(t, a, STORED_BFLOAT16, SHORT_TILE_ROWS, sums);
  }
  for (int64_t r = 0; r < t->rows; r++) {
    float *c = t->c + r * t->c_stride;
    ISA_NAME(store_sums)(sums[r], t->bias ? NULL : c, t->ending, r, c, t->columns);
  }
}
