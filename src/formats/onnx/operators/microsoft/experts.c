/* ONNX Runtime's mixtures of experts, MoE and QMoE, and GatedAdd, which adds a shared expert. */
#include <math.h>

#include "formats/onnx/operators/microsoft/blocks.h"
#include "graph/ops/decoder.h"
#include "graph/ops/movement.h"
#include "graph/ops/selection.h"

/* A row's variant. */
enum { FLOAT_EXPERTS, QUANTIZED_EXPERTS };

/* An expert's products. The third, if it is there, multiplies the activation of the first. */
enum { FIRST, SECOND, THIRD };

enum { FIRST_WEIGHTS = 2, FIRST_ZERO_POINTS = 11, ROUTER_WEIGHTS = 14 };

static int weights_index(const onnx_node *n, int product) {
  return FIRST_WEIGHTS + product * (n->variant == QUANTIZED_EXPERTS ? 3 : 2);
}

/* Stored 2-bit numbers as the kernels take them: in 4 bits, and so in rows of `row_bytes`. */
static value *widen_to_nibbles(graph *g, const value *bytes, dim row_bytes) {
  dim_list shape = list_from(shape_of(bytes));
  shape.items[bytes->rank - 1] = row_bytes;
  const dim given = size_from_end(bytes, 1);
  graph_require_equal(g, given, dim_ceil_div(g->dims, row_bytes, 2), "the length of a packed row");
  void *data = NULL;
  value *wide = graph_constant_new(g, WEFT_UINT8, shape.count, shape.items, &data);
  const int64_t rows = data && !graph_failed(g) && given > 0 ? value_count(g, bytes) / given : 0;
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t i = 0; i < row_bytes; i++) {
      unsigned pair = ((const uint8_t *)bytes->data)[row * given + i / 2] >> i % 2 * 4;
      ((uint8_t *)data)[row * row_bytes + i] = (uint8_t)((pair & 3) | (pair & 12) << 2);
    }
  }
  return wide;
}

static bool is_stored_bytes(const value *v) {
  return v->data && v->type == WEFT_UINT8 && v->rank > 0;
}

/* Older files give weights the shape [experts, depth, columns], though they lie in memory as in
 * newer ones, [experts, columns, depth]. An element holds `packed` weights. */
static value *from_legacy_shape(graph *g, value *weights, int64_t packed) {
  const dim *shape = weights->shape;
  return op_reshape(
      g, weights,
      INTS(shape[0], dim_mul(g->dims, shape[2], packed), dim_floor_div(g->dims, shape[1], packed)));
}

/* Sets the operands of a product whose weights are levels, with a scale for a row or a block. */
static void read_levels(onnx_node *n, int product, int64_t bits, value **operands) {
  graph *g = n->graph;
  const int index = weights_index(n, product);
  value *bytes = onnx_ranked_input(n, index, 3, 3);
  value *scale = op_cast(g, onnx_ranked_input(n, index + 1, 2, 3), operands[EXPERT_INPUT]->type);
  value *zeros = onnx_optional_input(n, FIRST_ZERO_POINTS + product);
  if (dim_equal(g->dims, bytes->shape[1], scale->shape[1]) == 0) {
    bytes = from_legacy_shape(g, bytes, 8 / bits);
  }
  const bool widens = bits == 2 && is_stored_bytes(bytes) && value_is_static(scale) &&
                      (!zeros || is_stored_bytes(zeros));
  if (widens) bytes = widen_to_nibbles(g, bytes, dim_mul(g->dims, bytes->shape[2], 2));
  if (widens && zeros) zeros = widen_to_nibbles(g, zeros, (size_from_end(scale, 1) + 1) / 2);
  value *levels = unpack_levels(g, bytes, widens ? 4 : bits);
  zeros = unpack_zero_points(g, zeros, widens && zeros ? 4 : bits, levels, scale);
  const dim block = onnx_int_in(n, "block_size", 0, 0, INT32_MAX);
  if (scale->rank == 2) {
    scale = op_unsqueeze(g, scale, 2);
    if (zeros->rank == 2) zeros = op_unsqueeze(g, zeros, 2);
  } else if (block > 0) {
    graph_require_equal(g, dim_mul(g->dims, scale->shape[2], block), size_from_end(levels, 1),
                        "the depth that the scales' blocks cover");
  }
  operands[EXPERT_WEIGHTS] = levels;
  operands[EXPERT_SCALE] = scale;
  operands[EXPERT_ZERO_POINT] = zeros;
}

static value *apply_product(onnx_node *n, int product, value *x, value *choices) {
  static const char *const bit_names[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                          "fc3_expert_weight_bits"};
  value *operands[EXPERT_ZERO_POINT + 1] = {x, choices};
  expert_options options = {0};
  operands[EXPERT_BIAS] = onnx_optional_input(n, weights_index(n, product + 1) - 1);
  if (n->variant == QUANTIZED_EXPERTS) {
    int64_t bits[COUNT_OF(bit_names)], common = onnx_level_bits(n, "expert_weight_bits", 4);
    for (int i = 0; i < COUNT_OF(bits); i++) bits[i] = onnx_level_bits(n, bit_names[i], common);
    read_levels(n, product, bits[product], operands);
    options.accuracy_level = onnx_int(n, "accuracy_level", 0) == ACCURACY_INT8 ? ACCURACY_INT8 : 0;
  } else {
    /* 16-bit weights are taken as they are stored, and not widened like the other inputs. */
    value *weights = onnx_ranked_input(n, weights_index(n, product), 3, 3);
    const node *cast = value_made_by(weights, OP_CAST);
    bool is_half =
        cast && type_is_half(cast->inputs.items[0]->type) && weights->type == WEFT_FLOAT32;
    if (is_half) weights = cast->inputs.items[0];
    const bool is_legacy = weights->shape[1] == size_from_end(x, 1);
    operands[EXPERT_WEIGHTS] = is_legacy ? from_legacy_shape(n->graph, weights, 1) : weights;
  }
  graph_require_equal(n->graph, operands[EXPERT_WEIGHTS]->shape[0],
                      size_from_end(onnx_input(n, 1), 1), "the number of experts");
  return graph_op(n->graph, OP_EXPERT_MATMUL, (value_list){COUNT_OF(operands), operands}, &options);
}

/* From the first product's result to the second's input. */
static value *activate(onnx_node *n, value *x, value *choices) {
  enum { RELU, GELU, SILU, IDENTITY, SWIGLU, APART = 0, INTERLEAVED };
  static const op_id plain[] = {OP_RELU, OP_GELU_TANH, OP_SILU, OP_IDENTITY};
  graph *g = n->graph;
  int kind = onnx_choice(n, "activation_type",
                         CHOICES("relu", "gelu", "silu", "identity", "swiglu"), RELU);
  int64_t fusion = onnx_int_in(n, "swiglu_fusion", APART, 0, 2);
  double alpha = onnx_real(n, "activation_alpha", 1), beta = onnx_real(n, "activation_beta", 0);
  double limit = onnx_real(n, "swiglu_limit", INFINITY);
  onnx_int_in(n, "swiglu_limit_after_activation", 0, 0, 0);
  value *gate = apply_product(n, FIRST, x, choices), *linear = NULL;
  if (onnx_has_input(n, weights_index(n, THIRD))) linear = apply_product(n, THIRD, x, choices);
  if (kind != SWIGLU) {
    gate = op_unary(g, plain[kind], gate);
    return linear ? op_mul(g, gate, linear) : gate;
  }
  if (!linear) {
    /* Files from before swiglu_fusion have the halves interleaved. */
    int side = fusion <= INTERLEAVED ? 3 : 2;
    dim half = dim_floor_div(g->dims, size_from_end(gate, 1), 2);
    value *both = reshape_axes(g, gate, 2, 3, side == 3 ? INTS(half, 2) : INTS(2, half));
    gate = op_squeeze(g, op_slice_axis(g, both, side, 0, 1), side);
    linear = op_squeeze(g, op_slice_axis(g, both, side, 1, 1), side);
  }
  if (limit != INFINITY) {
    gate = op_clamp(g, gate, -INFINITY, limit);
    linear = op_clamp(g, linear, -limit, limit);
  }
  return op_mul(g, swish(g, gate, alpha), add_number(g, linear, beta));
}

/* Phi-3.5's SparseMixer. A choice's share is its softmax among the scores that are no better, and
 * are within 2% of it. */
static value *sparse_shares(graph *g, value *scores, value *best, value *choices) {
  value *all = op_unsqueeze(g, scores, 1), *own = op_unsqueeze(g, best, 2);
  value *gap = op_sub(g, own, all);
  value *far = op_greater(g, gap, mul_number(g, op_max(g, op_abs(g, all), own), 0.02));
  value *first = op_unsqueeze(g, op_slice_axis(g, choices, 1, 0, 1), 2);
  value *taken = op_logical_and(g, op_equal(g, op_iota(g, WEFT_INT64, scores->shape[1]), first),
                                op_not_equal(g, op_unsqueeze(g, choices, 2), first));
  value *terms =
      op_where(g, op_logical_or(g, far, taken), scalar_like(g, gap, 0), op_exp(g, op_neg(g, gap)));
  return op_reciprocal(g, reduce_axis(g, OP_REDUCE_SUM, terms, 2, false));
}

/* How much of each chosen expert's result a token takes. */
static value *read_shares(onnx_node *n, value *scores, value *best, value *choices) {
  graph *g = n->graph;
  const bool normalizes = onnx_flag(n, "normalize_routing_weights", false);
  if (onnx_flag(n, "use_sparse_mixer", false)) {
    graph_require_equal(g, size_from_end(choices, 1), 2, "k, with the sparse mixer,");
    return sparse_shares(g, scores, best, choices);
  }
  const bool are_given = n->variant == QUANTIZED_EXPERTS && onnx_has_input(n, ROUTER_WEIGHTS);
  /* On the CPU, ONNX Runtime's QMoE normalises its softmax whatever the attribute says. */
  if (!are_given && (normalizes || n->variant == QUANTIZED_EXPERTS)) return op_softmax(g, best, 1);
  value *all = are_given ? onnx_ranked_input(n, ROUTER_WEIGHTS, 2, 2) : op_softmax(g, scores, 1);
  graph_require_equal(g, all->shape[1], scores->shape[1], "the width of router_weights");
  value *shares = graph_op(g, OP_GATHER_ELEMENTS, VALUES(all, choices), &(axis_options){1});
  return normalizes ? op_div(g, shares, reduce_axis(g, OP_REDUCE_SUM, shares, 1, true)) : shares;
}

static value *reverse_axis(graph *g, value *x, int axis) {
  return graph_op(g, OP_REVERSE, VALUES(x), &(reverse_options){INTS(axis)});
}

/* Each token's best experts. Of equal scores ONNX Runtime takes the last, where TopK takes the
 * first, and so does the sparse mixer. */
static value *choose_experts(onnx_node *n, value *scores, value **out_best) {
  graph *g = n->graph;
  const bool takes_last = !onnx_flag(n, "use_sparse_mixer", false);
  top_k_options picks = {onnx_int_in(n, "k", 1, 1, INT32_MAX), 1, true};
  graph_require_at_least(g, scores->shape[1], picks.k, "the number of experts to pick k from");
  if (takes_last) scores = reverse_axis(g, scores, 1);
  value_list top = graph_apply(g, OP_TOP_K, VALUES(scores), &picks);
  *out_best = graph_result(g, top, 0);
  value *places = graph_result(g, top, 1);
  if (!takes_last) return places;
  return op_gather(g, reverse_axis(g, op_iota(g, WEFT_INT64, scores->shape[1]), 0), places, 0);
}

static void import_experts(onnx_node *n) {
  graph *g = n->graph;
  if (n->variant == QUANTIZED_EXPERTS) {
    onnx_choice(n, "quant_type", CHOICES("int"), 0);
    onnx_int_in(n, "weights_prepacked", -1, -1, 0);
  }
  value *given = onnx_ranked_input(n, 0, 2, 3), *scores = onnx_ranked_input(n, 1, 2, 2);
  value *x = op_unsqueeze(g, merge_axes(g, given, 0, given->rank - 1), 1);
  value *best, *choices = choose_experts(n, scores, &best);
  value *shares = read_shares(n, scores, best, choices);
  value *y = apply_product(n, SECOND, activate(n, x, choices), choices);
  y = reduce_axis(g, OP_REDUCE_SUM, op_mul(g, y, op_unsqueeze(g, shares, 2)), 1, false);
  onnx_set_output(n, 0, op_reshape(g, y, shape_of(given)));
}

/* X + Y * gate */
static void import_gated_add(onnx_node *n) {
  graph *g = n->graph;
  onnx_set_output(n, 0, op_add(g, onnx_input(n, 0), op_mul(g, onnx_input(n, 1), onnx_input(n, 2))));
}

const onnx_operator microsoft_expert_operators[] = {
    {"GatedAdd", import_gated_add, 1},
    {"MoE", import_experts, 1, FLOAT_EXPERTS, .widen = true},
    {"QMoE", import_experts, 1, QUANTIZED_EXPERTS, .widen = true},
    {0},
};
