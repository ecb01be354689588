#include "backends/cpu/kernels/typed_gemm.h"

#include "backends/cpu/kernels/simd_float64.h"

enum { VECTORS = REGISTERS / 8, VECTOR = sizeof(vfloat), PANEL = VECTORS * VECTOR };

typedef enum { FLOAT64, INT32, INT64 } element_kind;

INLINE vfloat multiply_add(element_kind kind, const char *a, vfloat b, vfloat sum) {
  if (kind == FLOAT64) return (vfloat)r_fma(r_splat(*(const double *)a), (vreal)b, (vreal)sum);
  if (kind == INT32) return (vfloat)(*(const uint32_t *)a * (vuint)b + (vuint)sum);
  return (vfloat)(*(const uint64_t *)a * (vword)b + (vword)sum);
}

/* `vectors` whole vectors from byte `column` on, or one that may be partial. In place of a row that
 * the tile lacks, its first is done again. */
INLINE void multiply(element_kind kind, const typed_tile *t, int64_t column, int rows,
                     int vectors) {
  const int64_t left = vectors > 1 ? LANES : (t->width - column) / 4, size = kind == INT32 ? 4 : 8;
  const char *a[TYPED_GEMM_ROWS], *b = t->b + column;
  char *c[TYPED_GEMM_ROWS];
  vfloat sums[TYPED_GEMM_ROWS][VECTORS];
  UNROLL for (int r = 0; r < rows; r++) {
    const int64_t row = r == 0 || r < t->rows ? r : 0;
    a[r] = t->a + row * t->a_stride;
    c[r] = t->c + row * t->c_stride + column;
    UNROLL for (int64_t v = 0; v < vectors; v++) sums[r][v] = v_splat(0);
  }
  if (t->accumulates) {
    UNROLL for (int r = 0; r < rows; r++) {
      UNROLL for (int64_t v = 0; v < vectors; v++) {
        sums[r][v] = v_load_up_to(c[r] + v * VECTOR, left);
      }
    }
  }
  for (int64_t at = 0, end = t->depth * size; at < end; at += size) {
    UNROLL for (int r = 0; r < rows; r++) {
      UNROLL for (int64_t v = 0; v < vectors; v++) {
        sums[r][v] = multiply_add(kind, a[r] + at, v_load(b + v * VECTOR), sums[r][v]);
      }
    }
    b += t->b_stride;
  }
  if (left >= LANES) {
    UNROLL for (int r = 0; r < rows; r++) {
      UNROLL for (int64_t v = 0; v < vectors; v++) v_store(c[r] + v * VECTOR, sums[r][v]);
    }
    return;
  }
  vfloat partial[TYPED_GEMM_ROWS];
  UNROLL for (int r = 0; r < rows; r++) partial[r] = sums[r][0];
  for (int64_t r = 0; r < t->rows; r++) {
    v_store_part(t->c + r * t->c_stride + column, partial[r], left);
  }
}

/* Integers are bound by their multiplications and not by loads, so they need no wide tile. */
INLINE void multiply_tile(element_kind kind, const typed_tile *t) {
  if (t->width == PANEL && t->rows == 1) {
    multiply(kind, t, 0, 1, VECTORS);
  } else if (t->width == PANEL && kind == FLOAT64) {
    multiply(kind, t, 0, TYPED_GEMM_ROWS, VECTORS);
  } else {
    for (int64_t column = 0; column < t->width; column += VECTOR) {
      multiply(kind, t, column, TYPED_GEMM_ROWS, 1);
    }
  }
}

static void multiply_float64(const typed_tile *t) {
  multiply_tile(FLOAT64, t);
}

static void multiply_int32(const typed_tile *t) {
  multiply_tile(INT32, t);
}

static void multiply_int64(const typed_tile *t) {
  multiply_tile(INT64, t);
}

const struct typed_gemm_kernels ISA_NAME(typed_gemm_kernels) = {PANEL, multiply_float64,
                                                                multiply_int32, multiply_int64};
