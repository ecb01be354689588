/* The convolutions that ONNX Runtime's operators build on. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_CONVOLUTION_H
#define WEFT_FORMATS_ONNX_OPERATORS_CONVOLUTION_H

#include "formats/onnx/operators/compose.h"

/* A node with Conv's attributes. `op` is OP_CONV2D, which also stands for 3-D, or OP_CONV_INTEGER;
 * `third` and `fourth` are its optional operands. */
value *onnx_convolve(onnx_node *n, op_id op, value *x, value *filter, value *third, value *fourth);

/* A node with ConvTranspose's attributes and first two inputs. `pads`, unless it is absent, takes
 * the place of that attribute. */
value *onnx_convolve_transposed(onnx_node *n, value *bias, int_list pads);

#endif
