/* Operators that work element by element.
 *
 * Binary operands have one type and broadcast both ways. Comparisons, isNaN, isInfinite and the
 * logical operators give bool; a condition or logical operand is bool or any integer, true where
 * not 0. Integers wrap, `div` truncates, and dividing by 0 gives 0. NaN passes through min, max,
 * relu and clamp. `mod` has the divisor's sign and `remainder` the dividend's. */
#ifndef WEFT_GRAPH_OPS_ELEMENTWISE_H
#define WEFT_GRAPH_OPS_ELEMENTWISE_H

#include "graph/graph.h"

/* cast: as element_set_real and element_set_int convert. bitCast, an extension, reads the same
 * bits as a type of the same width. */
typedef struct {
  data_type type;
} cast_options;

/* clamp: an absent bound is no bound. */
typedef struct {
  number min, max;
} clamp_options;

/* elu and leakyRelu (alpha alone), hardSigmoid, linear */
typedef struct {
  double alpha, beta;
} alpha_beta_options;

/* dequantizeLinear, in an extension: as in ONNX Runtime's MatMulNBits, the least precision that a
 * product by the result may give its other operand. It has no effect on the result itself. */
enum { ACCURACY_INT8 = 4 };

typedef struct {
  dim accuracy_level;
} dequantize_options;

#endif
