#include "graph/decompose.h"

#include <math.h>

static value *build_formula(graph *g, const op_formula *f, value *x) {
  if (f->kind == FORMULA_INPUT) return x;
  if (f->kind == FORMULA_NUMBER) return scalar_like(g, x, f->number);
  if (!f->b) return op_unary(g, f->op, build_formula(g, f->a, x));
  /* The order decides that of the nodes in a written file, so it is not left to the compiler. */
  value *b = build_formula(g, f->b, x);
  return op_binary(g, f->op, build_formula(g, f->a, x), b);
}

value *decompose(graph *g, op_id op, value_list inputs, const void *options) {
  const op_def *row = op_get(op);
  return row->formula ? build_formula(g, row->formula, inputs.items[0])
                      : row->decompose(g, inputs, options);
}

/* A parameter with the sizes of `axes`, in that order, shaped to broadcast against `x`. */
static value *spread_over(graph *g, value *parameter, const value *x, int_list axes) {
  dim shape[MAX_RANK], order[MAX_RANK];
  int placed = 0;
  for (int axis = 0; axis < x->rank; axis++) {
    shape[axis] = 1;
    for (int i = 0; i < axes.count; i++) {
      if (axes.items[i] != axis) continue;
      shape[axis] = x->shape[axis];
      order[placed++] = i;
    }
  }
  parameter = op_transpose(g, parameter, (int_list){placed, order});
  return op_reshape(g, parameter, (int_list){x->rank, shape});
}

value *decompose_rms_normalization(graph *g, value_list inputs, const void *given) {
  const layer_norm_options *options = given;
  value *x = inputs.items[0], *scale = inputs.items[1], *bias = inputs.items[2];
  /* Squares overflow 16-bit floats. */
  value *wide = decompose_widened(g, x);
  value *mean_square = op_reduce(g, OP_REDUCE_MEAN, op_mul(g, wide, wide), options->axes, true);
  value *root = op_sqrt(g, op_add(g, mean_square, scalar_like(g, wide, options->epsilon)));
  value *result = op_cast(g, op_div(g, wide, root), x->type);
  if (scale) result = op_mul(g, result, spread_over(g, scale, x, options->axes));
  return bias ? op_add(g, result, spread_over(g, bias, x, options->axes)) : result;
}

/* `vector` may be absent. */
static value *apply_along(graph *g, op_id op, value *x, value *vector, int axis) {
  return vector ? op_binary(g, op, x, op_along_axis(g, vector, axis, x->rank)) : x;
}

/* The mean is subtracted first, since folding it into the bias cancels digits. */
value *decompose_batch_normalization(graph *g, value_list inputs, const void *given) {
  const batch_norm_options *options = given;
  int axis = (int)options->axis;
  value *x = inputs.items[0], *mean = inputs.items[1], *variance = inputs.items[2];
  value *scale = inputs.items[3] ? inputs.items[3] : scalar_like(g, x, 1);
  value *deviation = op_sqrt(g, op_add(g, variance, scalar_like(g, x, options->epsilon)));
  x = apply_along(g, OP_SUB, x, mean, axis);
  x = apply_along(g, OP_MUL, x, op_div(g, scale, deviation), axis);
  return apply_along(g, OP_ADD, x, inputs.items[4], axis);
}

value *decompose_instance_normalization(graph *g, value_list inputs, const void *given) {
  const instance_norm_options *options = given;
  value *x = inputs.items[0];
  int channels = options->layout == LAYOUT_NCHW ? 1 : x->rank - 1, count = 0;
  dim spatial[MAX_RANK];
  for (int axis = 1; axis < x->rank; axis++)
    if (axis != channels) spatial[count++] = axis;
  layer_norm_options norm = {{count, spatial}, options->epsilon};
  x = graph_op(g, OP_LAYER_NORMALIZATION, VALUES(x), &norm);
  x = apply_along(g, OP_MUL, x, inputs.items[1], channels);
  return apply_along(g, OP_ADD, x, inputs.items[2], channels);
}

value_list decompose_cell(graph *g, op_id op, value_list inputs, const recurrent_options *options) {
  static const int lstm_slots[] = {RNN_INPUT, RNN_WEIGHT, RNN_RECURRENT_WEIGHT, LSTM_HIDDEN,
                                   LSTM_CELL, RNN_BIAS,   RNN_RECURRENT_BIAS,   LSTM_PEEPHOLE};
  static const int gru_slots[] = {RNN_INPUT,  RNN_WEIGHT, RNN_RECURRENT_WEIGHT,
                                  GRU_HIDDEN, RNN_BIAS,   RNN_RECURRENT_BIAS};
  bool is_lstm = op == OP_LSTM_CELL;
  int count = is_lstm ? COUNT_OF(lstm_slots) : COUNT_OF(gru_slots);
  value *layer[COUNT_OF(lstm_slots)] = {NULL};
  for (int i = 0; i < count; i++)
    if (inputs.items[i])
      layer[is_lstm ? lstm_slots[i] : gru_slots[i]] = op_unsqueeze(g, inputs.items[i], 0);
  value_list states =
      graph_apply(g, is_lstm ? OP_LSTM : OP_GRU, (value_list){count, layer}, options);
  value_list results = {states.count, ARENA_NEW(g->memory, value *, states.count)};
  if (graph_failed(g)) return (value_list){0};
  for (int i = 0; i < states.count; i++) results.items[i] = op_squeeze(g, states.items[i], 0);
  return results;
}

static value *repeat_heads(graph *g, value *v, dim heads) {
  const dim *shape = v->shape;
  if (shape[1] == heads || shape[1] == 1) return v;
  dim repeats = dim_floor_div(g->dims, heads, shape[1]);
  value *repeated =
      op_expand(g, op_unsqueeze(g, v, 2), INTS(shape[0], shape[1], repeats, shape[2], shape[3]));
  return op_reshape(g, repeated, INTS(shape[0], heads, shape[2], shape[3]));
}

static value *causal_mask(graph *g, dim queries, dim keys, dim offset) {
  value *last_key =
      graph_op(g, OP_RANGE, (value_list){0}, &(range_options){WEFT_INT64, offset, 1, queries});
  return op_lesser_or_equal(g, op_iota(g, WEFT_INT64, keys), op_unsqueeze(g, last_key, 1));
}

value *decompose_attention_cap(graph *g, value *scores, const attention_options *options) {
  if (options->softcap == 0) return scores;
  return mul_number(g, op_tanh(g, mul_number(g, scores, 1 / options->softcap)), options->softcap);
}

value *decompose_attention_weights(graph *g, value *scores, value *sink,
                                   const attention_options *options) {
  if (sink) {
    int_list column = INTS(scores->shape[0], scores->shape[1], scores->shape[2], 1);
    sink = op_expand(g, op_along_axis(g, op_cast(g, sink, scores->type), 1, 4), column);
    value *all = op_concat(g, VALUES(scores, sink), 3);
    return op_slice_axis(g, decompose_attention_weights(g, all, NULL, options), 3, 0,
                         scores->shape[3]);
  }
  value *weights = op_softmax(g, scores, 3);
  if (!options->zero_nan && !options->zero_masked) return weights;
  value *zeroed = options->zero_nan
                      ? op_is_nan(g, weights)
                      : op_equal(g, op_reduce(g, OP_REDUCE_MAX, scores, INTS(3), true),
                                 scalar_like(g, scores, -INFINITY));
  return op_where(g, zeroed, scalar_like(g, scores, 0), weights);
}

value *decompose_attention(graph *g, value_list inputs, const void *given) {
  const attention_options *options = given;
  value *query = inputs.items[ATTENTION_QUERY];
  value *key = repeat_heads(g, inputs.items[ATTENTION_KEY], query->shape[1]);
  value *values = repeat_heads(g, inputs.items[ATTENTION_VALUE], query->shape[1]);
  value *bias = inputs.items[ATTENTION_BIAS], *keep = inputs.items[ATTENTION_KEEP];
  value *scores = op_matmul(g, query, op_swap_axes(g, key, 2, 3));
  scores = op_mul(g, scores, scalar_like(g, query, options->scale));
  scores = decompose_attention_cap(g, scores, options);
  if (keep) scores = op_where(g, keep, scores, scalar_like(g, query, options->fill));
  if (bias) scores = op_add(g, scores, bias);
  if (options->causal) {
    value *visible = causal_mask(g, query->shape[2], key->shape[2], options->causal_offset);
    scores = op_where(g, visible, scores, scalar_like(g, query, -INFINITY));
  }
  return op_matmul(g, decompose_attention_weights(g, scores, inputs.items[ATTENTION_SINK], options),
                   values);
}

value *decompose_write_cache(graph *g, value_list inputs, const void *given) {
  const write_cache_options *options = given;
  value *cache = inputs.items[CACHE_PAST], *rows = inputs.items[CACHE_ROWS];
  dim past = cache->shape[CACHE_AXIS], count = rows->shape[CACHE_AXIS];
  dim length = dim_max(g->dims, past, options->length);
  dim last = dim_sub(g->dims, length, count);
  value *starts = op_max(g, inputs.items[CACHE_STARTS], graph_scalar(g, WEFT_INT64, 0));
  starts = op_along_axis(g, op_min(g, starts, op_dims(g, WEFT_INT64, NO_INTS, &last)), 0, 4);
  value *kept = op_lesser(g, op_unsqueeze(g, op_iota(g, WEFT_INT64, past), 1), starts);
  cache = op_where(g, kept, cache, scalar_like(g, cache, 0));
  pad_options room = {INTS(0, 0, 0, 0), INTS(0, 0, dim_sub(g->dims, length, past), 0)};
  cache = graph_op(g, OP_PAD, VALUES(cache), &room);
  value *targets = op_add(g, starts, op_unsqueeze(g, op_iota(g, WEFT_INT64, count), 1));
  value_list operands = VALUES(cache, op_expand(g, targets, shape_of(rows)), rows);
  return graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){CACHE_AXIS});
}

op_id activation_operator(dim kind) {
  static const op_id ops[] = {[ACTIVATION_RELU] = OP_RELU,
                              [ACTIVATION_SIGMOID] = OP_SIGMOID,
                              [ACTIVATION_TANH] = OP_TANH,
                              [ACTIVATION_AFFINE] = OP_LINEAR,
                              [ACTIVATION_LEAKY_RELU] = OP_LEAKY_RELU,
                              [ACTIVATION_HARD_SIGMOID] = OP_HARD_SIGMOID,
                              [ACTIVATION_ELU] = OP_ELU,
                              [ACTIVATION_SOFTSIGN] = OP_SOFTSIGN,
                              [ACTIVATION_SOFTPLUS] = OP_SOFTPLUS};
  return ops[kind];
}

alpha_beta_options activation_parameters(const recurrent_options *options, int slot) {
  const dim kind = options->activations.items[slot];
  alpha_beta_options p = {kind == ACTIVATION_LEAKY_RELU ? 0.01 : 1, kind == ACTIVATION_SCALED_TANH};
  if (kind == ACTIVATION_HARD_SIGMOID) p = (alpha_beta_options){0.2, 0.5};
  if (slot < options->alphas.count) p.alpha = options->alphas.items[slot];
  if (slot < options->betas.count) p.beta = options->betas.items[slot];
  return p;
}

value *decompose_activation(graph *g, const recurrent_options *options, int slot, value *x) {
  const dim kind = options->activations.items[slot];
  const alpha_beta_options p = activation_parameters(options, slot);
  if (kind == ACTIVATION_SCALED_TANH)
    return mul_number(g, op_tanh(g, mul_number(g, x, p.beta)), p.alpha);
  if (kind != ACTIVATION_THRESHOLDED_RELU)
    return graph_op(g, activation_operator(kind), VALUES(x), &p);
  return op_where(g, op_greater(g, x, scalar_like(g, x, p.alpha)), x, scalar_like(g, x, 0));
}
