/* Quantisation with ONNX's ways of giving the scale, for the operators that build on it. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_QUANTIZATION_H
#define WEFT_FORMATS_ONNX_OPERATORS_QUANTIZATION_H

#include "formats/onnx/operators/compose.h"

/* One scale for the tensor; or a vector of them along `axis`; or, if `block` is not 0, one for each
 * run of that many elements on `axis`. `zero_point` has the scale's shape, or is NULL. */
typedef struct {
  value *scale, *zero_point;
  int64_t axis;
  dim block;
  dequantize_options options;
} quantization;

/* The inputs `first` and `first` + 1 as a scale and an optional zero point. */
quantization onnx_quantization(onnx_node *n, int first, int64_t axis);

/* The result has the scale's type. */
value *onnx_dequantize(onnx_node *n, value *x, quantization q);

/* `type` is the result's if there is no zero point. */
value *onnx_quantize(onnx_node *n, value *x, quantization q, data_type type);

/* DequantizeLinear and QuantizeLinear, which com.microsoft has too. */
void onnx_import_dequantize(onnx_node *n);
void onnx_import_quantize(onnx_node *n);

/* MatMulInteger, where the zero points may be NULL. */
value *integer_matmul(graph *g, value *a, value *b, value *a_zero_point, value *b_zero_point);

/* The floats that the int32 sums of a product stand for. */
value *scaled_sums(graph *g, value *sums, quantization left, quantization right);

/* The product of two tensors of bytes, as floats. */
value *scaled_matmul(graph *g, value *a, quantization left, value *b, quantization right);

/* The same for floats `a`, which are quantised over their own range. */
value *dynamic_matmul(graph *g, value *a, value *b, quantization right);

/* The result of a node with QLinearConv's attributes and inputs, for channels-first `x`. */
value *onnx_quantized_convolution(onnx_node *n, value *x);

#endif
