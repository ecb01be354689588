/* ONNX Runtime's operators on runs of tokens: n-grams, hashes, embeddings of words, and alignment.
 */
#include "formats/onnx/operators/microsoft/tokens.h"

#include <math.h>

#include "formats/onnx/operators/compose.h"
#include "graph/ops/strings.h"

enum { LONGEST_GRAM = 64 };

/* The `length` tokens from each place in `starts`, along a new last axis. */
static value *grams_at(graph *g, value *tokens, value *starts, dim length) {
  value *places = op_add(g, op_unsqueeze(g, starts, 1), op_iota(g, WEFT_INT64, length));
  return op_gather(g, tokens, places, tokens->rank - 1);
}

/* For each of the first `count` places in `tokens`, whether the last `length` of `written` stand
 * there. */
static value *matches_end(graph *g, value *tokens, dim count, value *written, dim length) {
  value *end = index_range(g, dim_sub(g->dims, size_from_end(written, 1), length), 0, count);
  value *differ = op_not_equal(g, grams_at(g, tokens, op_iota(g, WEFT_INT64, count), length),
                               grams_at(g, written, end, length));
  value *misses =
      reduce_axis(g, OP_REDUCE_SUM, op_cast(g, differ, WEFT_INT32), tokens->rank, false);
  return op_equal(g, misses, scalar_like(g, misses, 0));
}

static dim gram_count(graph *g, const value *tokens, dim length) {
  return dim_max(g->dims, dim_sub(g->dims, size_from_end(tokens, 1), length - 1), 0);
}

static void import_repeat_block(onnx_node *n) {
  graph *g = n->graph;
  value *tokens = onnx_ranked_input(n, 0, 2, 2), *scores = onnx_ranked_input(n, 1, 2, 2);
  dim length = onnx_int_in(n, "ngram_size", 0, 1, INT32_MAX), count = gram_count(g, tokens, length);
  graph_require_equal(g, scores->shape[0], tokens->shape[0], "the number of rows of scores");
  value *repeats = matches_end(g, tokens, count, tokens, length - 1);
  value *next = op_gather(g, tokens, index_range(g, length - 1, 1, count), 1);
  next = op_where(g, repeats, next, scalar_like(g, next, 0));
  value *bounds =
      op_where(g, repeats, scalar_like(g, scores, -INFINITY), scalar_like(g, scores, INFINITY));
  value_list operands =
      VALUES(scores, op_checked(g, next, NEEDS_POSITION, sizes_of(scores, 1, 2)), bounds);
  onnx_set_output(n, 0,
                  graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){1, SCATTER_MIN}));
}

static void import_murmur_hash(onnx_node *n) {
  hash_options options = {(uint32_t)onnx_int(n, "seed", 0), onnx_int(n, "positive", 1) == 1};
  onnx_set_output(n, 0, graph_op(n->graph, OP_MURMUR_HASH, VALUES(onnx_input(n, 0)), &options));
}

/* ---- BifurcationDetector ---- */

static value *place_of_greatest(graph *g, value *x, bool last) {
  return graph_op(g, OP_ARG_MAX, VALUES(x), &(arg_options){0, false, WEFT_INT64, last});
}

/* The place of the first true flag, or their number if there is none. */
static value *first_true(graph *g, value *flags) {
  return place_of_greatest(g, pad_axis(g, op_cast(g, flags, WEFT_UINT8), 0, 0, 1, 1), false);
}

/* The predictions, up to and with the first that leaves the source. */
static value *accepted_tokens(onnx_node *n, value *source) {
  graph *g = n->graph;
  value *predicted = onnx_ranked_input(n, 3, 1, 1);
  dim start = checked_size(g, onnx_size(n, 2, 0), "prev_suffix_match_idx");
  dim rest = checked_size(g, dim_sub(g->dims, predicted->shape[0], 1), "the number of predictions");
  graph_require_equal(g, dim_add(g->dims, start, rest), source->shape[0],
                      "the end of the predictions");
  value *expected = op_slice_axis(g, source, 0, start, rest);
  int_list agreed = op_read_dims(
      g, first_true(g, op_not_equal(g, op_slice_axis(g, predicted, 0, 0, rest), expected)));
  if (graph_failed(g)) return predicted;
  return op_slice_axis(g, predicted, 0, 0,
                       dim_add(g->dims, dim_max(g->dims, agreed.items[0], 0), 1));
}

/* For each place in `source` and the one past them, how many of the last `longest` tokens of
 * `written` stand just before it. No token is negative, so the two paddings match nothing. */
static value *match_lengths(graph *g, value *source, value *written, dim longest) {
  const dim places = dim_add(g->dims, source->shape[0], 1);
  const dim kept = dim_min(g->dims, written->shape[0], longest);
  value *end = op_slice_axis(g, written, 0, dim_sub(g->dims, written->shape[0], kept), kept);
  end = pad_axis(g, end, 0, dim_sub(g->dims, longest, kept), 0, -1);
  source = pad_axis(g, source, 0, longest, 0, -2);
  value *lengths = graph_scalar(g, WEFT_UINT8, 0);
  for (dim i = 0; i < longest && !graph_failed(g); i++) {
    value *same =
        op_equal(g, op_slice_axis(g, source, 0, i, places), op_slice_axis(g, end, 0, i, 1));
    lengths = op_mul(g, add_number(g, lengths, 1), op_cast(g, same, WEFT_UINT8));
  }
  return lengths;
}

/* The second output is the place after the longest end of the text that the source has, or -1 if
 * that is too short or stands there twice. */
static void import_bifurcation(onnx_node *n) {
  graph *g = n->graph;
  value *source = onnx_ranked_input(n, 0, 1, 1), *written = onnx_ranked_input(n, 1, 1, 1);
  int_list shape = shape_of(onnx_input(n, 2));
  dim shortest = onnx_int_in(n, "min_ngram_size", 1, 1, LONGEST_GRAM);
  dim longest = onnx_int_in(n, "max_ngram_size", 3, shortest, LONGEST_GRAM);
  if (onnx_has_input(n, 3)) written = op_concat(g, VALUES(written, accepted_tokens(n, source)), 0);
  onnx_set_output(n, 0, written);
  value *lengths = match_lengths(g, source, written, longest);
  value *place = place_of_greatest(g, lengths, false), *best = op_gather(g, lengths, place, 0);
  value *found = op_logical_and(g, op_equal(g, place, place_of_greatest(g, lengths, true)),
                                op_greater(g, best, scalar_like(g, best, (double)(shortest - 1))));
  onnx_set_output(n, 1, op_reshape(g, op_where(g, found, place, scalar_like(g, place, -1)), shape));
}

/* ---- NGramHashMapping ---- */

enum { TOKENS, MULTIPLIERS, TABLE_SIZES, PAST_TOKENS, SEGMENTS = PAST_TOKENS + 3 };

/* Whether the token `back` places earlier is cut off by a change of segment just after it. */
static value *segment_ends(graph *g, value *segments, dim back) {
  value *places = op_iota(g, WEFT_INT64, segments->shape[1]), *ids[2];
  for (int i = 0; i < 2; i++) {
    ids[i] = op_gather(g, segments, op_relu(g, add_number(g, places, (double)(i - back))), 1);
  }
  return op_not_equal(g, ids[0], ids[1]);
}

/* An n-gram's hash is the exclusive or of its tokens, each times its own multiplier. */
value *microsoft_hash_grams(onnx_node *n, value *tokens, value *segments, value *places,
                            int past_index, value **out_history) {
  graph *g = n->graph;
  value *end = onnx_optional_scalar(n, past_index + 2);
  value *multipliers = onnx_ranked_input(n, MULTIPLIERS, 1, 1),
        *sizes = onnx_ranked_input(n, TABLE_SIZES, 1, 1);
  dim reach = onnx_int_in(n, "max_ngram_size", 0, 2, LONGEST_GRAM) - 1, length = tokens->shape[1];
  dim heads = onnx_int_in(n, "n_head_per_ngram", 0, 1, INT32_MAX);
  bool resets = onnx_flag(n, "reset_on_eos", false) && end;
  value *pad = size_scalar(g, tokens->type, onnx_required_int(n, "pad_id")),
        *blank = end ? end : pad;
  if (graph_failed(g)) return *out_history = graph_result(g, (value_list){0}, 0);
  value *past = onnx_has_input(n, past_index) ? onnx_ranked_input(n, past_index, 2, 2)
                                              : op_expand(g, blank, INTS(tokens->shape[0], reach));
  graph_require_equal(g, past->shape[1], reach, "the length of past_ids");
  graph_require_equal(g, sizes->shape[0], reach * heads, "the length of vocab_sizes");
  value *history = op_concat(g, VALUES(past, tokens), 1), *cut = graph_scalar(g, WEFT_BOOL, 0);
  value *hash = op_mul(g, tokens, op_slice_axis(g, multipliers, 0, 0, 1)), *hashes[LONGEST_GRAM];
  for (dim back = 1; back <= reach; back++) {
    value *earlier = op_slice_axis(g, history, 1, reach - back, length);
    if (resets) cut = op_logical_or(g, cut, op_equal(g, earlier, end));
    if (segments) cut = op_logical_or(g, cut, segment_ends(g, segments, back));
    value *term =
        op_mul(g, op_where(g, cut, blank, earlier), op_slice_axis(g, multipliers, 0, back, 1));
    hash = op_binary(g, OP_BITWISE_XOR, hash, term);
    value *wanted =
        places ? op_gather(g, merge_axes(g, hash, 0, 2), op_unsqueeze(g, places, 0), 0) : hash;
    hashes[back - 1] = reshape_axes(g, wanted, 1, 1, INTS(1, 1));
  }
  sizes = op_reshape(g, op_checked(g, sizes, NEEDS_DIVISOR, NO_INTS), INTS(reach, heads, 1));
  /* With the tokens on the last axis, long rows share a divisor. */
  value *rows = op_binary(g, OP_MOD, op_concat(g, (value_list){(int)reach, hashes}, 1), sizes);
  *out_history = history;
  rows = op_swap_axes(g, merge_axes(g, rows, 1, 3), 1, 2);
  return add_optional(g, rows, onnx_optional_input(n, past_index + 1));
}

static void import_hash_mapping(onnx_node *n) {
  graph *g = n->graph;
  value *tokens = onnx_ranked_input(n, TOKENS, 2, 2), *history;
  value *segments = onnx_has_input(n, SEGMENTS) ? onnx_ranked_input(n, SEGMENTS, 2, 2) : NULL;
  onnx_set_output(n, 0, microsoft_hash_grams(n, tokens, segments, NULL, PAST_TOKENS, &history));
  dim length = tokens->shape[1];
  onnx_set_output(
      n, 1, op_slice_axis(g, history, 1, length, dim_sub(g->dims, history->shape[1], length)));
}

/* ---- WordConvEmbedding ---- */

/* The largest tanh of a convolution over each word's characters. Character 0 is padding, and a
 * word that starts with it gives zeros. */
static void import_word_embedding(onnx_node *n) {
  graph *g = n->graph;
  value *words = onnx_ranked_input(n, 0, 2, 2), *filter = onnx_ranked_input(n, 1, 4, 4);
  value *bias = onnx_ranked_input(n, 2, 1, 1), *table = onnx_ranked_input(n, 3, 2, 2);
  dim width = filter->shape[2];
  const char *const names[] = {"embedding_size", "conv_window_size", "char_embedding_size"};
  const dim sizes[] = {filter->shape[0], width, table->shape[1]};
  for (int i = 0; i < COUNT_OF(names); i++) {
    graph_require_equal(g, onnx_int(n, names[i], sizes[i]), sizes[i], names[i]);
  }
  graph_require_equal(g, filter->shape[3], table->shape[1], "the width of W");
  value *image = op_unsqueeze(g, table_rows(g, table, words), 1);
  value *y =
      op_tanh(g, op_squeeze(g, graph_op(g, OP_CONV2D, VALUES(image, filter, bias), NULL), 3));
  value *present = op_greater(g, words, scalar_like(g, words, 0));
  value *lengths = reduce_axis(g, OP_REDUCE_SUM, op_cast(g, present, WEFT_INT64), 1, true);
  value *last_start = op_relu(g, op_sub(g, lengths, size_scalar(g, WEFT_INT64, width)));
  value *inside = op_lesser_or_equal(g, op_iota(g, WEFT_INT64, y->shape[2]), last_start);
  y = op_where(g, op_unsqueeze(g, inside, 1), y, scalar_like(g, y, -1));
  y = reduce_axis(g, OP_REDUCE_MAX, y, 2, false);
  onnx_set_output(n, 0, op_where(g, op_slice_axis(g, present, 1, 0, 1), y, scalar_like(g, y, 0)));
}

static void import_time_warping(onnx_node *n) {
  graph *g = n->graph;
  value *costs = onnx_ranked_input(n, 0, 2, 3);
  costs = op_reshape(g, costs, INTS(size_from_end(costs, 2), size_from_end(costs, 1)));
  onnx_set_output(n, 0, op_unary(g, OP_TIME_WARPING, costs));
}

const onnx_operator microsoft_token_operators[] = {
    {"BifurcationDetector", import_bifurcation, 1},
    {"DynamicTimeWarping", import_time_warping, 1},
    {"MurmurHash3", import_murmur_hash, 1},
    {"NGramHashMapping", import_hash_mapping, 1},
    {"NGramRepeatBlock", import_repeat_block, 1},
    {"WordConvEmbedding", import_word_embedding, 1},
    {0},
};
