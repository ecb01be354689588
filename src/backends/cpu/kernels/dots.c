#include "backends/cpu/kernels/dots.h"

#include "backends/cpu/kernels/gemm_parts.h"

enum { MOST_ROWS = 8, MOST_COLUMNS = REGISTERS == 32 ? 4 : 2 };

typedef vfloat dot_sums[MOST_COLUMNS][MOST_ROWS];

/* The first four lanes are the sums of the four vectors' lanes, each added in the same order. */
INLINE vfloat sum_each(const vfloat x[4]) {
#if defined(ISA_AVX512)
  const vfloat ab = _mm512_unpacklo_ps(x[0], x[1]) + _mm512_unpackhi_ps(x[0], x[1]);
  const vfloat cd = _mm512_unpacklo_ps(x[2], x[3]) + _mm512_unpackhi_ps(x[2], x[3]);
  vfloat all = _mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xEE);
  all += _mm512_shuffle_f32x4(all, all, 0x4E);
  return all + _mm512_shuffle_f32x4(all, all, 0xB1);
#elif defined(ISA_AVX2)
  const vfloat all = _mm256_hadd_ps(_mm256_hadd_ps(x[0], x[1]), _mm256_hadd_ps(x[2], x[3]));
  return all + _mm256_permute2f128_ps(all, all, 1);
#else
  return (vfloat){v_sum_lanes(x[0]), v_sum_lanes(x[1]), v_sum_lanes(x[2]), v_sum_lanes(x[3])};
#endif
}

INLINE void add_products(dot_sums sums, const float *const *a, int64_t k, int64_t lanes,
                         const float *b, int64_t b_pitch, int rows, int columns) {
  vfloat weights[MOST_COLUMNS];
  UNROLL for (int c = 0; c < columns; c++) weights[c] = v_load(b + c * b_pitch);
  UNROLL for (int r = 0; r < rows; r++) {
    vfloat x = lanes == LANES ? v_load(a[r] + k) : v_load_part(a[r] + k, lanes);
    if (columns > 1) IN_REGISTER(x);
    UNROLL for (int c = 0; c < columns; c++) sums[c][r] = v_fma(x, weights[c], sums[c][r]);
  }
}

/* All `count` rows of some columns. The last tile repeats its last row to fill up. */
INLINE void multiply_columns(const gemm_tile *t, int64_t count, int64_t column, int rows,
                             int columns) {
  const int64_t whole = t->depth / LANES * LANES, rest = t->depth % LANES;
  const int64_t b_pitch = t->segments * (whole + (rest ? LANES : 0));
  for (int64_t row = 0; row < count; row += rows) {
    const int64_t last = count - row - 1;
    dot_sums sums;
    UNROLL for (int i = 0; i < rows * columns; i++) sums[i / rows][i % rows] = v_splat(0);
    const float *b = t->b + column * b_pitch, *const *pointers = t->a + row;
    for (int64_t left = t->segments; left > 0; left--, pointers += t->a_pitch) {
      const float *a[MOST_ROWS];
      UNROLL for (int r = 0; r < rows; r++) a[r] = pointers[r < last ? r : last];
      for (int64_t k = 0; k < whole; k += LANES, b += LANES) {
        add_products(sums, a, k, LANES, b, b_pitch, rows, columns);
      }
      if (rest == 0) continue;
      add_products(sums, a, whole, rest, b, b_pitch, rows, columns);
      b += LANES;
    }
    float results[MOST_COLUMNS][MOST_ROWS];
    UNROLL for (int i = 0; i < rows * columns; i += 4) {
      vfloat four = sum_each(&sums[i / rows][i % rows]) + t->bias[column + i / rows];
      four = v_min(v_splat(t->high), v_max(v_splat(t->low), four));
      memcpy(&results[i / rows][i % rows], &four, 4 * sizeof(float));
    }
    for (int r = 0; r < rows && r <= last; r++) {
      float *out = t->c + (row + r) * t->c_stride + column;
      UNROLL for (int c = 0; c < columns; c++) out[c] = results[c][r];
    }
  }
}

static void multiply(const gemm_tile *t, int64_t rows) {
  int64_t column = 0;
  for (; column + MOST_COLUMNS <= t->columns; column += MOST_COLUMNS) {
    multiply_columns(t, rows, column, 4, MOST_COLUMNS);
  }
  if (MOST_COLUMNS > 2 && column + 2 <= t->columns) {
    multiply_columns(t, rows, column, 4, 2);
    column += 2;
  }
  if (column < t->columns) multiply_columns(t, rows, column, MOST_ROWS, 1);
}

const dots_kernels ISA_NAME(dots_kernels) = {multiply};
