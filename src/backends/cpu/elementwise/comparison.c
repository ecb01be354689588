#include "backends/cpu/elementwise/comparison.h"

static const integer_operation operations[OP_COUNT] = {
    [OP_EQUAL] = INTEGER_EQUAL,  [OP_NOT_EQUAL] = INTEGER_NOT_EQUAL,
    [OP_LESSER] = INTEGER_LESS,  [OP_LESSER_OR_EQUAL] = INTEGER_AT_MOST,
    [OP_GREATER] = INTEGER_LESS, [OP_GREATER_OR_EQUAL] = INTEGER_AT_MOST};

bool comparison_order(op_id op, int *out_first) {
  *out_first = op == OP_GREATER || op == OP_GREATER_OR_EQUAL;
  return operations[op] >= INTEGER_EQUAL;
}

binary_kernel *comparison_kernel(const cpu_kernels *kernels, op_id op, data_type type) {
  return type_is_float(type) ? kernels->integer->compare_reals[type == WEFT_FLOAT64][operations[op]]
                             : binary_kernel_of(kernels, operations[op], type);
}
