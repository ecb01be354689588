/* The pools that quantised operators build on. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_POOLING_H
#define WEFT_FORMATS_ONNX_OPERATORS_POOLING_H

#include "formats/onnx/operators/compose.h"

/* The result of a node with AveragePool's or MaxPool's attributes, for `x` of rank 3 to 5. */
value *onnx_average_pool(onnx_node *n, value *x);
value *onnx_max_pool(onnx_node *n, value *x);

/* Reduces every axis after the channels to size 1. */
value *reduce_space(graph *g, op_id op, value *x);

#endif
