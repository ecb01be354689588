#include "reference/family.h"

/* By elimination with partial pivoting, which overwrites the matrix. */
static double determinant(double *matrix, int64_t size) {
  double result = 1;
  for (int64_t column = 0; column < size && result != 0; column++) {
    double *top = matrix + column * size, *pivot = top, *end = matrix + size * size;
    for (double *row = top; row < end; row += size) {
      if (fabs(row[column]) > fabs(pivot[column]) || isnan(row[column])) pivot = row;
    }
    result *= pivot == top ? pivot[column] : -pivot[column];
    for (int64_t k = column; k < size; k++) {
      double held = top[k];
      top[k] = pivot[k];
      pivot[k] = held;
    }
    for (double *row = top + size; result != 0 && row < end; row += size) {
      double factor = row[column] / top[column];
      for (int64_t k = column; k < size; k++) row[k] -= factor * top[k];
    }
  }
  return result;
}

static weft_status evaluate_determinant(reference_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  int64_t size = in->shape[in->rank - 1];
  double *matrix = reference_scratch(call, size * size, sizeof *matrix);
  TRY_ALLOC(matrix);
  for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
    for (int64_t k = 0; k < size * size; k++) matrix[k] = real_at(in, i * size * size + k);
    set_real(out, i, determinant(matrix, size));
  }
  return WEFT_OK;
}

evaluator *determinant_evaluator(op_id op) {
  return op == OP_DETERMINANT ? evaluate_determinant : NULL;
}
