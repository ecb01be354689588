/* Attention and RotaryEmbedding. */
#include "formats/onnx/operators/attention.h"

#include <math.h>

#include "graph/decompose.h"

value *split_heads(graph *g, value *x, dim heads) {
  value *apart = reshape_axes(g, x, 2, 3, INTS(heads, dim_floor_div(g->dims, x->shape[2], heads)));
  return op_swap_axes(g, apart, 1, 2);
}

value *join_heads(graph *g, value *x) {
  return merge_axes(g, op_swap_axes(g, x, 1, 2), 2, 4);
}

double onnx_query_scale(onnx_node *n, value **query, dim depth) {
  graph *g = n->graph;
  const double scale = onnx_real(n, "scale", 0);
  if (scale != 0) return scale;
  if (dim_is_static(depth)) return 1 / sqrt((double)depth);
  *query = op_div(g, *query, op_sqrt(g, size_scalar(g, (*query)->type, depth)));
  return 1;
}

void attention_read_scale(onnx_node *n, attention *a) {
  a->options.fill = -INFINITY;
  a->options.scale = onnx_query_scale(n, &a->query, a->query->shape[3]);
}

void attention_prepend(graph *g, attention *a, value *keys, value *values) {
  a->options.causal_offset = keys->shape[2];
  a->key = op_concat(g, VALUES(keys, a->key), 2);
  a->value = op_concat(g, VALUES(values, a->value), 2);
}

void attention_read_past(onnx_node *n, attention *a, int first) {
  if (!onnx_has_input(n, first) && !onnx_has_input(n, first + 1)) return;
  value *keys = onnx_ranked_input(n, first, 4, 4), *values = onnx_ranked_input(n, first + 1, 4, 4);
  attention_prepend(n->graph, a, keys, values);
}

void attention_restrict(graph *g, attention *a, value *keep) {
  a->keep = a->keep ? op_logical_and(g, a->keep, keep) : keep;
}

value *keys_below(graph *g, const attention *a, value *lengths) {
  return op_lesser(g, op_iota(g, WEFT_INT64, a->key->shape[2]),
                   op_along_axis(g, op_cast(g, lengths, WEFT_INT64), 0, 4));
}

value *repeat_heads(graph *g, value *x, dim heads) {
  if (x->shape[1] == heads) return x;
  int_list shape = INTS(x->shape[0], x->shape[1], dim_floor_div(g->dims, heads, x->shape[1]),
                        x->shape[2], x->shape[3]);
  return merge_axes(g, op_expand(g, op_unsqueeze(g, x, 2), shape), 1, 3);
}

static value *mask_scores(graph *g, const attention *a, value *scores) {
  value *hidden = scalar_like(g, scores, -INFINITY);
  if (a->keep) scores = op_where(g, a->keep, scores, hidden);
  if (!a->options.causal) return scores;
  value *last = op_unsqueeze(g, index_range(g, a->options.causal_offset, 1, a->query->shape[2]), 1);
  return op_where(g, op_greater(g, op_iota(g, WEFT_INT64, a->key->shape[2]), last), hidden, scores);
}

static value *attend_in_steps(graph *g, const attention *a, value **out_scores) {
  data_type type = a->query->type == WEFT_FLOAT64 ? WEFT_FLOAT64 : WEFT_FLOAT32;
  dim heads = a->query->shape[1];
  value *keys = op_swap_axes(g, repeat_heads(g, op_cast(g, a->key, type), heads), 2, 3);
  value *bias = a->bias ? op_cast(g, a->bias, type) : NULL, *scores[SCORES_COUNT];
  scores[SCORES_RAW] =
      mul_number(g, op_matmul(g, op_cast(g, a->query, type), keys), a->options.scale);
  scores[SCORES_CAPPED] = decompose_attention_cap(g, scores[SCORES_RAW], &a->options);
  scores[SCORES_MASKED] = mask_scores(g, a, add_optional(g, scores[SCORES_CAPPED], bias));
  scores[SCORES_WEIGHTS] =
      decompose_attention_weights(g, scores[SCORES_MASKED], a->sink, &a->options);
  for (int i = 0; i < SCORES_COUNT; i++) {
    out_scores[i] = op_cast(g, scores[i], a->query->type);
  }
  value *values = repeat_heads(g, op_cast(g, a->value, type), heads);
  return op_cast(g, op_matmul(g, scores[SCORES_WEIGHTS], values), a->query->type);
}

value *attention_apply(graph *g, const attention *a, value **out_scores) {
  if (out_scores) return attend_in_steps(g, a, out_scores);
  data_type type = a->query->type;
  value_list operands = VALUES(a->query, op_cast(g, a->key, type), op_cast(g, a->value, type),
                               a->bias ? op_cast(g, a->bias, type) : NULL, a->keep,
                               a->sink ? op_cast(g, a->sink, type) : NULL);
  return graph_op(g, OP_ATTENTION, operands, &a->options);
}

static value *heads_input(onnx_node *n, int index, const char *count_name) {
  value *x = onnx_ranked_input(n, index, 3, 4);
  if (x->rank != 4) return split_heads(n->graph, x, onnx_int_in(n, count_name, 0, 1, INT32_MAX));
  dim heads = onnx_int(n, count_name, 0);
  if (heads != 0) graph_require_equal(n->graph, heads, x->shape[1], "the number of heads");
  return x;
}

/* The keys are a cache that is filled up to `lengths`. A causal mask then lines the last query up
 * with the last of those. */
static void mask_unfilled_keys(graph *g, attention *a, value *lengths) {
  lengths = op_checked(g, op_cast(g, lengths, WEFT_INT64), NEEDS_LENGTH, INTS(a->key->shape[2]));
  value *ends = op_along_axis(g, lengths, 0, 4);
  if (a->options.causal) {
    dim queries = a->query->shape[2];
    value *from_last = index_range(g, dim_sub(g->dims, 1, queries), 1, queries);
    ends = op_add(g, ends, op_unsqueeze(g, from_last, 1));
    a->options.causal = false;
  }
  attention_restrict(g, a, op_lesser(g, op_iota(g, WEFT_INT64, a->key->shape[2]), ends));
}

/* Hides the keys that lie too far before or after a query's own place. `lengths` may be NULL. */
static void read_window(onnx_node *n, attention *a, value *lengths) {
  graph *g = n->graph;
  const int64_t left = onnx_int_in(n, "left_window_size", -1, -1, INT64_MAX);
  const int64_t right = onnx_int_in(n, "right_window_size", -1, -1, INT64_MAX);
  if (left < 0 && right < 0) return;
  const dim queries = a->query->shape[2];
  const dim first = lengths ? dim_sub(g->dims, 0, queries) : a->options.causal_offset;
  value *places = op_unsqueeze(g, index_range(g, first, 1, queries), 1);
  if (lengths) places = op_add(g, places, op_along_axis(g, op_cast(g, lengths, WEFT_INT64), 0, 4));
  value *keys = op_iota(g, WEFT_INT64, a->key->shape[2]);
  if (left >= 0 && left < MAX_ELEMENTS) {
    attention_restrict(g, a, op_greater_or_equal(g, keys, add_number(g, places, (double)-left)));
  }
  if (right >= 0 && right < MAX_ELEMENTS) {
    attention_restrict(g, a, op_lesser_or_equal(g, keys, add_number(g, places, (double)right)));
  }
  a->options.zero_masked = true;
}

static void read_masks(onnx_node *n, attention *a) {
  enum { MASK = 3, PAST, LENGTHS = 6 };
  graph *g = n->graph;
  dim_table *t = g->dims;
  value *mask = onnx_optional_input(n, MASK), *lengths = onnx_optional_input(n, LENGTHS);
  a->options.causal = onnx_flag(n, "is_causal", false);
  a->options.zero_masked = mask || lengths;
  if (lengths && onnx_has_input(n, PAST)) {
    graph_fail(g, WEFT_TYPE_ERROR,
               "it has both past_key and nonpad_kv_seqlen, expected one at most");
  }
  if (n->opset >= 25) read_window(n, a, lengths);
  if (lengths) mask_unfilled_keys(g, a, lengths);
  if (!mask) return;
  bool is_bool = mask->type == WEFT_BOOL;
  if (!is_bool) mask = op_cast(g, mask, a->query->type);
  /* A mask that is too short hides the other keys, unless it is a single column that broadcasts. */
  dim columns = size_from_end(mask, 1);
  if (n->opset >= 24 && columns != 1) {
    dim missing = dim_max(t, dim_sub(t, a->key->shape[2], columns), 0);
    missing = dim_select(t, dim_equal(t, columns, 1), 0, missing);
    mask = pad_axis(g, mask, mask->rank - 1, 0, missing, is_bool ? 0 : -INFINITY);
  }
  if (is_bool) {
    attention_restrict(g, a, mask);
  } else {
    a->bias = mask;
  }
}

static void import_attention(onnx_node *n) {
  graph *g = n->graph;
  attention a = {heads_input(n, 0, "q_num_heads"), heads_input(n, 1, "kv_num_heads"),
                 heads_input(n, 2, "kv_num_heads"),
                 .options.softcap = fmax(onnx_real(n, "softcap", 0), 0)};
  data_type type = a.query->type;
  attention_read_scale(n, &a);
  attention_read_past(n, &a, 4);
  read_masks(n, &a);
  onnx_set_output(n, 1, a.key);
  onnx_set_output(n, 2, a.value);
  /* The softmax is in float32 at least, whatever is asked. */
  if (onnx_type(n, "softmax_precision", type) == WEFT_FLOAT64) {
    a.query = op_cast(g, a.query, WEFT_FLOAT64);
  }
  int64_t stage = onnx_int_in(n, "qk_matmul_output_mode", SCORES_RAW, 0, SCORES_COUNT - 1);
  value *scores[SCORES_COUNT];
  value *y = op_cast(g, attention_apply(g, &a, onnx_wants_output(n, 3) ? scores : NULL), type);
  onnx_set_output(n, 0, onnx_input(n, 0)->rank == 3 ? join_heads(g, y) : y);
  if (onnx_wants_output(n, 3)) onnx_set_output(n, 3, op_cast(g, scores[stage], type));
}

value *rotate_pairs(graph *g, value *x, value *cosines, value *sines, bool interleaved) {
  dim pairs = size_from_end(cosines, 1), rotated = dim_mul(g->dims, pairs, 2);
  int side = interleaved ? 4 : 3;
  value *both = reshape_axes(g, op_slice_axis(g, x, 3, 0, rotated), 3, 4,
                             interleaved ? INTS(pairs, 2) : INTS(2, pairs));
  value *re = op_slice_axis(g, both, side, 0, 1), *im = op_slice_axis(g, both, side, 1, 1);
  value *c = op_unsqueeze(g, op_unsqueeze(g, op_raise_rank(g, cosines, 3), 1), side);
  value *s = op_unsqueeze(g, op_unsqueeze(g, op_raise_rank(g, sines, 3), 1), side);
  value_list turned = VALUES(op_sub(g, op_mul(g, re, c), op_mul(g, im, s)),
                             op_add(g, op_mul(g, re, s), op_mul(g, im, c)));
  value *y = merge_axes(g, op_concat(g, turned, side), 3, 5);
  if (rotated == x->shape[3]) return y;
  value *rest = op_slice_axis(g, x, 3, rotated, dim_sub(g->dims, x->shape[3], rotated));
  return op_concat(g, VALUES(y, rest), 3);
}

void onnx_set_rotated(onnx_node *n, value *x, value *cosines, value *sines, value *positions,
                      dim default_heads) {
  graph *g = n->graph;
  dim heads = onnx_int_in(n, "num_heads", 0, 0, INT32_MAX);
  dim rotated = onnx_int_in(n, "rotary_embedding_dim", 0, 0, INT32_MAX);
  if (heads == 0) heads = default_heads;
  if (x->rank == 3 && heads == 0) graph_fail(g, WEFT_DATA_ERROR, "a 3-D input needs num_heads");
  value *y = x->rank == 3 ? split_heads(g, x, heads) : x, *tables[] = {cosines, sines};
  dim pairs = dim_floor_div(g->dims, rotated ? rotated : y->shape[3], 2);
  for (int i = 0; i < 2; i++) {
    if (positions) tables[i] = table_rows(g, tables[i], positions);
    tables[i] = op_slice_axis(g, tables[i], tables[i]->rank - 1, 0, pairs);
  }
  y = rotate_pairs(g, y, tables[0], tables[1], onnx_flag(n, "interleaved", false));
  onnx_set_output(n, 0, x->rank == 3 ? join_heads(g, y) : y);
}

static void import_rotary_embedding(onnx_node *n) {
  value *x = onnx_ranked_input(n, 0, 3, 4), *positions = onnx_optional_input(n, 3);
  int rank = positions ? 2 : 3;
  value *cosines = onnx_ranked_input(n, 1, rank, rank),
        *sines = onnx_ranked_input(n, 2, rank, rank);
  onnx_set_rotated(n, x, cosines, sines, positions, 0);
}

const onnx_operator onnx_attention_operators[] = {
    {"Attention", import_attention, 23},
    {"RotaryEmbedding", import_rotary_embedding, 23},
    {0},
};
