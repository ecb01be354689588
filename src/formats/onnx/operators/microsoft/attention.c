/* ONNX Runtime's attention operators. */
#include "formats/onnx/operators/attention.h"

#include "formats/onnx/operators/normalization.h"
#include "graph/ops/decoder.h"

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
  attention a = read_groups(n);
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

static void read_rotary_defaults(onnx_node *n) {
  onnx_int_in(n, "is_packed_batching", 0, 0, 0);
  if (onnx_real(n, "scale", 1) != 1) {
    graph_fail(n->graph, WEFT_NOT_SUPPORTED_ERROR,
               "the attribute 'scale' is not 1, the only one supported");
  }
}

/* The heads of `x`, if the node does not say. */
static dim implied_heads(graph *g, const value *x, const value *cosines) {
  if (x->rank != 3) return 0;
  return dim_floor_div(g->dims, x->shape[2], dim_mul(g->dims, cosines->shape[1], 2));
}

/* A vector of positions holds only the first one. */
static void import_rotary_embedding(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, 4), *positions = onnx_ranked_input(n, 1, 0, 2);
  value *cosines = onnx_ranked_input(n, 2, 2, 2), *sines = onnx_ranked_input(n, 3, 2, 2);
  read_rotary_defaults(n);
  if (positions->rank < 2) {
    positions = op_add(g, op_reshape(g, positions, INTS(1, 1)),
                       op_iota(g, positions->type, size_from_end(x, 2)));
  }
  onnx_set_rotated(n, x, cosines, sines, positions, implied_heads(g, x, cosines));
}

/* Which of a token's three positions turns each pair: by sections, or taking turns for as long as
 * each section lasts. */
static value *position_streams(onnx_node *n, dim most_pairs) {
  graph *g = n->graph;
  int_list sections = onnx_ints(n, "mrope_section");
  bool take_turns = onnx_flag(n, "mrope_layout", false);
  dim pairs = 0;
  onnx_check_count(n, "mrope_section", sections.count, 3);
  for (int i = 0; i < 3 && !graph_failed(g); i++) {
    graph_require_at_least(g, sections.items[i], 0, "a section");
    pairs = dim_add(g->dims, pairs, sections.items[i]);
  }
  /* The table's width may be dynamic, and then does not bound the constant below. */
  graph_require_at_least(g, UINT16_MAX, pairs, "the limit on the sum of mrope_section");
  graph_require_at_least(g, most_pairs, pairs, "the width of cos_cache");
  void *data = NULL;
  value *streams = graph_constant_new(g, WEFT_INT64, 1, &pairs, &data);
  for (int64_t i = 0; data && !graph_failed(g) && i < pairs; i++) {
    const dim *size = sections.items;
    ((int64_t *)data)[i] =
        take_turns ? (i / 3 < size[i % 3] ? i % 3 : 0) : (i >= size[0]) + (i >= size[0] + size[1]);
  }
  return streams;
}

/* Positions are [3, batch, length]: in time, height and width. */
static void import_multimodal_rotary_embedding(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 3, 4), *positions = onnx_ranked_input(n, 1, 3, 3);
  value *tables[] = {onnx_ranked_input(n, 2, 2, 2), onnx_ranked_input(n, 3, 2, 2)};
  read_rotary_defaults(n);
  dim heads = implied_heads(g, x, tables[0]);
  graph_require_equal(g, positions->shape[0], 3, "the number of positions for a token");
  positions = op_checked(g, positions, NEEDS_POSITION, INTS(tables[0]->shape[0]));
  positions = op_gather(g, positions, position_streams(n, tables[0]->shape[1]), 0);
  value *rows = merge_axes(g, move_axis(g, positions, 0, 2), 0, 2);
  for (int i = 0; i < 2; i++) {
    value *picked = graph_op(g, OP_GATHER_ELEMENTS, VALUES(tables[i], rows), &(axis_options){0});
    tables[i] = reshape_axes(g, picked, 0, 1, sizes_of(positions, 1, 3));
  }
  onnx_set_rotated(n, x, tables[0], tables[1], NULL, heads);
}

const onnx_operator microsoft_attention_operators[] = {
    {"Attention", import_attention, 1},
    {"GroupQueryAttention", import_group_query_attention, 1},
    {"MRotaryEmbedding", import_multimodal_rotary_embedding, 1},
    {"MultiHeadAttention", import_multi_head_attention, 1},
    {"RotaryEmbedding", import_rotary_embedding, 1},
    {0},
};
