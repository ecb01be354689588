/* determinant and inverse, by elimination with partial pivoting */
#include "reference/family.h"

/* Brings the row with the largest element in `column` to the diagonal, and gives that element,
 * negated if two rows changed places. */
static double choose_pivot(double *matrix, int64_t size, int64_t width, int64_t column) {
  double *top = matrix + column * width, *pivot = top;
  for (double *row = top; row < matrix + size * width; row += width) {
    if (fabs(row[column]) > fabs(pivot[column]) || isnan(row[column])) pivot = row;
  }
  for (int64_t k = column; k < width; k++) {
    double held = top[k];
    top[k] = pivot[k];
    pivot[k] = held;
  }
  return pivot == top ? top[column] : -top[column];
}

static void clear_with(const double *top, double *row, int64_t width, int64_t column) {
  const double factor = row[column] / top[column];
  for (int64_t k = column; k < width; k++) row[k] -= factor * top[k];
}

static weft_status evaluate_determinant(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  const int64_t size = in->shape[in->rank - 1];
  double *matrix = reference_scratch(call, size * size, sizeof *matrix);
  TRY_ALLOC(matrix);
  for (int64_t i = 0, count = tensor_count(out); i < count && !stop_requested(); i++) {
    for (int64_t k = 0; k < size * size; k++) matrix[k] = real_at(in, i * size * size + k);
    double result = 1;
    for (int64_t column = 0; column < size && result != 0 && !stop_requested(); column++) {
      result *= choose_pivot(matrix, size, size, column);
      for (int64_t row = column + 1; result != 0 && row < size; row++) {
        clear_with(matrix + column * size, matrix + row * size, size, column);
      }
    }
    set_real(out, i, result);
  }
  return WEFT_OK;
}

/* What makes the matrix diagonal is also done to an identity on its right. */
static weft_status evaluate_inverse(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  const int64_t size = in->shape[in->rank - 1], width = 2 * size;
  double *both = reference_scratch(call, size * width, sizeof *both);
  TRY_ALLOC(both);
  for (int64_t first = 0, end = tensor_count(out); first < end && !stop_requested();
       first += size * size) {
    for (int64_t k = 0; k < size * size; k++) {
      double *element = both + k / size * width + k % size;
      element[0] = real_at(in, first + k);
      element[size] = k / size == k % size;
    }
    for (int64_t column = 0; column < size && !stop_requested(); column++) {
      choose_pivot(both, size, width, column);
      for (int64_t row = 0; row < size; row++) {
        if (row != column) clear_with(both + column * width, both + row * width, width, column);
      }
    }
    for (int64_t k = 0; k < size * size; k++) {
      const double *row = both + k / size * width;
      set_real(out, first + k, row[size + k % size] / row[k / size]);
    }
  }
  return WEFT_OK;
}

evaluator *elimination_evaluator(op_id op) {
  if (op == OP_INVERSE) return evaluate_inverse;
  return op == OP_DETERMINANT ? evaluate_determinant : NULL;
}
