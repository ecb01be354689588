/* ONNX Runtime's attention operators. */
#include "formats/onnx/operators/attention.h"

static dim read_heads(onnx_node *n, const char *name) {
  return onnx_int_in(n, name, 0, 1, INT32_MAX);
}

/* A vector holds each batch's number of keys, and maybe then the place of each one's first. */
static value *visible_range(graph *g, const attention *a, value *bounds) {
  dim batch = a->query->shape[0];
  if (bounds->shape[0] == batch || bounds->shape[0] != dim_mul(g->dims, batch, 2)) {
    graph_require_equal(g, bounds->shape[0], batch, "the length of the mask");
    return keys_below(g, a, bounds);
  }
  value *early = keys_below(g, a, op_slice_axis(g, bounds, 0, batch, batch));
  return op_logical_and(g, keys_below(g, a, op_slice_axis(g, bounds, 0, 0, batch)),
                        op_logical_not(g, early));
}

/* These operators add mask_filter_value to a hidden key's score, rather than leave the key out. */
static void read_masks(onnx_node *n, attention *a, int mask_index, int bias_index) {
  graph *g = n->graph;
  double filter = onnx_real(n, "mask_filter_value", -10000);
  a->options.causal = onnx_flag(n, "unidirectional", false);
  a->bias = onnx_optional_input(n, bias_index);
  if (!onnx_has_input(n, mask_index)) return;
  value *mask = onnx_ranked_input(n, mask_index, 1, 3), *visible;
  if (mask->rank == 1) {
    visible = visible_range(g, a, mask);
  } else {
    visible = op_greater(g, mask, scalar_like(g, mask, 0));
    visible = reshape_axes(g, visible, 1, 1, mask->rank == 2 ? INTS(1, 1) : INTS(1));
  }
  value *penalty =
      op_where(g, visible, scalar_like(g, a->query, 0), scalar_like(g, a->query, filter));
  a->bias = add_optional(g, penalty, a->bias);
}

/* The range of the last axis for the query (0), the key (1) or the value (2). */
static value *packed_part(graph *g, value *packed, const dim widths[3], int part) {
  dim start = 0;
  for (int i = 0; i < part; i++) start = dim_add(g->dims, start, widths[i]);
  return op_slice_axis(g, packed, packed->rank - 1, start, widths[part]);
}

static void unpack_heads(graph *g, attention *a, value *packed, const dim widths[3], dim heads,
                         dim key_heads) {
  dim total = dim_add(g->dims, dim_add(g->dims, widths[0], widths[1]), widths[2]);
  graph_require_equal(g, size_from_end(packed, 1), total, "the width of the packed projections");
  a->query = split_heads(g, packed_part(g, packed, widths, 0), heads);
  a->key = split_heads(g, packed_part(g, packed, widths, 1), key_heads);
  a->value = split_heads(g, packed_part(g, packed, widths, 2), key_heads);
}

static void import_attention(onnx_node *n) {
  enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
  graph *g = n->graph;
  value *packed =
      op_matmul(g, onnx_ranked_input(n, INPUT, 3, 3), onnx_ranked_input(n, WEIGHTS, 2, 2));
  packed = add_optional(g, packed, onnx_optional_input(n, BIAS));
  dim heads = read_heads(n, "num_heads"), third = dim_floor_div(g->dims, packed->shape[2], 3);
  int_list given = onnx_ints(n, "qkv_hidden_sizes");
  int_list widths = given.count ? given : INTS(third, third, third);
  onnx_int_in(n, "do_rotary", 0, 0, 0);
  onnx_int_in(n, "past_present_share_buffer", 0, 0, 0);
  /* It has no meaning without do_rotary. */
  onnx_ignore(n, "rotary_embedding_dim");
  if (!onnx_check_count(n, "qkv_hidden_sizes", widths.count, 3)) return;
  attention a = {0};
  unpack_heads(g, &a, packed, widths.items, heads, heads);
  attention_read_scale(n, &a);
  if (onnx_has_input(n, PAST)) {
    value *past = onnx_ranked_input(n, PAST, 5, 5);
    attention_prepend(g, &a, op_squeeze(g, op_slice_axis(g, past, 0, 0, 1), 0),
                      op_squeeze(g, op_slice_axis(g, past, 0, 1, 1), 0));
  }
  read_masks(n, &a, MASK, SCORE_BIAS);
  onnx_set_output(n, 0, join_heads(g, attention_apply(g, &a, NULL)));
  if (!onnx_wants_output(n, 1)) return;
  onnx_set_output(n, 1,
                  op_concat(g, VALUES(op_unsqueeze(g, a.key, 0), op_unsqueeze(g, a.value, 0)), 0));
}

/* MultiHeadAttention's query (0), key (1) or value (2), as [batch, length, width]; or as it is, if
 * it comes in heads already. An absent one is packed into the input before it. */
static value *projection(onnx_node *n, int part) {
  graph *g = n->graph;
  int index = part;
  while (index > 0 && !onnx_has_input(n, index)) index--;
  value *x = onnx_ranked_input(n, index, index == part ? 3 : 5, 5);
  return x->rank == 5 ? merge_axes(g, op_slice_axis(g, x, 3, part - index, 1), 2, 5) : x;
}

static void import_multi_head_attention(onnx_node *n) {
  enum { BIAS = 3, MASK, SCORE_BIAS, PAST };
  graph *g = n->graph;
  dim heads = read_heads(n, "num_heads");
  value *parts[] = {projection(n, 0), projection(n, 1), projection(n, 2)};
  value *bias = onnx_optional_input(n, BIAS);
  dim widths[] = {parts[0]->shape[2], parts[0]->shape[2], parts[2]->shape[2]};
  for (int i = 0; i < 3; i++) {
    if (parts[i]->rank == 4) continue;
    if (bias) parts[i] = op_add(g, parts[i], packed_part(g, bias, widths, i));
    parts[i] = split_heads(g, parts[i], heads);
  }
  attention a = {parts[0], parts[1], parts[2]};
  attention_read_scale(n, &a);
  attention_read_past(n, &a, PAST);
  read_masks(n, &a, MASK, SCORE_BIAS);
  onnx_set_output(n, 0, join_heads(g, attention_apply(g, &a, NULL)));
  onnx_set_output(n, 1, a.key);
  onnx_set_output(n, 2, a.value);
}

enum {
  GROUP_PAST = 3,
  GROUP_LAST_PLACES = 5,
  GROUP_TOTAL,
  GROUP_COSINES,
  GROUP_SINES,
  GROUP_POSITIONS,
  GROUP_SCORE_BIAS,
  GROUP_SINK,
};

static attention read_groups(onnx_node *n) {
  graph *g = n->graph;
  dim heads = read_heads(n, "num_heads"), key_heads = read_heads(n, "kv_num_heads");
  value *query = onnx_ranked_input(n, 0, 3, 3);
  if (onnx_has_input(n, 1)) {
    return (attention){split_heads(g, query, heads),
                       split_heads(g, onnx_ranked_input(n, 1, 3, 3), key_heads),
                       split_heads(g, onnx_ranked_input(n, 2, 3, 3), key_heads)};
  }
  dim depth = dim_floor_div(g->dims, query->shape[2], heads + 2 * key_heads);
  dim key_width = dim_mul(g->dims, depth, key_heads);
  attention a = {0};
  unpack_heads(g, &a, query, (dim[]){dim_mul(g->dims, depth, heads), key_width, key_width}, heads,
               key_heads);
  return a;
}

/* A first prompt, which is as long as the total, counts up from the very first of position_ids. */
static value *given_positions(onnx_node *n, dim count, dim total) {
  graph *g = n->graph;
  value *given = op_cast(g, onnx_ranked_input(n, GROUP_POSITIONS, 2, 2), WEFT_INT64);
  value *first = op_slice_axis(g, op_slice_axis(g, given, 0, 0, 1), 1, 0, 1);
  dim is_prompt = dim_equal(g->dims, count, total);
  return op_where(g, op_dims(g, WEFT_BOOL, NO_INTS, &is_prompt),
                  op_add(g, first, op_iota(g, WEFT_INT64, count)), given);
}

static void rotate_groups(onnx_node *n, attention *a, value *places, dim total) {
  graph *g = n->graph;
  bool interleaved = onnx_flag(n, "rotary_interleaved", false);
  for (int i = GROUP_COSINES; i <= GROUP_POSITIONS; i++) onnx_input_item(n, i);
  if (!onnx_flag(n, "do_rotary", false)) return;
  value *cosines = onnx_ranked_input(n, GROUP_COSINES, 2, 2);
  if (onnx_has_input(n, GROUP_POSITIONS)) {
    places = given_positions(n, a->query->shape[2], total);
  } else {
    graph_require_at_least(g, cosines->shape[0], total, "the number of positions in cos_cache");
  }
  cosines = table_rows(g, cosines, places);
  value *sines = table_rows(g, onnx_ranked_input(n, GROUP_SINES, 2, 2), places);
  a->query = rotate_pairs(g, a->query, cosines, sines, interleaved);
  a->key = rotate_pairs(g, a->key, cosines, sines, interleaved);
}

/* The cache in input `index` with `fresh` written from each batch's item of `starts`, and zeros
 * after. It grows to `total` rows if it has fewer. */
static value *update_cache(onnx_node *n, int index, value *fresh, value *starts, dim total) {
  graph *g = n->graph;
  if (!onnx_has_input(n, index)) {
    return pad_axis(g, fresh, 2, 0, dim_max(g->dims, dim_sub(g->dims, total, fresh->shape[2]), 0),
                    0);
  }
  value_list operands = VALUES(onnx_ranked_input(n, index, 4, 4), fresh, op_squeeze(g, starts, 1));
  return graph_op(g, OP_WRITE_CACHE, operands, &(write_cache_options){total});
}

/* A query sees the keys up to its own place, or the last local_window_size of those. */
static void mask_groups(onnx_node *n, attention *a, value *places, value *lengths) {
  graph *g = n->graph;
  int64_t reach = onnx_int_in(n, "local_window_size", -1, -1, INT32_MAX);
  value *ages = op_sub(g, reshape_axes(g, places, 1, 2, INTS(1, places->shape[1], 1)),
                       op_iota(g, WEFT_INT64, a->key->shape[2]));
  a->keep = onnx_flag(n, "causal", true) ? op_greater_or_equal(g, ages, scalar_like(g, ages, 0))
                                         : keys_below(g, a, lengths);
  if (reach >= 0) attention_restrict(g, a, op_lesser(g, ages, scalar_like(g, ages, (double)reach)));
  if (!onnx_has_input(n, GROUP_SCORE_BIAS)) return;
  value *bias = onnx_ranked_input(n, GROUP_SCORE_BIAS, 4, 4);
  dim missing = dim_sub(g->dims, a->key->shape[2], bias->shape[3]);
  a->bias = pad_axis(g, bias, 3, 0, dim_max(g->dims, missing, 0), 0);
}

/* Each batch has its own length. A first prompt, which is as long as the total, starts at 0 even in
 * a batch that is padded. */
static void import_group_query_attention(onnx_node *n) {
  graph *g = n->graph;
  attention a = read_groups(n);
  attention_read_scale(n, &a);
  onnx_require_input(n, GROUP_TOTAL);
  dim count = a.query->shape[2];
  dim total = checked_size(g, onnx_size(n, GROUP_TOTAL, 0), "total_sequence_length");
  value *last_places = op_cast(g, onnx_input(n, GROUP_LAST_PLACES), WEFT_INT64);
  dim rows =
      onnx_has_input(n, GROUP_PAST) ? onnx_ranked_input(n, GROUP_PAST, 4, 4)->shape[2] : count;
  last_places = op_checked(g, last_places, NEEDS_POSITION, INTS(dim_max(g->dims, rows, total)));
  value *lengths = add_number(g, op_reshape(g, last_places, INTS(a.query->shape[0], 1)), 1);
  value *starts = op_relu(g, op_sub(g, lengths, size_scalar(g, WEFT_INT64, count)));
  value *places = op_add(g, starts, op_iota(g, WEFT_INT64, count));
  rotate_groups(n, &a, places, total);
  a.key = update_cache(n, GROUP_PAST, a.key, starts, total);
  a.value = update_cache(n, GROUP_PAST + 1, a.value, starts, total);
  mask_groups(n, &a, places, lengths);
  a.softcap = onnx_real(n, "softcap", 0);
  a.sink = onnx_optional_input(n, GROUP_SINK);
  if (onnx_int(n, "smooth_softmax", 0) == 1 && !a.sink) a.sink = scalar_like(g, a.query, 0);
  onnx_int_in(n, "qk_output", 0, 0, 0);
  onnx_choice(n, "k_quant_type", CHOICES("NONE"), 0);
  onnx_choice(n, "v_quant_type", CHOICES("NONE"), 0);
  onnx_set_output(n, 0, join_heads(g, attention_apply(g, &a, NULL)));
  onnx_set_output(n, 1, a.key);
  onnx_set_output(n, 2, a.value);
}

/* A vector of positions holds only the first one. */
static void import_rotary_embedding(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, 4), *positions = onnx_ranked_input(n, 1, 0, 2);
  value *cosines = onnx_ranked_input(n, 2, 2, 2), *sines = onnx_ranked_input(n, 3, 2, 2);
  onnx_int_in(n, "is_packed_batching", 0, 0, 0);
  if (onnx_real(n, "scale", 1) != 1) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR,
               "the attribute 'scale' is not 1, the only one supported");
  }
  if (positions->rank < 2) {
    positions = op_add(g, op_reshape(g, positions, INTS(1, 1)),
                       op_iota(g, positions->type, size_from_end(x, 2)));
  }
  dim heads = x->rank == 3
                  ? dim_floor_div(g->dims, x->shape[2], dim_mul(g->dims, cosines->shape[1], 2))
                  : 0;
  onnx_set_rotated(n, x, cosines, sines, positions, heads);
}

const onnx_operator microsoft_attention_operators[] = {
    {"Attention", import_attention, 1},
    {"GroupQueryAttention", import_group_query_attention, 1},
    {"MultiHeadAttention", import_multi_head_attention, 1},
    {"RotaryEmbedding", import_rotary_embedding, 1},
    {0},
};
