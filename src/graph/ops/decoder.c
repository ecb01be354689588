/* The rows and shape rules of linearAttention, expertMatmul and slideCache. */
#include "graph/ops/decoder.h"

#include "graph/compose.h"
#include "graph/decompose.h"
#include "graph/ops/rules.h"

/* Requires that `size` is one of two. */
static void require_either(graph *g, dim size, dim first, dim second, const char *what) {
  dim expected = dim_select(g->dims, dim_equal(g->dims, size, first), first, second);
  graph_require_equal(g, size, expected, what);
}

/* How many heads of `depth` the last axis of `v` holds. */
static dim count_heads(graph *g, const value *v, dim depth, const char *what) {
  rule_divides(g, v->shape[2], depth, what);
  graph_require_at_least(g, v->shape[2], 1, what);
  return dim_floor_div(g->dims, v->shape[2], depth);
}

static void infer_linear_attention(graph *g, node *n) {
  dim_table *t = g->dims;
  value *const *in = n->inputs.items;
  const value *state = in[LINEAR_STATE];
  const dim heads = state->shape[1], depth = state->shape[2], length = in[LINEAR_QUERY]->shape[1];
  for (int axis = 1; axis < 4; axis++) {
    graph_require_at_least(g, state->shape[axis], 1, "a size of the state");
  }
  for (int i = 0; i < n->inputs.count; i++) {
    if (!in[i] || i == LINEAR_STATE) continue;
    graph_require_equal(g, in[i]->shape[0], state->shape[0], "an operand's batch size");
    graph_require_equal(g, in[i]->shape[1], length, "an operand's length");
  }
  if (graph_failed(g)) return;
  dim queries = count_heads(g, in[LINEAR_QUERY], depth, "the query's width");
  dim keys = count_heads(g, in[LINEAR_KEY], depth, "the key's width");
  if (graph_failed(g)) return;
  dim most = dim_max(t, queries, heads);
  rule_divides(g, heads, keys, "the number of value heads");
  rule_divides(g, most, dim_min(t, queries, heads), "the larger number of heads");
  graph_require_equal(g, in[LINEAR_VALUE]->shape[2], dim_mul(t, heads, state->shape[3]),
                      "the value's width");
  const value *decay = rule_operand(n, LINEAR_DECAY), *rate = rule_operand(n, LINEAR_RATE);
  if (decay) {
    require_either(g, decay->shape[2], dim_mul(t, heads, depth), heads, "the decay's width");
  }
  if (rate) require_either(g, rate->shape[2], 1, heads, "the update rate's width");
  node_add_output(g, n, state->type, 3,
                  (dim[]){state->shape[0], length, dim_mul(t, most, state->shape[3])});
  node_add_output(g, n, state->type, 4, state->shape);
  if (!((const linear_attention_options *)n->options)->gives_states) return;
  node_add_output(g, n, state->type, 5,
                  (dim[]){state->shape[0], length, heads, depth, state->shape[3]});
}

static void check_levels(graph *g, const node *n, const value *weights, const value *scale) {
  const value *zeros = rule_operand(n, EXPERT_ZERO_POINT);
  if (!zeros || !scale) {
    graph_fail(g, WEFT_TYPE_ERROR, "it has only one of scale and zeroPoint, expected both");
    return;
  }
  rule_type(g, n, EXPERT_WEIGHTS, weights->type == WEFT_UINT4 ? WEFT_UINT4 : WEFT_UINT8);
  rule_type(g, n, EXPERT_ZERO_POINT, weights->type);
  rule_shape(g, n, EXPERT_SCALE, INTS(weights->shape[0], weights->shape[1], scale->shape[2]));
  if (value_count(g, zeros) != 1) rule_shape(g, n, EXPERT_ZERO_POINT, shape_of(scale));
  graph_require_at_least(g, scale->shape[2], 1, "the number of blocks");
  if (!graph_failed(g)) rule_divides(g, weights->shape[2], scale->shape[2], "the weights' depth");
}

static void infer_expert_matmul(graph *g, node *n) {
  const value *x = n->inputs.items[EXPERT_INPUT], *choices = n->inputs.items[EXPERT_CHOICES];
  const value *weights = n->inputs.items[EXPERT_WEIGHTS], *scale = rule_operand(n, EXPERT_SCALE);
  graph_require_equal(g, choices->shape[0], x->shape[0], "the number of tokens that choose");
  require_either(g, x->shape[1], 1, choices->shape[1], "the number of rows for a token");
  graph_require_equal(g, weights->shape[2], x->shape[2], "the weights' depth");
  graph_require_at_least(g, weights->shape[0], 1, "the number of experts");
  rule_type(g, n, EXPERT_CHOICES, WEFT_INT64);
  rule_shape(g, n, EXPERT_BIAS, INTS(weights->shape[0], weights->shape[1]));
  if (scale || rule_operand(n, EXPERT_ZERO_POINT)) {
    check_levels(g, n, weights, scale);
  } else if (!type_is_half(weights->type)) {
    rule_type(g, n, EXPERT_WEIGHTS, x->type);
  }
  node_add_output(g, n, x->type, 3, (dim[]){x->shape[0], choices->shape[1], weights->shape[1]});
}

/* Only the matrices that were chosen are dequantised. */
value *decompose_expert_matmul(graph *g, value_list inputs, const void *options) {
  (void)options;
  value *choices = op_max(g, inputs.items[EXPERT_CHOICES], graph_scalar(g, WEFT_INT64, 0));
  value *bias = inputs.items[EXPERT_BIAS], *scale = inputs.items[EXPERT_SCALE];
  value *weights = op_gather(g, inputs.items[EXPERT_WEIGHTS], choices, 0);
  if (scale && !graph_failed(g)) {
    value *zeros = inputs.items[EXPERT_ZERO_POINT];
    if (value_count(g, zeros) != 1) zeros = op_gather(g, zeros, choices, 0);
    scale = op_unsqueeze(g, op_gather(g, scale, choices, 0), 4);
    zeros = op_unsqueeze(g, op_cast(g, zeros, scale->type), zeros->rank);
    const dim *size = scale->shape, depth = weights->shape[3];
    int_list blocks =
        INTS(size[0], size[1], size[2], size[3], dim_floor_div(g->dims, depth, size[3]));
    value *levels = op_reshape(g, op_cast(g, weights, scale->type), blocks);
    weights = op_reshape(g, op_mul(g, op_sub(g, levels, zeros), scale), shape_of(weights));
  }
  value *columns = op_unsqueeze(g, inputs.items[EXPERT_INPUT], 3);
  value *y = op_squeeze(g, op_matmul(g, op_cast(g, weights, columns->type), columns), 3);
  return bias ? op_add(g, y, op_gather(g, bias, choices, 0)) : y;
}

static void infer_slide_cache(graph *g, node *n) {
  const value *cache = n->inputs.items[CACHE_PAST], *rows = n->inputs.items[CACHE_ROWS];
  const slide_cache_options *options = n->options;
  dim shape[4];
  for (int axis = 0; axis < 4; axis++) {
    if (axis == CACHE_AXIS) continue;
    shape[axis] = graph_require_equal(g, cache->shape[axis], rows->shape[axis], "a size of cache");
  }
  for (int i = CACHE_STARTS; i <= CACHE_DROPS; i++) {
    if (!rule_type(g, n, i, WEFT_INT64) || !rule_shape(g, n, i, INTS(shape[0]))) return;
  }
  graph_require_at_least(g, options->length, cache->shape[CACHE_AXIS], "the cache's new length");
  graph_require_at_least(g, options->staged, 0, "the number of staged rows");
  for (int i = 0; i < 2 && !graph_failed(g); i++) {
    shape[CACHE_AXIS] = i ? options->staged : options->length;
    node_add_output(g, n, cache->type, 4, shape);
  }
}

#define TYPES_LEVELS (TYPE_BIT(WEFT_UINT8) | TYPE_BIT(WEFT_UINT4))

const op_def decoder_ops[] = {
    {OP_LINEAR_ATTENTION, "linearAttention",
     OPERANDS({"query", TYPES_FLOAT, RANK(3)}, {"key", TYPES_FLOAT, RANK(3), OPERAND_SAME_TYPE},
              {"value", TYPES_FLOAT, RANK(3), OPERAND_SAME_TYPE},
              {"state", TYPES_FLOAT, RANK(4), OPERAND_SAME_TYPE},
              {"decay", TYPES_FLOAT, RANK(3), OPTIONAL_SAME_TYPE},
              {"rate", TYPES_FLOAT, RANK(3), OPTIONAL_SAME_TYPE}),
     OPTIONS({"scale", OPTION_REAL, offsetof(linear_attention_options, scale), 0, 1},
             {"givesStates", OPTION_BOOL, offsetof(linear_attention_options, gives_states)}),
     sizeof(linear_attention_options), infer_linear_attention, OP_RETURNS_LIST,
     OPERANDS({"output", TYPES_FLOAT, RANK(3)}, {"state", TYPES_FLOAT, RANK(4)})},
    {OP_EXPERT_MATMUL, "expertMatmul",
     OPERANDS({"input", TYPES_FLOAT, RANK(3)}, {"choices", TYPES_INDEX, RANK(2)},
              {"weights", TYPES_FLOAT | TYPES_LEVELS, RANK(3)},
              {"bias", TYPES_FLOAT, RANK(2), OPTIONAL_SAME_TYPE},
              {"scale", TYPES_FLOAT, RANK(3), OPTIONAL_SAME_TYPE},
              {"zeroPoint", TYPES_LEVELS, 0, 3, OPERAND_OPTIONAL}),
     OPTIONS({"accuracyLevel", OPTION_INT, offsetof(expert_options, accuracy_level)}),
     sizeof(expert_options), infer_expert_matmul, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(3)),
     .decompose = decompose_expert_matmul},
    {OP_SLIDE_CACHE, "slideCache",
     OPERANDS({"cache", TYPES_FLOAT, RANK(4)}, {"rows", TYPES_FLOAT, RANK(4), OPERAND_SAME_TYPE},
              {"starts", TYPES_INDEX, RANK(1)}, {"drops", TYPES_INDEX, RANK(1)}),
     OPTIONS({"length", OPTION_INT, offsetof(slide_cache_options, length), OPTION_SYMBOLIC},
             {"staged", OPTION_INT, offsetof(slide_cache_options, staged), OPTION_SYMBOLIC}),
     sizeof(slide_cache_options), infer_slide_cache, OP_RETURNS_LIST,
     OPERANDS({"cache", TYPES_FLOAT, RANK(4)}, {"staged", TYPES_FLOAT, RANK(4)})},
    {0},
};
