/* GroupQueryAttention, which keeps a cache of the whole text or of a sliding window. */
#include "formats/onnx/operators/attention.h"
#include "formats/onnx/operators/normalization.h"
#include "graph/ops/decoder.h"

enum {
  GROUP_PAST = 3,
  GROUP_LAST_PLACES = 5,
  GROUP_TOTAL,
  GROUP_COSINES,
  GROUP_SINES,
  GROUP_POSITIONS,
  GROUP_SCORE_BIAS,
  GROUP_SINK,
  GROUP_NORMS = 14,
  GROUP_COUNTS = 16,
};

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

/* Where each batch is in its text. All are int64. */
typedef struct {
  value *starts, *lengths; /* [batch, 1]: the text's length before and after the new tokens */
  value *places;           /* [batch, new tokens] */
} progress;

/* A query sees the keys up to its own place, or the last local_window_size of those. `first`, if
 * given, is [batch, 1] and has the place of the first key. */
static value *attend_in_groups(onnx_node *n, attention a, const progress *at, value *first) {
  graph *g = n->graph;
  const dim count = a.query->shape[2], keys = a.key->shape[2];
  int64_t reach = onnx_int_in(n, "local_window_size", -1, -1, INT32_MAX);
  value *places = op_slice_axis(g, at->places, 1, 0, count);
  value *key_places = op_iota(g, WEFT_INT64, keys);
  if (first)
    key_places =
        op_add(g, op_raise_rank(g, key_places, 4), reshape_axes(g, first, 1, 2, INTS(1, 1, 1)));
  value *ages = op_sub(g, reshape_axes(g, places, 1, 2, INTS(1, count, 1)), key_places);
  a.keep = onnx_flag(n, "causal", true) ? op_greater_or_equal(g, ages, scalar_like(g, ages, 0))
                                        : keys_below(g, &a, at->lengths);
  if (reach >= 0)
    attention_restrict(g, &a, op_lesser(g, ages, scalar_like(g, ages, (double)reach)));
  if (!onnx_has_input(n, GROUP_SCORE_BIAS)) return attention_apply(g, &a, NULL);
  value *bias = onnx_ranked_input(n, GROUP_SCORE_BIAS, 4, 4);
  if (first) {
    int_list shape = INTS(a.query->shape[0], bias->shape[1], count, keys);
    bias = op_expand(g, op_slice_axis(g, bias, 2, 0, count),
                     INTS(shape.items[0], bias->shape[1], count, bias->shape[3]));
    a.bias = graph_op(g, OP_GATHER_ELEMENTS, VALUES(bias, op_expand(g, key_places, shape)),
                      &(axis_options){3});
  } else {
    bias = pad_axis(g, bias, 3, 0, dim_max(g->dims, dim_sub(g->dims, keys, bias->shape[3]), 0), 0);
    a.bias = op_slice_axis(g, bias, 3, 0, keys);
  }
  return attention_apply(g, &a, NULL);
}

static value *attend_to_whole_cache(onnx_node *n, attention a, const progress *at, dim total) {
  a.key = update_cache(n, GROUP_PAST, a.key, at->starts, total);
  a.value = update_cache(n, GROUP_PAST + 1, a.value, at->starts, total);
  onnx_set_output(n, 1, a.key);
  onnx_set_output(n, 2, a.value);
  /* A cache may have room for far more than the text and its padding. */
  graph *g = n->graph;
  if (onnx_has_input(n, GROUP_PAST) && !graph_failed(g)) {
    const dim count = a.query->shape[2];
    const dim used = onnx_has_input(n, GROUP_COUNTS)
                         ? dim_min(g->dims, a.key->shape[2], dim_add(g->dims, total, count))
                         : dim_max(g->dims, total, count);
    a.key = op_slice_axis(g, a.key, 2, 0, used);
    a.value = op_slice_axis(g, a.value, 2, 0, used);
  }
  return attend_in_groups(n, a, at, NULL);
}

/* The rows of a cache for a window. The caller's number is kept if the window fits in it. A shorter
 * cache, such as an empty one, grows with the text and then takes some spare rows at once. */
static dim window_capacity(dim_table *t, dim rows, dim window, dim total) {
  enum { SPARE_SHARE = 16 };
  dim grown = dim_select(t, dim_less(t, total, window), dim_max(t, rows, total),
                         window + window / SPARE_SHARE);
  return dim_select(t, dim_less(t, rows, window), grown, rows);
}

/* The place of a cache's first row, once the text has these lengths. A full cache drops all its
 * spare rows and one more at a time. */
static value *first_cached(graph *g, value *lengths, dim capacity, dim window) {
  dim_table *t = g->dims;
  dim drop = dim_max(t, dim_sub(t, capacity, window - 1), 1);
  value *lead = size_scalar(g, WEFT_INT64, dim_sub(t, dim_sub(t, drop, 1), capacity));
  value *step = size_scalar(g, WEFT_INT64, drop);
  return op_mul(g, op_div(g, op_relu(g, op_add(g, lengths, lead)), step), step);
}

/* A single token finds its window in the new cache. The earlier ones of several may need rows that
 * are dropped, so several attend to a staged copy. One of the two attentions has no queries. */
static value *attend_to_window(onnx_node *n, attention a, const progress *at, dim total) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  const dim window = onnx_int_in(n, "local_window_size", 0, 1, INT32_MAX);
  onnx_int_in(n, "causal", 1, 1, 1);
  const dim count = a.query->shape[2], rows = onnx_ranked_input(n, GROUP_PAST, 4, 4)->shape[2];
  const dim are_several = dim_less(t, 1, count), several = dim_select(t, are_several, count, 0);
  const slide_cache_options options = {
      window_capacity(t, rows, window, total),
      dim_select(t, are_several, dim_add(t, dim_min(t, rows, total), count), 0)};
  value *before = first_cached(g, at->starts, options.length, window);
  value *after = first_cached(g, at->lengths, options.length, window);
  value *starts = op_checked(g, op_sub(g, at->starts, before), NEEDS_LENGTH, INTS(rows));
  attention staged = a;
  for (int i = 0; i < 2; i++) {
    value_list operands =
        VALUES(onnx_ranked_input(n, GROUP_PAST + i, 4, 4), i ? a.value : a.key,
               op_squeeze(g, starts, 1), op_squeeze(g, op_sub(g, after, before), 1));
    value_list caches = graph_apply(g, OP_SLIDE_CACHE, operands, &options);
    onnx_set_output(n, 1 + i, graph_result(g, caches, 0));
    *(i ? &a.value : &a.key) = graph_result(g, caches, 0);
    *(i ? &staged.value : &staged.key) = graph_result(g, caches, 1);
  }
  if (graph_failed(g)) return a.query;
  staged.query = op_slice_axis(g, a.query, 2, 0, several);
  a.query = op_slice_axis(g, a.query, 2, 0, dim_select(t, are_several, 0, count));
  value *y = op_concat(
      g, VALUES(attend_in_groups(n, staged, at, before), attend_in_groups(n, a, at, after)), 2);
  return reshape_axes(g, y, 2, 3, INTS(count));
}

/* Each head of the queries and of the keys is normalised before it is rotated. */
static void normalize_groups(onnx_node *n, attention *a) {
  double common = onnx_real(n, "qk_norm_epsilon", 1e-6F);
  double epsilons[] = {onnx_real(n, "q_norm_epsilon", common),
                       onnx_real(n, "k_norm_epsilon", common)};
  if (!onnx_has_input(n, GROUP_NORMS) && !onnx_has_input(n, GROUP_NORMS + 1)) return;
  for (int i = 0; i < 2; i++) {
    value **x = i ? &a->key : &a->query, *scale = onnx_ranked_input(n, GROUP_NORMS + i, 1, 1);
    *x = normalize_from(n->graph, OP_RMS_NORMALIZATION, *x, 3, epsilons[i], scale, NULL);
  }
}

/* Each batch has its own length. A first prompt, which is as long as the total, starts at 0 even in
 * a batch that is padded. `rows` is how far its padding may reach. */
static progress read_progress(onnx_node *n, dim batch, dim count, dim total, dim rows,
                              bool slides) {
  graph *g = n->graph;
  value *last_places = op_cast(g, onnx_input(n, GROUP_LAST_PLACES), WEFT_INT64);
  const char *label = g->label;
  const char *named =
      arena_format(g->memory, "seqlens_k of %s, within total_sequence_length", label);
  if (named) g->label = named;
  last_places = op_checked(g, last_places, NEEDS_POSITION,
                           INTS(dim_max(g->dims, total, slides ? total : count)));
  g->label = label;
  progress at = {.lengths = add_number(g, op_reshape(g, last_places, INTS(batch, 1)), 1)};
  if (onnx_has_input(n, GROUP_COUNTS)) {
    value *counts = op_cast(g, onnx_input(n, GROUP_COUNTS), WEFT_INT64);
    counts = op_reshape(g, op_checked(g, counts, NEEDS_LENGTH, INTS(count)), INTS(batch, 1));
    /* A whole cache needs room for the padding too. */
    at.starts = op_checked(g, op_sub(g, at.lengths, counts), NEEDS_LENGTH,
                           INTS(slides ? rows : dim_sub(g->dims, rows, count)));
  } else {
    at.starts = op_relu(g, op_sub(g, at.lengths, size_scalar(g, WEFT_INT64, count)));
  }
  at.places = op_add(g, at.starts, op_iota(g, WEFT_INT64, count));
  return at;
}

static void import_group_query_attention(onnx_node *n) {
  graph *g = n->graph;
  attention a = microsoft_read_groups(n);
  normalize_groups(n, &a);
  attention_read_scale(n, &a);
  onnx_require_input(n, GROUP_TOTAL);
  const bool slides = onnx_flag(n, "sliding_window_cache", false);
  dim count = a.query->shape[2];
  dim total = checked_size(g, onnx_size(n, GROUP_TOTAL, 0), "total_sequence_length");
  dim rows =
      onnx_has_input(n, GROUP_PAST) ? onnx_ranked_input(n, GROUP_PAST, 4, 4)->shape[2] : count;
  const progress at = read_progress(n, a.query->shape[0], count, total,
                                    slides ? total : dim_max(g->dims, rows, total), slides);
  rotate_groups(n, &a, at.places, total);
  a.options.softcap = onnx_real(n, "softcap", 0);
  a.sink = onnx_optional_input(n, GROUP_SINK);
  if (onnx_int(n, "smooth_softmax", 0) == 1 && !a.sink) {
    a.sink = op_fill(g, a.query->type, INTS(a.query->shape[1]), 0);
  }
  onnx_int_in(n, "qk_output", 0, 0, 0);
  onnx_choice(n, "k_quant_type", CHOICES("NONE"), 0);
  onnx_choice(n, "v_quant_type", CHOICES("NONE"), 0);
  /* It has no meaning without a quantised cache. */
  onnx_ignore(n, "kv_cache_bit_width");
  value *y = (slides ? attend_to_window : attend_to_whole_cache)(n, a, &at, total);
  onnx_set_output(n, 0, join_heads(g, y));
}

const onnx_operator microsoft_group_operators[] = {
    {"GroupQueryAttention", import_group_query_attention, 1},
    {0},
};
