/* The layers with a state of fixed size that hybrid decoders have in place of attention:
 * CausalConvWithState and LinearAttention, in both domains, and ONNX Runtime's gates for them. */
#include "formats/onnx/operators/attention.h"
#include "formats/onnx/operators/compose.h"
#include "formats/onnx/operators/normalization.h"
#include "graph/ops/decoder.h"

/* A row's variant. */
enum { STANDARD, MICROSOFT };

/* The attributes that only ONNX Runtime's CUDA kernel takes may be there with their defaults. */
static void read_convolution_defaults(onnx_node *n) {
  static const char *const zeros[] = {"state_window", "state_update_capacity", "state_length",
                                      "input_channel_offset", "input_channels"};
  for (int i = 0; i < COUNT_OF(zeros); i++) onnx_int_in(n, zeros[i], 0, 0, 0);
  onnx_int_in(n, "state_channels_last", -1, -1, -1);
  onnx_int_in(n, "ndim", 1, 1, 1);
}

/* A depthwise convolution over the state and then the input, with channels last. Exporters put
 * transposes around the node, which cancel with these. */
static void import_causal_convolution(onnx_node *n) {
  enum { INPUT, FILTER, BIAS, STATE };
  graph *g = n->graph;
  const bool extended = n->variant == MICROSOFT;
  if (extended) read_convolution_defaults(n);
  const bool channels_last = extended && onnx_flag(n, "channels_last", false);
  const dim dilation = extended || n->opset >= 29 ? onnx_int_in(n, "dilation", 1, 1, INT32_MAX) : 1;
  value *given = onnx_ranked_input(n, INPUT, 3, channels_last ? MAX_RANK : 3);
  value *x = channels_last ? merge_axes(g, given, 2, given->rank) : op_swap_axes(g, given, 1, 2);
  value *filter = onnx_ranked_input(n, FILTER, 3, 3), *joined;
  if (!value_is_static(filter)) onnx_need_shape(n, FILTER);
  const dim length = x->shape[1], channels = filter->shape[0];
  const dim reach = dim_mul(g->dims, dim_sub(g->dims, filter->shape[2], 1), dilation);
  if (onnx_has_input(n, STATE)) {
    value *state = onnx_ranked_input(n, STATE, given->rank, given->rank);
    state = channels_last ? merge_axes(g, state, 2, state->rank) : op_swap_axes(g, state, 1, 2);
    graph_require_equal(g, state->shape[1], reach, "the length of past_state");
    joined = op_concat(g, VALUES(op_slice_axis(g, state, 1, 0, reach), x), 1);
  } else {
    joined = pad_axis(g, x, 1, reach, 0, 0);
  }
  /* A convolution must have a result, so an empty input gets one column that is cut off again. */
  conv_options options = {INTS(0, 0, 0, dim_equal(g->dims, length, 0)),
                          .dilations = INTS(1, dilation), .groups = channels, LAYOUT_NHWC};
  value_list operands =
      VALUES(op_unsqueeze(g, joined, 1), op_unsqueeze(g, filter, 2), onnx_optional_input(n, BIAS));
  value *y = graph_op(g, OP_CONV2D, operands, &options);
  if (onnx_choice(n, "activation", CHOICES("none", "silu", "swish"), 0))
    y = op_unary(g, OP_SILU, y);
  value *results[] = {op_slice_axis(g, op_squeeze(g, y, 1), 1, 0, length),
                      op_slice_axis(g, joined, 1, length, reach)};
  for (int i = 0; i < 2; i++) {
    onnx_set_output(n, i,
                    channels_last ? reshape_axes(g, results[i], 2, 3, sizes_of(given, 2, MAX_RANK))
                                  : op_swap_axes(g, results[i], 1, 2));
  }
}

/* The decay or the update rate, which a rule either needs or has no use for. */
static value *rule_input(onnx_node *n, int index, bool is_needed) {
  if (is_needed) return onnx_ranked_input(n, index, 3, 3);
  if (onnx_has_input(n, index) && n->variant == STANDARD) {
    graph_fail(n->graph, WEFT_TYPE_ERROR,
               "it has the input %s, which its update_rule does not take",
               index == LINEAR_DECAY ? "decay" : "beta");
  }
  onnx_input_item(n, index);
  return NULL;
}

/* ONNX Runtime's operator counts the state's heads in kv_num_heads, and its keys may have fewer.
 * The standard one counts the keys' there. */
static dim read_state_heads(onnx_node *n, dim query_heads) {
  graph *g = n->graph;
  dim heads = onnx_int_in(n, "kv_num_heads", 0, 1, INT32_MAX);
  if (n->variant == MICROSOFT) return heads;
  dim value_heads = n->opset >= 29 ? onnx_int_in(n, "v_num_heads", 0, 0, INT32_MAX) : 0;
  dim depth = dim_floor_div(g->dims, size_from_end(onnx_input(n, LINEAR_QUERY), 1), query_heads);
  graph_require_equal(g, size_from_end(onnx_input(n, LINEAR_KEY), 1),
                      dim_mul(g->dims, heads, depth), "the key's width");
  if (value_heads > 0) graph_require_equal(g, query_heads, heads, "q_num_heads, with v_num_heads,");
  graph_require_equal(g, dim_mod(g->dims, query_heads, heads), 0,
                      "the number of query heads left over by kv_num_heads");
  return value_heads > 0 ? value_heads : heads;
}

static void import_linear_attention(onnx_node *n) {
  enum { GATED = 1, DELTA = 2 };
  graph *g = n->graph;
  dim_table *t = g->dims;
  value *query = onnx_ranked_input(n, LINEAR_QUERY, 3, 3);
  value *values = onnx_ranked_input(n, LINEAR_VALUE, 3, 3);
  dim query_heads = onnx_int_in(n, "q_num_heads", 0, 1, INT32_MAX);
  dim heads = read_state_heads(n, query_heads);
  int rule = onnx_choice(n, "update_rule", CHOICES("linear", "gated", "delta", "gated_delta"),
                         GATED | DELTA);
  onnx_ignore(n, "chunk_size");
  if (n->variant == MICROSOFT) onnx_int_in(n, "state_window", 0, 0, 0);
  dim depth = dim_floor_div(t, query->shape[2], query_heads);
  int_list shape = INTS(query->shape[0], heads, depth, dim_floor_div(t, values->shape[2], heads));
  value *state = onnx_has_input(n, LINEAR_STATE) ? onnx_ranked_input(n, LINEAR_STATE, 4, 4)
                                                 : op_fill(g, query->type, shape, 0);
  for (int axis = 1; axis < 4; axis++) {
    graph_require_equal(g, state->shape[axis], shape.items[axis], "a size of past_state");
  }
  linear_attention_options options = {onnx_query_scale(n, &query, depth),
                                      n->opset >= 29 && onnx_wants_output(n, 2)};
  value_list operands =
      VALUES(query, onnx_ranked_input(n, LINEAR_KEY, 3, 3), values, state,
             rule_input(n, LINEAR_DECAY, rule & GATED), rule_input(n, LINEAR_RATE, rule & DELTA));
  /* A float32 state beside 16-bit operands keeps its precision. */
  data_type type = type_bits(state->type) > type_bits(query->type) ? state->type : query->type;
  for (int i = 0; i < operands.count; i++) {
    if (operands.items[i]) operands.items[i] = op_cast(g, operands.items[i], type);
  }
  value_list results = graph_apply(g, OP_LINEAR_ATTENTION, operands, &options);
  onnx_set_output(n, 0, op_cast(g, graph_result(g, results, 0), query->type));
  for (int i = 1; i < 2 + options.gives_states; i++) {
    onnx_set_output(n, i, op_cast(g, graph_result(g, results, i), state->type));
  }
}

/* decay = decay_scale * softplus(a + dt_bias), and beta = sigmoid(b) */
static void import_linear_attention_gate(onnx_node *n) {
  graph *g = n->graph;
  value *shifted = op_add(g, onnx_input(n, 0), onnx_input(n, 1));
  onnx_set_output(n, 0, op_mul(g, onnx_input(n, 2), op_softplus(g, shifted)));
  onnx_input_item(n, 3);
  if (onnx_wants_output(n, 1)) onnx_set_output(n, 1, op_sigmoid(g, onnx_input(n, 3)));
}

/* Each run of the last axis that is as long as the scale is normalised by itself. */
static void import_gated_rms_norm(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 1, MAX_RANK - 1), *scale = onnx_ranked_input(n, 1, 1, 1);
  dim size = scale->shape[0], runs = dim_floor_div(g->dims, size_from_end(x, 1), size);
  value *y = reshape_axes(g, x, x->rank - 1, x->rank, INTS(runs, size));
  y = normalize_from(g, OP_RMS_NORMALIZATION, y, x->rank, onnx_real(n, "epsilon", 1e-5F), scale,
                     NULL);
  bool is_sigmoid = onnx_choice(n, "activation", CHOICES("sigmoid", "silu", "swish"), 1) == 0;
  value *gate = op_unary(g, is_sigmoid ? OP_SIGMOID : OP_SILU, onnx_input(n, 2));
  onnx_set_output(n, 0, op_mul(g, op_reshape(g, y, shape_of(x)), gate));
}

const onnx_operator onnx_stateful_operators[] = {
    {"CausalConvWithState", import_causal_convolution, 27, STANDARD},
    {"LinearAttention", import_linear_attention, 27, STANDARD},
    {0},
};

const onnx_operator microsoft_stateful_operators[] = {
    {"CausalConvWithState", import_causal_convolution, 1, MICROSOFT},
    {"GatedRMSNorm", import_gated_rms_norm, 1, .widen = true},
    {"LinearAttention", import_linear_attention, 1, MICROSOFT},
    {"LinearAttentionGate", import_linear_attention_gate, 1, .widen = true},
    {0},
};
