/* The operators that ONNX Runtime's quantisers write. */
#include "formats/onnx/operators/attention.h"
#include "formats/onnx/operators/microsoft/blocks.h"
#include "formats/onnx/operators/normalization.h"
#include "formats/onnx/operators/pooling.h"
#include "formats/onnx/operators/quantization.h"

/* ---- Weights in blocks of a few bits ---- */

/* A constant stays one, where a reshape of it would be a node. `what` names its count. */
static value *with_shape(graph *g, value *x, int_list shape, const char *what) {
  graph_require_equal(g, value_count(g, x), dim_product(g->dims, shape.items, shape.count), what);
  if (!x->data || graph_failed(g) || !dims_are_static(shape)) return op_reshape(g, x, shape);
  return constant_reshaped(g, x, shape);
}

/* The first `count` numbers of each row, again as a constant if `x` is one. */
static value *without_padding(graph *g, value *x, dim count) {
  if (!value_has_numbers(x) || graph_failed(g) || !dim_is_static(count) ||
      size_from_end(x, 1) <= count) {
    return op_slice_axis(g, x, x->rank - 1, 0, count);
  }
  dim_list shape = list_from(shape_of(x));
  shape.items[x->rank - 1] = count;
  void *data;
  value *kept = graph_constant_new(g, x->type, shape.count, shape.items, &data);
  for (int64_t i = 0, total = data ? value_count(g, kept) : 0; i < total; i++) {
    int64_t from = i / count * size_from_end(x, 1) + i % count;
    element_set_int(x->type, data, i, element_int(x->type, x->data, from));
  }
  return kept;
}

value *unpack_levels(graph *g, value *bytes, int64_t bits) {
  if (bytes->type != WEFT_UINT8 || bytes->rank == 0) {
    return graph_fail(g, WEFT_TYPE_ERROR, "packed data is %s%s, expected an array of uint8",
                      type_name(bytes->type), graph_shape_text(g, bytes->rank, bytes->shape));
  }
  if (bits == 8) return bytes;
  dim_list shape = list_from(shape_of(bytes));
  shape.items[bytes->rank - 1] = dim_mul(g->dims, size_from_end(bytes, 1), 8 / bits);
  /* An embedding may be a reshape of the weights of the last product. */
  const value *stored = value_made_by(bytes, OP_RESHAPE) ? bytes->producer->inputs.items[0] : bytes;
  if (bits == 4 && value_has_numbers(stored) && value_is_static(bytes)) {
    return graph_constant_in(g, WEFT_UINT4, shape.count, shape.items, stored->data,
                             stored->storage);
  }
  value *shifts = op_cast(g, index_range(g, 0, bits, 8 / bits), WEFT_UINT8);
  value *shifted = op_binary(g, OP_SHIFT_RIGHT, op_unsqueeze(g, bytes, bytes->rank), shifts);
  value *numbers = op_binary(g, OP_BITWISE_AND, shifted, scalar_like(g, bytes, (1 << bits) - 1));
  return op_reshape(g, numbers, LIST(shape));
}

value *unpack_zero_points(graph *g, value *packed, int64_t bits, const value *numbers,
                          const value *scale) {
  if (!packed) return graph_scalar(g, numbers->type, 1 << (bits - 1));
  int last = scale->rank - 1;
  dim count = size_from_end(scale, 1);
  dim_list shape = list_from(sizes_of(scale, 0, last));
  list_add(&shape, dim_ceil_div(g->dims, count, 8 / bits));
  value *bytes = with_shape(g, packed, LIST(shape), "the number of bytes of zero points");
  value *points = without_padding(g, unpack_levels(g, bytes, bits), count);
  return op_cast(g, points, numbers->type);
}

int64_t onnx_level_bits(onnx_node *n, const char *name, int64_t if_absent) {
  int64_t bits = onnx_int_in(n, name, if_absent, 2, 8);
  if (8 % bits == 0) return bits;
  graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR, "%s is %d, expected 2, 4 or 8", name, (int)bits);
  return 8;
}

static void import_matmul_nbits(onnx_node *n) {
  graph *g = n->graph;
  dim depth = onnx_int_in(n, "K", 0, 1, INT32_MAX), columns = onnx_int_in(n, "N", 0, 1, INT32_MAX);
  dim block = onnx_int_in(n, "block_size", 0, 1, INT32_MAX), blocks = (depth + block - 1) / block;
  int64_t bits = onnx_level_bits(n, "bits", 4);
  onnx_int_in(n, "weight_prepacked", 0, 0, 0);
  value *a = onnx_input(n, 0), *zeros = onnx_optional_input(n, 3);
  value *numbers = with_shape(g, unpack_levels(g, onnx_input(n, 1), bits),
                              INTS(columns, blocks * block), "the number of weights");
  quantization q = {with_shape(g, onnx_input(n, 2), INTS(columns, blocks), "the number of scales"),
                    .axis = 1, .block = block,
                    .options = {onnx_int_in(n, "accuracy_level", 0, 0, ACCURACY_INT8)}};
  value *weights;
  if (zeros && type_is_float(zeros->type)) {
    int_list per_block = INTS(columns, blocks, 1);
    weights = op_reshape(g, op_cast(g, numbers, zeros->type), INTS(columns, blocks, block));
    weights = op_sub(g, weights, op_reshape(g, zeros, per_block));
    weights = merge_axes(g, op_mul(g, weights, op_reshape(g, q.scale, per_block)), 1, 3);
  } else {
    q.zero_point = unpack_zero_points(g, zeros, bits, numbers, q.scale);
    weights = onnx_dequantize(n, numbers, q);
  }
  value *y = numpy_matmul(g, a, op_swap_axes(g, op_slice_axis(g, weights, 1, 0, depth), 0, 1));
  onnx_set_output(n, 0, add_optional(g, y, onnx_optional_input(n, 5)));
}

/* What bitsandbytes' 16 codes stand for, as parts of a block's largest magnitude. */
static const double four_bit_levels[][16] = {
    /* FP4 */
    {0, 1 / 192., 2 / 3., 1, 1 / 3., 1 / 2., 1 / 6., 1 / 4., -0., -1 / 192., -2 / 3., -1, -1 / 3.,
     -1 / 2., -1 / 6., -1 / 4.},
    /* NF4: quantiles of the normal distribution */
    {-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
     0.079580300, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1}};

/* Blocks run through the whole [N, K] matrix, and a byte's high half comes first. */
static void import_matmul_bnb4(onnx_node *n) {
  graph *g = n->graph;
  dim depth = onnx_int_in(n, "K", 0, 1, INT32_MAX), columns = onnx_int_in(n, "N", 0, 1, INT32_MAX);
  dim block = onnx_int_in(n, "block_size", 0, 16, INT32_MAX);
  int64_t kind = onnx_int_in(n, "quant_type", -1, 0, 1);
  onnx_ignore(n, "training_mode");
  value *a = onnx_input(n, 0), *bytes = onnx_input(n, 1), *scales = onnx_input(n, 2);
  if (bytes->type != WEFT_UINT8) {
    graph_fail(g, WEFT_TYPE_ERROR, "B is %s, expected uint8", type_name(bytes->type));
  }
  if (graph_failed(g)) return;
  dim count = dim_mul(g->dims, depth, columns), blocks = dim_ceil_div(g->dims, count, block);
  bytes = with_shape(g, bytes, INTS(dim_ceil_div(g->dims, count, 2)), "the number of bytes");
  scales = with_shape(g, scales, INTS(blocks, 1), "the length of absmax");
  double pairs[2 * 256];
  for (int i = 0; i < COUNT_OF(pairs); i++) {
    pairs[i] = four_bit_levels[kind][i % 2 ? i / 2 % 16 : i / 2 / 16];
  }
  value *table = op_reshape(g, real_vector(g, a->type, (real_list){2 * 256, pairs}), INTS(256, 2));
  value *levels = merge_axes(g, op_gather(g, table, op_cast(g, bytes, WEFT_INT32), 0), 0, 2);
  dim missing = dim_sub(g->dims, dim_mul(g->dims, blocks, block), levels->shape[0]);
  levels = op_reshape(g, pad_or_crop(g, levels, 0, 0, missing), INTS(blocks, block));
  value *weights = op_slice_axis(g, merge_axes(g, op_mul(g, levels, scales), 0, 2), 0, 0, count);
  weights = op_reshape(g, weights, INTS(columns, depth));
  if (onnx_flag(n, "transB", true)) weights = op_swap_axes(g, weights, 0, 1);
  onnx_set_output(n, 0, numpy_matmul(g, a, weights));
}

/* Only the rows that are picked are dequantised. */
static void import_gather_block_quantized(onnx_node *n) {
  graph *g = n->graph;
  value *data = onnx_input(n, 0), *indices = onnx_input(n, 1);
  int axis = onnx_axis(n, onnx_int(n, "gather_axis", 0), data->rank);
  int64_t bits = onnx_level_bits(n, "bits", 4);
  quantization q =
      onnx_quantization(n, 2, onnx_axis(n, onnx_int(n, "quantize_axis", 1), data->rank));
  q.block = onnx_int_in(n, "block_size", 128, 1, INT32_MAX);
  if (data->type == WEFT_UINT8) {
    data = unpack_levels(g, data, bits);
    q.zero_point = unpack_zero_points(g, q.zero_point, bits, data, q.scale);
  }
  if (q.axis == axis) {
    onnx_set_output(n, 0, checked_gather(g, onnx_dequantize(n, data, q), indices, axis));
    return;
  }
  if (q.axis > axis) q.axis += indices->rank - 1;
  q.scale = op_gather(g, q.scale, indices, axis);
  if (q.zero_point && q.zero_point->rank > 0)
    q.zero_point = op_gather(g, q.zero_point, indices, axis);
  onnx_set_output(n, 0, onnx_dequantize(n, checked_gather(g, data, indices, axis), q));
}

/* ---- Integer products with float results ---- */

static void import_dynamic_quantize_matmul(onnx_node *n) {
  value *a = onnx_input(n, 0), *b = onnx_input(n, 1);
  value *y = dynamic_matmul(n->graph, a, b, onnx_quantization(n, 2, 0));
  onnx_set_output(n, 0, add_optional(n->graph, y, onnx_optional_input(n, 4)));
}

static void import_matmul_integer_to_float(onnx_node *n) {
  quantization left = {onnx_input(n, 2), onnx_optional_input(n, 4)};
  quantization right = {onnx_input(n, 3), onnx_optional_input(n, 5)};
  value *y = scaled_matmul(n->graph, onnx_input(n, 0), left, onnx_input(n, 1), right);
  onnx_set_output(n, 0, add_optional(n->graph, y, onnx_optional_input(n, 6)));
}

static void import_attention(onnx_node *n) {
  enum { INPUT, WEIGHTS, BIAS, SCALE, WEIGHT_SCALE, MASK, ZERO, WEIGHT_ZERO, PAST, NO_SCORE_BIAS };
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, INPUT, 3, 3), *weights = onnx_ranked_input(n, WEIGHTS, 2, 2);
  quantization left = {op_reshape(g, onnx_input(n, SCALE), NO_INTS), onnx_optional_scalar(n, ZERO)};
  quantization right = {onnx_input(n, WEIGHT_SCALE), onnx_optional_input(n, WEIGHT_ZERO)};
  value *packed = op_add(g, scaled_matmul(g, x, left, weights, right), onnx_input(n, BIAS));
  microsoft_attend(n, packed, MASK, PAST, NO_SCORE_BIAS);
}

static value *matrix_input(onnx_node *n, int index, const char *transpose) {
  value *x = onnx_ranked_input(n, index, 2, 2);
  return onnx_flag(n, transpose, false) ? op_swap_axes(n->graph, x, 0, 1) : x;
}

static void import_qgemm(onnx_node *n) {
  graph *g = n->graph;
  value *a = matrix_input(n, 0, "transA"), *b = matrix_input(n, 3, "transB");
  quantization left = onnx_quantization(n, 1, 0), right = onnx_quantization(n, 4, 0);
  value *sums = integer_matmul(g, a, b, left.zero_point, right.zero_point);
  left.scale = mul_number(g, left.scale, onnx_real(n, "alpha", 1));
  value *y = scaled_sums(g, add_optional(g, sums, onnx_optional_input(n, 6)), left, right);
  if (onnx_has_input(n, 7)) y = onnx_quantize(n, y, onnx_quantization(n, 7, 0), a->type);
  onnx_set_output(n, 0, y);
}

static void import_matmul_integer16(onnx_node *n) {
  graph *g = n->graph;
  value *a = op_cast(g, onnx_input(n, 0), WEFT_INT32);
  onnx_set_output(n, 0, numpy_matmul(g, a, op_cast(g, onnx_input(n, 1), WEFT_INT32)));
}

/* ---- Images of bytes, whose channels may come last ---- */

static void import_conv(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, 5);
  int channels = onnx_flag(n, "channels_last", false) ? x->rank - 1 : 1;
  value *y = onnx_quantized_convolution(n, move_axis(g, x, channels, 1));
  onnx_set_output(n, 0, move_axis(g, y, 1, channels));
}

static void import_max_pool(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, 5);
  value *y = onnx_max_pool(n, move_axis(g, x, x->rank - 1, 1));
  onnx_set_output(n, 0, move_axis(g, y, 1, x->rank - 1));
}

/* ---- Float operators between a dequantisation and a quantisation ---- */

/* The input `index`, whose scale and zero point follow it. */
static value *real_input(onnx_node *n, int index) {
  return onnx_dequantize(n, onnx_input(n, index), onnx_quantization(n, index + 1, 0));
}

/* The output has input 0's type, and the scale in input `scale_index`. */
static void set_quantized(onnx_node *n, value *y, int scale_index) {
  onnx_set_output(
      n, 0, onnx_quantize(n, y, onnx_quantization(n, scale_index, 0), onnx_input(n, 0)->type));
}

static void import_binary(onnx_node *n) {
  set_quantized(n, op_binary(n->graph, (op_id)n->variant, real_input(n, 0), real_input(n, 3)), 6);
}

static void import_sigmoid(onnx_node *n) {
  set_quantized(n, op_sigmoid(n->graph, real_input(n, 0)), 3);
}

static void import_leaky_relu(onnx_node *n) {
  alpha_beta_options options = {onnx_real(n, "alpha", 0.01F)};
  set_quantized(n, graph_op(n->graph, OP_LEAKY_RELU, VALUES(real_input(n, 0)), &options), 3);
}

static void import_softmax(onnx_node *n) {
  graph *g = n->graph;
  value *x = real_input(n, 0);
  int axis = onnx_axis(n, onnx_int(n, "axis", -1), x->rank);
  value *rows = onnx_required_int(n, "opset") < 13 ? merge_axes(g, x, axis, x->rank) : x;
  set_quantized(n, op_reshape(g, op_softmax(g, rows, axis), shape_of(x)), 3);
}

/* The variant is whether the pool is global. */
static void import_average_pool(onnx_node *n) {
  graph *g = n->graph;
  int last = onnx_ranked_input(n, 0, 3, 5)->rank - 1;
  int channels = onnx_flag(n, "channels_last", false) ? last : 1;
  value *x = move_axis(g, real_input(n, 0), channels, 1);
  value *y = n->variant ? reduce_space(g, OP_REDUCE_MEAN, x) : onnx_average_pool(n, x);
  set_quantized(n, move_axis(g, y, 1, channels), 3);
}

static void import_concat(onnx_node *n) {
  value_list parts = {n->proto->inputs.count / 3};
  onnx_require_input(n, 2);
  parts.items = onnx_alloc(n, parts.count, sizeof(value *));
  if (!parts.items) return;
  for (int i = 0; i < parts.count; i++) parts.items[i] = real_input(n, 2 + 3 * i);
  value *y =
      op_concat(n->graph, parts, onnx_axis(n, onnx_required_int(n, "axis"), parts.items[0]->rank));
  onnx_set_output(n, 0, onnx_quantize(n, y, onnx_quantization(n, 0, 0), onnx_input(n, 2)->type));
}

static void import_where(onnx_node *n) {
  value *y = op_where(n->graph, onnx_input(n, 0), real_input(n, 1), real_input(n, 4));
  onnx_set_output(n, 0, onnx_quantize(n, y, onnx_quantization(n, 7, 0), onnx_input(n, 1)->type));
}

enum { WORDS, SEGMENTS, WORD_TABLE, PLACE_TABLE, SEGMENT_TABLE, GAMMA, BETA, WORD_MASK };

/* The rows at `positions` of a table of QEmbedLayerNormalization, or all of it if that is NULL. The
 * five tables' scales follow the mask, and their zero points follow those. */
static value *embedding(onnx_node *n, int index, value *positions) {
  graph *g = n->graph;
  int scale = WORD_MASK + 1 + index - WORD_TABLE, rank = positions ? 2 : 1;
  value *table = onnx_ranked_input(n, index, rank, rank);
  quantization q = {op_reshape(g, onnx_input(n, scale), NO_INTS),
                    op_reshape(g, onnx_input(n, scale + 5), NO_INTS)};
  return onnx_dequantize(n, positions ? table_rows(g, table, positions) : table, q);
}

static void import_embed_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *words = onnx_ranked_input(n, WORDS, 2, 2), *mask = onnx_optional_input(n, WORD_MASK);
  value *x = op_add(g, embedding(n, WORD_TABLE, words),
                    embedding(n, PLACE_TABLE, op_iota(g, WEFT_INT64, words->shape[1])));
  if (onnx_has_input(n, SEGMENTS)) {
    x = op_add(g, x, embedding(n, SEGMENT_TABLE, onnx_ranked_input(n, SEGMENTS, 2, 2)));
  }
  value *gamma = embedding(n, GAMMA, NULL), *beta = embedding(n, BETA, NULL);
  double epsilon = onnx_real(n, "epsilon", 1e-12F);
  onnx_set_output(n, 0, normalize_from(g, OP_LAYER_NORMALIZATION, x, 2, epsilon, gamma, beta));
  /* The quantiser copies it from EmbedLayerNormalization, where it says if there is a mask. */
  onnx_ignore(n, "mask_index_type");
  if (!mask) mask = op_fill(g, WEFT_INT32, shape_of(words), 0);
  onnx_set_output(n, 1, reduce_axis(g, OP_REDUCE_SUM, mask, 1, false));
}

const onnx_operator microsoft_quantized_operators[] = {
    {"DequantizeLinear", onnx_import_dequantize, 1},
    {"DynamicQuantizeMatMul", import_dynamic_quantize_matmul, 1},
    {"GatherBlockQuantized", import_gather_block_quantized, 1},
    {"MatMulBnb4", import_matmul_bnb4, 1},
    {"MatMulInteger16", import_matmul_integer16, 1},
    {"MatMulIntegerToFloat", import_matmul_integer_to_float, 1},
    {"MatMulNBits", import_matmul_nbits, 1},
    {"NhwcMaxPool", import_max_pool, 1},
    {"QAttention", import_attention, 1},
    {"QEmbedLayerNormalization", import_embed_normalization, 1},
    {"QGemm", import_qgemm, 1},
    {"QLinearAdd", import_binary, 1, OP_ADD},
    {"QLinearAveragePool", import_average_pool, 1, false},
    {"QLinearConcat", import_concat, 1},
    {"QLinearConv", import_conv, 1},
    {"QLinearGlobalAveragePool", import_average_pool, 1, true},
    {"QLinearLeakyRelu", import_leaky_relu, 1},
    {"QLinearMul", import_binary, 1, OP_MUL},
    {"QLinearSigmoid", import_sigmoid, 1},
    {"QLinearSoftmax", import_softmax, 1},
    {"QLinearWhere", import_where, 1},
    {"QuantizeLinear", onnx_import_quantize, 1},
    {0},
};
