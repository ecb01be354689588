/* Stateful layers over requests whose tokens lie end to end. They are spread into a padded batch,
 * for the operators that ordinary batches use. */
#include "formats/onnx/operators/microsoft/tokens.h"
#include "graph/ops/decoder.h"

typedef struct {
  dim batch, length; /* of the padded batch */
  int axes;          /* that count tokens in the node's operands: 1, or 2 for a batch */
  /* These are NULL if all requests are equally long. */
  value *lengths; /* [batch, 1] */
  value *sources; /* [batch, length]: each place's token */
  value *places;  /* [tokens]: each token's place in the whole padded batch */
} packing;

/* The input `index` has each request's first token, and then the number of tokens. */
static packing read_packing(onnx_node *n, int index, dim tokens) {
  graph *g = n->graph;
  value *bounds = op_checked(g, onnx_ranked_input(n, index, 1, 1), NEEDS_LENGTH, INTS(tokens));
  bounds = op_cast(g, bounds, WEFT_INT64);
  packing p = {checked_size(g, dim_sub(g->dims, bounds->shape[0], 1), "the number of requests"), 0,
               1};
  value *starts = op_slice_axis(g, bounds, 0, 0, p.batch),
        *ends = op_slice_axis(g, bounds, 0, 1, p.batch);
  p.lengths =
      op_unsqueeze(g, op_checked(g, op_sub(g, ends, starts), NEEDS_LENGTH, INTS(tokens)), 1);
  int_list longest = op_read_dims(g, reduce_axis(g, OP_REDUCE_MAX, p.lengths, 0, false));
  if (!graph_failed(g)) p.length = dim_max(g->dims, longest.items[0], 0);
  p.sources = op_add(g, op_unsqueeze(g, starts, 1), op_iota(g, WEFT_INT64, p.length));
  value *all = op_iota(g, WEFT_INT64, tokens);
  /* A token's request is the number of those that have ended by then. */
  value_list operands = VALUES(op_fill(g, WEFT_INT64, INTS(dim_add(g->dims, tokens, 1)), 0), ends,
                               op_fill(g, WEFT_INT64, INTS(p.batch), 1));
  value *endings = graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){0, SCATTER_ADD});
  value *requests = graph_op(g, OP_CUMULATIVE_SUM, VALUES(op_slice_axis(g, endings, 0, 0, tokens)),
                             &(cumulative_sum_options){0});
  p.places = op_add(g, op_mul(g, requests, size_scalar(g, WEFT_INT64, p.length)),
                    op_sub(g, all, table_rows(g, starts, requests)));
  return p;
}

/* `x` as [batch, length, all the rest], with zeros for padding. It may be NULL. */
static value *spread(graph *g, const packing *p, value *x) {
  if (!x) return NULL;
  x = merge_axes(g, x, p->axes, x->rank);
  if (!p->lengths) return reshape_axes(g, x, 0, p->axes, INTS(p->batch, p->length));
  value *inside = op_lesser(g, op_iota(g, WEFT_INT64, p->length), p->lengths);
  return op_where(g, op_unsqueeze(g, inside, 2), op_gather(g, x, p->sources, 0),
                  scalar_like(g, x, 0));
}

static value *pack(graph *g, const packing *p, value *x) {
  return p->lengths ? op_gather(g, merge_axes(g, x, 0, 2), p->places, 0) : x;
}

/* `history` [batch, rows, ...] has a state and then the padded tokens. Gives the next state, which
 * ends with each request's last token. */
static value *last_rows(graph *g, const packing *p, value *history) {
  dim kept = dim_sub(g->dims, history->shape[1], p->length);
  value *rows = op_unsqueeze(g, op_add(g, p->lengths, op_iota(g, WEFT_INT64, kept)), 2);
  return graph_op(g, OP_GATHER_ND, VALUES(history, rows), &(gather_nd_options){1});
}

static void import_causal_convolution(onnx_node *n) {
  enum { INPUT, WEIGHT, BOUNDS, BIAS, STATE };
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, INPUT, 2, 2), *filter = onnx_ranked_input(n, WEIGHT, 3, 3);
  value *state = onnx_ranked_input(n, STATE, 3, 3);
  dim dilation = onnx_int_in(n, "dilation", 1, 1, INT32_MAX);
  dim kept = dim_mul(g->dims, dim_sub(g->dims, filter->shape[2], 1), dilation);
  graph_require_equal(g, state->shape[2], kept, "the length of initial_state");
  onnx_int_in(n, "state_update_capacity", 0, 0, 0);
  packing p = read_packing(n, BOUNDS, x->shape[0]);
  value *all = op_concat(g, VALUES(op_swap_axes(g, state, 1, 2), spread(g, &p, x)), 1);
  value *y = onnx_optional_input(n, BIAS);
  value_list operands =
      VALUES(op_unsqueeze(g, op_swap_axes(g, all, 1, 2), 2), op_unsqueeze(g, filter, 2), y);
  y = graph_op(g, OP_CONV2D, operands,
               &(conv_options){.dilations = INTS(1, dilation), .groups = filter->shape[0]});
  y = pack(g, &p, op_swap_axes(g, op_squeeze(g, y, 2), 1, 2));
  bool activates = onnx_choice(n, "activation", CHOICES("none", "silu", "swish"), 0);
  onnx_set_output(n, 0, activates ? swish(g, y, 1) : y);
  onnx_set_output(n, 1, op_swap_axes(g, last_rows(g, &p, all), 1, 2));
}

static void import_hash_mapping(onnx_node *n) {
  enum { BOUNDS = 3, PAST, SEGMENTS = PAST + 3 };
  graph *g = n->graph;
  value *tokens = onnx_ranked_input(n, 0, 1, 1), *segments = NULL, *history;
  onnx_int_in(n, "state_update_capacity", 0, 0, 0);
  packing p = read_packing(n, BOUNDS, tokens->shape[0]);
  if (onnx_has_input(n, SEGMENTS)) {
    segments = op_squeeze(g, spread(g, &p, onnx_ranked_input(n, SEGMENTS, 1, 1)), 2);
  }
  tokens = op_squeeze(g, spread(g, &p, tokens), 2);
  value *rows = microsoft_hash_grams(n, tokens, segments, p.places, PAST, &history);
  onnx_set_output(n, 0, op_squeeze(g, rows, 0));
  onnx_set_output(n, 1, last_rows(g, &p, history));
}

/* ---- GatedDeltaNet ---- */

enum { QUERY, KEY, VALUE, BOUNDS, DECAY, BETA, STATE, DECAY_RATE, DECAY_BIAS };
enum { GATED = 1, DELTA = 2 };

/* The query, key and value, each [tokens..., heads, depth]. The state tells how one input that
 * holds all three divides. */
static void read_projections(onnx_node *n, value **out_parts) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  if (onnx_has_input(n, KEY)) {
    int rank = onnx_ranked_input(n, QUERY, 3, 4)->rank;
    for (int i = 0; i < 3; i++) out_parts[i] = onnx_ranked_input(n, i, rank, rank);
    return;
  }
  value *all = onnx_ranked_input(n, QUERY, 2, 3);
  const dim *state = onnx_ranked_input(n, STATE, 4, 4)->shape;
  dim values = dim_mul(t, state[1], state[2]), width = size_from_end(all, 1);
  dim keys =
      checked_size(g, dim_floor_div(t, dim_sub(t, width, values), 2), "the width of the keys");
  for (int i = 0; i < 3; i++) {
    dim start = dim_mul(t, keys, i), size = i == VALUE ? dim_sub(t, width, start) : keys;
    int_list heads =
        i == VALUE ? INTS(state[1], state[2]) : INTS(dim_floor_div(t, keys, state[3]), state[3]);
    out_parts[i] = reshape_axes(g, op_slice_axis(g, all, all->rank - 1, start, size), all->rank - 1,
                                all->rank, heads);
  }
}

/* The logarithm of the decay, as [tokens..., heads, 1 or depth]. */
static value *read_decay(onnx_node *n, int axes, int activation, double lowest) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, DECAY, axes + 1, axes + 2);
  if (x->rank == axes + 1) x = op_unsqueeze(g, x, x->rank);
  if (activation == 0) return x;
  value *rate = op_unsqueeze(g, op_exp(g, onnx_ranked_input(n, DECAY_RATE, 1, 1)), 1);
  value *bias = onnx_input(n, DECAY_BIAS);
  dim each = dim_floor_div(g->dims, value_count(g, bias), rate->shape[0]);
  x = op_add(g, x, op_reshape(g, bias, INTS(rate->shape[0], each)));
  if (activation <= 2) return op_mul(g, op_softplus(g, x), op_neg(g, rate));
  return mul_number(g, op_sigmoid(g, op_mul(g, x, rate)), lowest);
}

static value *unit_length(graph *g, value *x) {
  value *squares = reduce_axis(g, OP_REDUCE_SUM_SQUARE, x, x->rank - 1, true);
  return op_div(g, x, op_sqrt(g, add_number(g, squares, 1e-12)));
}

static packing read_requests(onnx_node *n, const value *query) {
  if (query->rank == 4) return (packing){query->shape[0], query->shape[1], 2};
  if (onnx_has_input(n, BOUNDS)) return read_packing(n, BOUNDS, query->shape[0]);
  dim batch = onnx_ranked_input(n, STATE, 4, 4)->shape[0];
  return (packing){batch, dim_floor_div(n->graph->dims, query->shape[0], batch), 1};
}

/* LinearAttention with its gates' activations. The state is transposed, and always float32. */
static void import_delta_net(onnx_node *n) {
  graph *g = n->graph;
  int rule = onnx_choice(n, "update_rule", CHOICES("linear", "gated", "delta", "gated_delta"),
                         GATED | DELTA);
  int activation =
      onnx_choice(n, "gate_activation", CHOICES("none", "softplus", "qwen", "sigmoid", "kda"), 0);
  bool squashes = onnx_choice(n, "beta_activation", CHOICES("none", "sigmoid"), 0);
  double lowest = onnx_real(n, "gate_lower_bound", -5), scale = onnx_real(n, "scale", 0);
  bool normalizes = onnx_flag(n, "qk_l2_norm", false);
  onnx_int_in(n, "state_update_capacity", 0, 0, 0);
  onnx_ignore(n, "chunk_size");
  value *parts[3];
  read_projections(n, parts);
  packing p = read_requests(n, parts[QUERY]);
  if (graph_failed(g)) return;
  dim depth = size_from_end(parts[QUERY], 1);
  for (int i = QUERY; normalizes && i <= KEY; i++) parts[i] = unit_length(g, parts[i]);
  if (scale == 0)
    parts[QUERY] = op_div(g, parts[QUERY], op_sqrt(g, size_scalar(g, parts[QUERY]->type, depth)));
  value *decay = rule & GATED ? read_decay(n, p.axes, activation, lowest) : NULL;
  value *beta = rule & DELTA ? onnx_ranked_input(n, BETA, p.axes + 1, p.axes + 1) : NULL;
  int_list shape =
      INTS(p.batch, size_from_end(parts[VALUE], 2), depth, size_from_end(parts[VALUE], 1));
  value *state = onnx_has_input(n, STATE) ? op_swap_axes(g, onnx_ranked_input(n, STATE, 4, 4), 2, 3)
                                          : op_fill(g, WEFT_FLOAT32, shape, 0);
  for (int i = 0; i < 4; i++)
    graph_require_equal(g, state->shape[i], shape.items[i], "a size of initial_state");
  value_list operands = VALUES(spread(g, &p, parts[QUERY]), spread(g, &p, parts[KEY]),
                               spread(g, &p, parts[VALUE]), state, spread(g, &p, decay),
                               spread(g, &p, beta && squashes ? op_sigmoid(g, beta) : beta));
  value_list results = graph_apply(g, OP_LINEAR_ATTENTION, operands,
                                   &(linear_attention_options){scale == 0 ? 1 : scale});
  onnx_set_output(n, 0,
                  op_reshape(g, pack(g, &p, graph_result(g, results, 0)), shape_of(parts[VALUE])));
  onnx_set_output_item(n, 1, (onnx_item){op_swap_axes(g, graph_result(g, results, 1), 2, 3)});
}

const onnx_operator microsoft_packed_operators[] = {
    {"GatedDeltaNet", import_delta_net, 1, .widen = true},
    {"VarlenCausalConvWithState", import_causal_convolution, 1, .widen = true},
    {"VarlenNGramHashMapping", import_hash_mapping, 1},
    {0},
};
