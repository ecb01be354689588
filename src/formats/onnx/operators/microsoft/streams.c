/* The small layers around a transformer's blocks: several residual streams side by side, Engram's
 * gate on them, and the choice of experts by groups. */
#include <math.h>

#include "formats/onnx/operators/normalization.h"
#include "graph/ops/selection.h"

/* Input 0 as [..., streams, width]. With num_branches, it has those two as one axis. */
static value *streams_input(onnx_node *n) {
  graph *g = n->graph;
  dim count = onnx_int_in(n, "num_branches", 0, 0, INT32_MAX);
  value *x = onnx_ranked_input(n, 0, count ? 1 : 2, MAX_RANK);
  if (count == 0) return x;
  dim width = dim_floor_div(g->dims, size_from_end(x, 1), count);
  return reshape_axes(g, x, x->rank - 1, x->rank, INTS(count, width));
}

static void set_streams(onnx_node *n, value *y) {
  onnx_set_output(n, 0, op_reshape(n->graph, y, shape_of(onnx_input(n, 0))));
}

/* Input `index`, with a weight for each stream or for each element, shaped to broadcast to `x`. */
static value *stream_weights(onnx_node *n, int index, const value *x) {
  graph *g = n->graph;
  value *weights = onnx_ranked_input(n, index, x->rank - 1, x->rank);
  if (weights->rank == x->rank) return weights;
  dim count = size_from_end(x, 2), total = size_from_end(weights, 1);
  return reshape_axes(g, weights, weights->rank - 1, weights->rank,
                      INTS(count, dim_floor_div(g->dims, total, count)));
}

static value *rms_normalize(graph *g, value *x, double epsilon, value *scale) {
  return normalize_from(g, OP_RMS_NORMALIZATION, x, x->rank - 1, epsilon, scale, NULL);
}

static void import_branchwise_normalization(onnx_node *n) {
  graph *g = n->graph;
  value *x = streams_input(n), *scale = onnx_optional_input(n, 1);
  double epsilon = onnx_real(n, "epsilon", 1e-5F);
  if (graph_failed(g)) return;
  value *y = rms_normalize(g, x, epsilon, NULL);
  if (scale) {
    dim width = size_from_end(x, 1), rows = dim_floor_div(g->dims, value_count(g, scale), width);
    y = op_mul(g, y, op_reshape(g, scale, INTS(rows, width)));
  }
  set_streams(n, y);
}

static void import_pre_mix(onnx_node *n) {
  graph *g = n->graph;
  value *x = streams_input(n), *terms = op_mul(g, x, stream_weights(n, 1, x));
  value *y = reduce_axis(g, OP_REDUCE_SUM, terms, x->rank - 2, false);
  onnx_set_output(n, 0, mul_number(g, y, onnx_real(n, "reduction_scale", 1)));
}

static void import_post_mix(onnx_node *n) {
  graph *g = n->graph;
  value *x = streams_input(n);
  int axis = x->rank - 2;
  value *block = onnx_ranked_input(n, 1, axis + 1, axis + 1), *weights = stream_weights(n, 2, x);
  value *mix = onnx_has_input(n, 3) ? onnx_ranked_input(n, 3, x->rank, x->rank) : NULL;
  if (graph_failed(g)) return;
  if (mix) x = op_matmul(g, op_swap_axes(g, mix, axis, axis + 1), x);
  set_streams(n, op_add(g, x, op_mul(g, weights, op_unsqueeze(g, block, axis))));
}

static void import_scaled_silu(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *scale = onnx_optional_scalar(n, 1);
  double alpha = onnx_real(n, "alpha", 1);
  onnx_set_output(n, 0, swish(g, scale ? op_mul(g, x, scale) : mul_number(g, x, alpha), 1));
}

/* value * sigmoid(signed square root of the normalised key's and query's scaled dot product) */
static void import_engram_gate(onnx_node *n) {
  enum { KEY, QUERY, VALUE, KEY_SCALE, QUERY_SCALE, OUTPUT_SCALE };
  graph *g = n->graph;
  double epsilon = onnx_real(n, "epsilon", 1e-5F);
  value *key = onnx_ranked_input(n, KEY, 4, 4), *query = onnx_ranked_input(n, QUERY, 4, 4);
  if (graph_failed(g)) return;
  value *terms = op_mul(g, rms_normalize(g, key, epsilon, onnx_input(n, KEY_SCALE)),
                        rms_normalize(g, query, epsilon, onnx_input(n, QUERY_SCALE)));
  value *dot = op_div(g, reduce_axis(g, OP_REDUCE_SUM, terms, 3, true),
                      op_sqrt(g, size_scalar(g, key->type, key->shape[3])));
  value *root = op_mul(g, op_sign(g, dot), op_sqrt(g, op_clamp(g, op_abs(g, dot), 1e-6, INFINITY)));
  value *y = op_mul(g, op_sigmoid(g, root), op_unsqueeze(g, onnx_ranked_input(n, VALUE, 3, 3), 2));
  onnx_set_output(n, 0, y);
  onnx_input_item(n, OUTPUT_SCALE);
  if (!onnx_wants_output(n, 1) || graph_failed(g)) return;
  onnx_set_output(n, 1, rms_normalize(g, y, epsilon, onnx_input(n, OUTPUT_SCALE)));
}

/* ---- MoEGroupRouter ---- */

static value_list largest(graph *g, value *x, dim count) {
  return graph_apply(g, OP_TOP_K, VALUES(x), &(top_k_options){count, x->rank - 1, true});
}

/* Whether each score is among the `count` largest of its row. */
static value *is_among_largest(graph *g, value *scores, dim count) {
  value *places = graph_result(g, largest(g, scores, count), 1);
  value_list operands = VALUES(op_fill(g, WEFT_BOOL, shape_of(scores), 0), places,
                               op_fill(g, WEFT_BOOL, shape_of(places), 1));
  return graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){1});
}

/* The best experts within the best groups get the logarithm of their unbiased score. */
static void import_group_router(onnx_node *n) {
  graph *g = n->graph;
  dim chosen = onnx_int_in(n, "top_k", 0, 1, INT32_MAX);
  dim groups = onnx_int_in(n, "n_group", 1, 1, INT32_MAX);
  dim open_groups = onnx_int_in(n, "topk_group", 1, 1, groups);
  dim summed = onnx_int_in(n, "group_topk", 2, 1, INT32_MAX);
  double sentinel = onnx_real(n, "router_sentinel", -10000);
  value *logits = onnx_ranked_input(n, 0, 1, MAX_RANK);
  data_type type = logits->type;
  logits = op_cast(g, merge_axes(g, logits, 0, logits->rank - 1), WEFT_FLOAT32);
  if (onnx_has_input(n, 2)) {
    value *weights = op_cast(g, onnx_ranked_input(n, 2, 2, 2), WEFT_FLOAT32);
    logits = op_matmul(g, logits, op_swap_axes(g, weights, 0, 1));
  }
  value *scores = op_sigmoid(g, logits), *biased = op_add(g, scores, onnx_ranked_input(n, 1, 1, 1));
  onnx_set_output(n, 1, biased);
  onnx_set_output(n, 2, scores);
  if (!onnx_wants_output(n, 0) || graph_failed(g)) return;
  dim size = dim_floor_div(g->dims, biased->shape[1], groups);
  graph_require_at_least(g, dim_mul(g->dims, size, open_groups), chosen,
                         "the number of experts in the chosen groups");
  value *grouped = reshape_axes(g, biased, 1, 2, INTS(groups, size));
  value *best = graph_result(g, largest(g, grouped, dim_min(g->dims, summed, size)), 0);
  value *open = is_among_largest(g, reduce_axis(g, OP_REDUCE_SUM, best, 2, false), open_groups);
  grouped = op_where(g, op_unsqueeze(g, open, 2), grouped, scalar_like(g, scores, -INFINITY));
  value *y =
      op_where(g, is_among_largest(g, merge_axes(g, grouped, 1, 3), chosen),
               op_log(g, op_clamp(g, scores, 1e-20, INFINITY)), scalar_like(g, scores, sentinel));
  onnx_set_output(n, 0, op_cast(g, y, type));
}

const onnx_operator microsoft_stream_operators[] = {
    {"BranchwiseRMSNorm", import_branchwise_normalization, 1, .widen = true},
    {"EngramGate", import_engram_gate, 1, .widen = true},
    {"HyperConnectionPostMix", import_post_mix, 1, .widen = true},
    {"HyperConnectionPreMix", import_pre_mix, 1, .widen = true},
    {"MoEGroupRouter", import_group_router, 1},
    {"ScaledSiLU", import_scaled_silu, 1, .widen = true},
    {0},
};
