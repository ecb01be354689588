/* Quantising, dequantising, and products of quantised tensors. */
#include "formats/onnx/operators/quantization.h"

#include <math.h>

#include "formats/onnx/operators/convolution.h"

quantization onnx_quantization(onnx_node *n, int first, int64_t axis) {
  return (quantization){onnx_input(n, first), onnx_optional_input(n, first + 1), axis};
}

/* A scale or zero point as the graph takes it: of the rank of `x`, in blocks that divide it. */
static value *align(onnx_node *n, value *parameter, const value *x, quantization q) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  dim_list ones = list_filled(x->rank, 1);
  if (value_count(g, parameter) == 1) return op_reshape(g, parameter, LIST(ones));
  int axis = onnx_axis(n, q.axis, x->rank);
  dim size = x->shape[axis];
  if (q.block == 0) {
    parameter = merge_axes(g, parameter, 0, parameter->rank);
    graph_require_equal(g, parameter->shape[0], size, "the number of scales or zero points");
    return op_along_axis(g, parameter, axis, x->rank);
  }
  graph_require_equal(g, parameter->shape[axis], dim_ceil_div(t, size, q.block),
                      "the number of blocks");
  if (dim_mod(t, size, q.block) == 0) return parameter;
  value *blocks = op_div(g, op_iota(g, WEFT_INT64, size), size_scalar(g, WEFT_INT64, q.block));
  value *wide = type_bits(parameter->type) < 8 ? op_cast(g, parameter, WEFT_INT8) : parameter;
  return op_cast(g, op_gather(g, wide, blocks, axis), parameter->type);
}

static value *apply(onnx_node *n, op_id op, value *x, quantization q, data_type integer_type) {
  graph *g = n->graph;
  value *scale = align(n, q.scale, x, q), *zero_point;
  if (q.zero_point) {
    zero_point = op_expand(g, align(n, q.zero_point, x, q), shape_of(scale));
  } else if (value_is_static(scale)) {
    void *zeros;
    zero_point = graph_constant_new(g, integer_type, scale->rank, scale->shape, &zeros);
  } else {
    zero_point = op_cast(g, op_fill(g, WEFT_INT8, shape_of(scale), 0), integer_type);
  }
  return graph_op(g, op, VALUES(x, scale, zero_point),
                  op == OP_DEQUANTIZE_LINEAR ? &q.options : NULL);
}

value *onnx_dequantize(onnx_node *n, value *x, quantization q) {
  return apply(n, OP_DEQUANTIZE_LINEAR, x, q, x->type);
}

value *onnx_quantize(onnx_node *n, value *x, quantization q, data_type type) {
  if (!type_is_float(q.scale->type)) q.scale = op_cast(n->graph, q.scale, WEFT_FLOAT64);
  return apply(n, OP_QUANTIZE_LINEAR, op_cast(n->graph, x, q.scale->type), q, type);
}

static quantization read_linear(onnx_node *n) {
  quantization q = onnx_quantization(n, 1, onnx_int(n, "axis", 1));
  q.block = onnx_int_in(n, "block_size", 0, 0, INT32_MAX);
  return q;
}

void onnx_import_dequantize(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  quantization q = read_linear(n);
  data_type type = onnx_type(n, "output_dtype", q.scale->type);
  if (type_bits(type) > type_bits(q.scale->type)) q.scale = op_cast(g, q.scale, type);
  onnx_set_output(n, 0, op_cast(g, onnx_dequantize(n, x, q), type));
}

void onnx_import_quantize(onnx_node *n) {
  value *x = onnx_input(n, 0);
  quantization q = read_linear(n);
  /* It applies to 8-bit floats alone, which are refused as types. */
  onnx_ignore(n, "saturate");
  q.scale = op_cast(n->graph, q.scale, onnx_type(n, "precision", q.scale->type));
  data_type type = onnx_type(n, "output_dtype", q.zero_point ? q.zero_point->type : WEFT_UINT8);
  if (q.zero_point && q.zero_point->type != type) {
    graph_fail(n->graph, WEFT_TYPE_ERROR, "the zero point is %s, but output_dtype is %s",
               type_name(q.zero_point->type), type_name(type));
  }
  onnx_set_output(n, 0, onnx_quantize(n, x, q, type));
}

/* Quantises `x` to uint8 over its own range. */
static value *quantize_dynamically(graph *g, value *x, quantization *out_quantization) {
  dim_list axes = list_range(0, x->rank);
  value *low = op_clamp(g, op_reduce(g, OP_REDUCE_MIN, x, LIST(axes), false), -INFINITY, 0);
  value *high = op_clamp(g, op_reduce(g, OP_REDUCE_MAX, x, LIST(axes), false), 0, INFINITY);
  value *scale = op_div(g, op_sub(g, high, low), scalar_like(g, x, UINT8_MAX));
  /* A tensor of zeros has no range, and any scale will do. */
  scale = op_where(g, op_equal(g, high, low), scalar_like(g, x, 1), scale);
  value *zero_point = op_round_even(g, op_clamp(g, op_div(g, op_neg(g, low), scale), 0, UINT8_MAX));
  *out_quantization = (quantization){scale, op_cast(g, zero_point, WEFT_UINT8)};
  value_list operands = VALUES(x, op_raise_rank(g, scale, x->rank),
                               op_raise_rank(g, out_quantization->zero_point, x->rank));
  return graph_op(g, OP_QUANTIZE_LINEAR, operands, NULL);
}

static void import_dynamic_quantize(onnx_node *n) {
  quantization q;
  onnx_set_output(n, 0, quantize_dynamically(n->graph, onnx_input(n, 0), &q));
  onnx_set_output(n, 1, q.scale);
  onnx_set_output(n, 2, q.zero_point);
}

/* A vector of a left operand's parameters has one for each row. */
static value *per_row(graph *g, value *parameter) {
  return parameter && parameter->rank == 1 ? op_unsqueeze(g, parameter, 1) : parameter;
}

static value *integer_matrices(graph *g, value *a, value *b, value *a_zero, value *b_zero) {
  if (!type_is_byte(a->type)) {
    graph_fail(g, WEFT_TYPE_ERROR, "a has type %s, expected int8 or uint8", type_name(a->type));
  }
  return graph_op(g, OP_MATMUL_INTEGER,
                  VALUES(a->rank == 1 ? op_unsqueeze(g, a, 0) : a,
                         b->rank == 1 ? op_unsqueeze(g, b, 1) : b, per_row(g, a_zero), b_zero),
                  NULL);
}

value *integer_matmul(graph *g, value *a, value *b, value *a_zero_point, value *b_zero_point) {
  return drop_vector_axes(g, integer_matrices(g, a, b, a_zero_point, b_zero_point), a, b);
}

value *scaled_sums(graph *g, value *sums, quantization left, quantization right) {
  return op_mul(g, op_cast(g, sums, left.scale->type), op_mul(g, left.scale, right.scale));
}

value *scaled_matmul(graph *g, value *a, quantization left, value *b, quantization right) {
  return scaled_sums(g, integer_matmul(g, a, b, left.zero_point, right.zero_point), left, right);
}

value *dynamic_matmul(graph *g, value *a, value *b, quantization right) {
  quantization left;
  value *bytes = quantize_dynamically(g, a, &left);
  return scaled_matmul(g, bytes, left, b, right);
}

static void import_matmul_integer(onnx_node *n) {
  value *a = onnx_input(n, 0), *b = onnx_input(n, 1);
  value *a_zero = onnx_optional_input(n, 2), *b_zero = onnx_optional_input(n, 3);
  onnx_set_output(n, 0, integer_matmul(n->graph, a, b, a_zero, b_zero));
}

static void import_conv_integer(onnx_node *n) {
  value *x = onnx_input(n, 0), *filter = onnx_input(n, 1);
  value *x_zero = onnx_optional_input(n, 2), *filter_zero = onnx_optional_input(n, 3);
  onnx_set_output(n, 0, onnx_convolve(n, OP_CONV_INTEGER, x, filter, x_zero, filter_zero));
}

/* Quantises int32 sums whose unit is the product of two scales, as the inputs 6 and 7 say. */
static value *requantize(onnx_node *n, value *sums, value *left_scale, value *right_scale) {
  graph *g = n->graph;
  quantization result = onnx_quantization(n, 6, -2);
  result.scale = op_cast(g, result.scale, WEFT_FLOAT32);
  value *unit =
      op_mul(g, op_cast(g, left_scale, WEFT_FLOAT32), op_cast(g, right_scale, WEFT_FLOAT32));
  return onnx_quantize(n, op_mul(g, op_cast(g, sums, WEFT_FLOAT32), unit), result, WEFT_UINT8);
}

static void import_qlinear_matmul(onnx_node *n) {
  graph *g = n->graph;
  value *a = onnx_input(n, 0), *b = onnx_input(n, 3);
  quantization left = onnx_quantization(n, 1, 0), right = onnx_quantization(n, 4, 0);
  value *sums = integer_matrices(g, a, b, left.zero_point, right.zero_point);
  value *y = requantize(n, sums, per_row(g, left.scale), right.scale);
  onnx_set_output(n, 0, drop_vector_axes(g, y, a, b));
}

value *onnx_quantized_convolution(onnx_node *n, value *x) {
  graph *g = n->graph;
  value *filter = onnx_input(n, 3), *bias = onnx_optional_input(n, 8);
  quantization left = onnx_quantization(n, 1, 0), right = onnx_quantization(n, 4, 0);
  value *sums = onnx_convolve(n, OP_CONV_INTEGER, x, filter, left.zero_point, right.zero_point);
  if (graph_failed(g)) return sums;
  if (bias) sums = op_add(g, sums, op_along_axis(g, bias, 1, x->rank));
  value *filter_scale = align(n, right.scale, sums, (quantization){.axis = 1});
  return requantize(n, sums, op_reshape(g, left.scale, NO_INTS), filter_scale);
}

static void import_qlinear_conv(onnx_node *n) {
  onnx_set_output(n, 0, onnx_quantized_convolution(n, onnx_input(n, 0)));
}

const onnx_operator onnx_quantization_operators[] = {
    {"ConvInteger", import_conv_integer, 10},
    {"DequantizeLinear", onnx_import_dequantize, 10},
    {"DynamicQuantizeLinear", import_dynamic_quantize, 11},
    {"MatMulInteger", import_matmul_integer, 10},
    {"QLinearConv", import_qlinear_conv, 10},
    {"QLinearMatMul", import_qlinear_matmul, 10},
    {"QuantizeLinear", onnx_import_quantize, 10},
    {0},
};
