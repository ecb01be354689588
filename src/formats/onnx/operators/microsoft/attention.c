/* ONNX Runtime's Attention and MultiHeadAttention, and its ways of packing heads. */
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

void microsoft_attend(onnx_node *n, value *packed, int mask_index, int past_index, int bias_index) {
  graph *g = n->graph;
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
  if (onnx_has_input(n, past_index)) {
    value *past = onnx_ranked_input(n, past_index, 5, 5);
    attention_prepend(g, &a, op_squeeze(g, op_slice_axis(g, past, 0, 0, 1), 0),
                      op_squeeze(g, op_slice_axis(g, past, 0, 1, 1), 0));
  }
  read_masks(n, &a, mask_index, bias_index);
  onnx_set_output(n, 0, join_heads(g, attention_apply(g, &a, NULL)));
  if (!onnx_wants_output(n, 1)) return;
  onnx_set_output(n, 1,
                  op_concat(g, VALUES(op_unsqueeze(g, a.key, 0), op_unsqueeze(g, a.value, 0)), 0));
}

static void import_attention(onnx_node *n) {
  enum { INPUT, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
  graph *g = n->graph;
  value *packed =
      op_matmul(g, onnx_ranked_input(n, INPUT, 3, 3), onnx_ranked_input(n, WEIGHTS, 2, 2));
  packed = add_optional(g, packed, onnx_optional_input(n, BIAS));
  microsoft_attend(n, packed, MASK, PAST, SCORE_BIAS);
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
  value *scores[SCORES_COUNT];
  bool wants_scores = onnx_wants_output(n, 3);
  onnx_set_output(n, 0, join_heads(g, attention_apply(g, &a, wants_scores ? scores : NULL)));
  onnx_set_output(n, 1, a.key);
  onnx_set_output(n, 2, a.value);
  if (wants_scores) onnx_set_output(n, 3, scores[SCORES_MASKED]);
}

attention microsoft_read_groups(onnx_node *n) {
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

const onnx_operator microsoft_attention_operators[] = {
    {"Attention", import_attention, 1},
    {"MultiHeadAttention", import_multi_head_attention, 1},
    {0},
};
