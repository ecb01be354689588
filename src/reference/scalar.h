/* What the element-wise operators do to single elements. */
#ifndef WEFT_REFERENCE_SCALAR_H
#define WEFT_REFERENCE_SCALAR_H

#include "graph/ops/elementwise.h"

/* Integers of one type. A unary operator ignores `b`. */
typedef struct {
  data_type type;
  int64_t a, b;
} int_pair;

/* At most one of the first three is set. Without `integer`, integers are computed as reals. */
typedef struct {
  double (*unary)(double x);
  double (*binary)(double a, double b);
  double (*parametric)(double x, const alpha_beta_options *options);
  int64_t (*integer)(int_pair operands);
} scalar_function;

/* NULL unless `op` is a function of one or two elements of one type, and has code of its own. */
const scalar_function *scalar_function_of(op_id op);

double scalar_evaluate_formula(const op_formula *f, double x);

#endif
