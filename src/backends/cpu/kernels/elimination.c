#include "backends/cpu/kernels/elimination.h"

#include "backends/cpu/kernels/simd.h"
#include "base/stop.h"

/* A larger matrix takes long enough to look for a stop at each column. */
enum { STOPPED_SIZE = 128 };

enum { WIDTH = LANES / 2 };
typedef double doubles __attribute__((vector_size(WIDTH * sizeof(double)), aligned(8), may_alias));

/* Brings the row with the largest element in `column` to the diagonal, and gives where it was. */
static int64_t choose_pivot(double *matrix, int64_t size, int64_t stride, int64_t column) {
  int64_t best = column;
  double largest = 0;
  for (int64_t row = column; row < size; row++) {
    const double x = fabs(matrix[row * stride + column]);
    if (x > largest || isnan(x)) {
      largest = x;
      best = row;
    }
  }
  doubles *top = (doubles *)(matrix + column * stride),
          *pivot = (doubles *)(matrix + best * stride);
  for (int64_t i = 0; best != column && i * WIDTH < size; i++) {
    const doubles held = top[i];
    top[i] = pivot[i];
    pivot[i] = held;
  }
  return best;
}

INLINE void subtract(double *row, const double *top, double factor, int64_t begin, int64_t end) {
  for (int64_t at = begin; at < end; at += WIDTH) {
    *(doubles *)(row + at) -= factor * *(const doubles *)(top + at);
  }
}

static double determinant(double *matrix, int64_t size, int64_t stride) {
  double result = 1;
  for (int64_t column = 0; column < size && result != 0; column++) {
    if (size > STOPPED_SIZE && stop_requested()) break;
    const double *top = matrix + column * stride;
    if (choose_pivot(matrix, size, stride, column) != column) result = -result;
    result *= top[column];
    for (int64_t below = column + 1; result != 0 && below < size; below++) {
      double *row = matrix + below * stride;
      subtract(row, top, row[column] / top[column], (column + 1) / WIDTH * WIDTH, size);
    }
  }
  return result;
}

/* Gauss-Jordan, where each column of the inverse takes the place of one that has been cleared. */
static void invert(double *matrix, int64_t size, int64_t stride, int64_t *pivots) {
  double *const end = matrix + size * stride;
  for (int64_t column = 0; column < size; column++) {
    if (size > STOPPED_SIZE && stop_requested()) return;
    pivots[column] = choose_pivot(matrix, size, stride, column);
    double *top = matrix + column * stride;
    const double pivot = top[column], reciprocal = 1 / pivot;
    for (int64_t at = 0; at < size; at += WIDTH) *(doubles *)(top + at) /= pivot;
    for (double *row = matrix; row < end; row += stride) {
      if (row == top) continue;
      const double factor = row[column];
      subtract(row, top, factor, 0, size);
      row[column] = -factor * reciprocal;
    }
    top[column] = reciprocal;
  }
  for (int64_t column = size; column-- > 0;) {
    for (double *row = matrix; pivots[column] != column && row < end; row += stride) {
      const double held = row[column];
      row[column] = row[pivots[column]];
      row[pivots[column]] = held;
    }
  }
}

const struct elimination_kernels ISA_NAME(elimination_kernels) = {determinant, invert};
