/* Operators that pick elements by their values. */
#include "graph/ops/selection.h"

#include "formats/onnx/operators/compose.h"

static void import_top_k(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  if (n->opset >= 10) onnx_require_input(n, 1);
  dim k = n->opset >= 10 ? onnx_size(n, 1, 0) : onnx_required_int(n, "k");
  /* Unsorted means in any order. */
  onnx_ignore(n, "sorted");
  top_k_options options = {checked_size(g, k, "k"), onnx_axis(n, onnx_int(n, "axis", -1), x->rank),
                           onnx_flag(n, "largest", true)};
  value_list results = graph_apply(g, OP_TOP_K, VALUES(x), &options);
  for (int i = 0; i < results.count; i++) onnx_set_output(n, i, results.items[i]);
}

/* Of a constant the answer is a constant, so that what is indexed with it keeps a static shape.
 * Exporters build ranges this way, from a tensor of ones. */
static value *non_zero(graph *g, value *x) {
  const node *spread = value_made_by(x, OP_EXPAND);
  double fill;
  if (x->rank == 1 && spread && value_scalar(spread->inputs.items[0], &fill)) {
    return op_unsqueeze(g, op_iota(g, WEFT_INT64, fill != 0 ? x->shape[0] : 0), 0);
  }
  if (!x->data) return graph_op(g, OP_NON_ZERO, VALUES(x), NULL);
  int64_t total = value_count(g, x), count = 0;
  for (int64_t i = 0; i < total; i++) count += element_real(x->type, x->data, i) != 0;
  void *data;
  value *places = graph_constant_new(g, WEFT_INT64, 2, (dim[]){x->rank, count}, &data);
  for (int64_t i = 0, found = 0; data && i < total; i++) {
    if (element_real(x->type, x->data, i) == 0) continue;
    for (int64_t axis = x->rank - 1, rest = i; axis >= 0; rest /= x->shape[axis--]) {
      element_set_int(WEFT_INT64, data, axis * count + found, rest % x->shape[axis]);
    }
    found++;
  }
  return places;
}

static void import_non_zero(onnx_node *n) {
  onnx_set_output(n, 0, non_zero(n->graph, onnx_input(n, 0)));
}

/* Input 0 and the axis to work along; without that attribute, the input is flattened. */
static value *input_along_axis(onnx_node *n, int *out_axis) {
  value *x = onnx_input(n, 0);
  const attribute_proto *axis = onnx_attribute(n, "axis", ONNX_INT);
  *out_axis = axis ? onnx_axis(n, axis->integer, x->rank) : 0;
  return axis ? x : merge_axes(n->graph, x, 0, x->rank);
}

static void import_compress(onnx_node *n) {
  graph *g = n->graph;
  int axis;
  value *x = input_along_axis(n, &axis), *condition = onnx_ranked_input(n, 1, 1, 1);
  condition =
      op_slice_axis(g, condition, 0, 0, dim_min(g->dims, condition->shape[0], x->shape[axis]));
  onnx_set_output(n, 0, op_gather(g, x, op_squeeze(g, non_zero(g, condition), 0), axis));
}

static void import_unique(onnx_node *n) {
  graph *g = n->graph;
  int axis;
  value *x = input_along_axis(n, &axis);
  unique_options options = {.sorted = onnx_flag(n, "sorted", true)};
  value_list results = graph_apply(g, OP_UNIQUE, VALUES(move_axis(g, x, axis, 0)), &options);
  onnx_set_output(n, 0, op_gather(g, x, graph_result(g, results, 0), axis));
  for (int i = 0; i < results.count; i++) onnx_set_output(n, 1 + i, results.items[i]);
}

static void import_non_max_suppression(onnx_node *n) {
  graph *g = n->graph;
  value *boxes = onnx_input(n, 0), *scores = onnx_input(n, 1);
  value *limit = onnx_optional_scalar(n, SUPPRESSION_LIMIT);
  value *overlap = onnx_optional_scalar(n, SUPPRESSION_OVERLAP);
  value_list operands = VALUES(boxes, scores, limit ? limit : graph_scalar(g, WEFT_INT64, 0),
                               overlap ? overlap : graph_scalar(g, WEFT_FLOAT32, 0),
                               onnx_optional_scalar(n, SUPPRESSION_SCORE));
  suppression_options options = {.centered = onnx_int_in(n, "center_point_box", 0, 0, 1)};
  onnx_set_output(n, 0, graph_op(g, OP_NON_MAX_SUPPRESSION, operands, &options));
}

/* How often each of `grams` [G, length] occurs in each row of `x`, with its items `step` apart. */
static value *count_grams(graph *g, value *x, value *grams, dim step) {
  dim length = grams->shape[1];
  dim starts = dim_max(g->dims, dim_sub(g->dims, x->shape[1], (length - 1) * step), 0);
  value *places = op_add(g, op_unsqueeze(g, op_iota(g, WEFT_INT64, starts), 1),
                         index_range(g, 0, step, length));
  value *same = op_equal(g, op_unsqueeze(g, op_gather(g, x, places, 1), 2), grams);
  value *found = reduce_axis(g, OP_REDUCE_MIN, same, 3, false);
  return reduce_axis(g, OP_REDUCE_SUM, op_cast(g, found, WEFT_FLOAT32), 1, false);
}

enum { MAX_SKIP_COUNT = 1024 };

/* [rows, grams in the pool]. Those of a length that is not asked for count 0. */
static value *count_pool(onnx_node *n, value *x) {
  graph *g = n->graph;
  onnx_require_attribute(n, "pool_int64s");
  const attribute_proto *given = onnx_attribute(n, "pool_int64s", ONNX_INTS);
  int_list pool = given ? given->ints : NO_INTS, offsets = onnx_ints(n, "ngram_counts");
  int64_t shortest = onnx_required_int(n, "min_gram_length");
  int64_t longest = onnx_required_int(n, "max_gram_length");
  int64_t skips = onnx_int_in(n, "max_skip_count", -1, 0, MAX_SKIP_COUNT);
  value *counts = op_fill(g, WEFT_FLOAT32, INTS(x->shape[0], 0), 0);
  for (int length = 1; length <= offsets.count && !graph_failed(g); length++) {
    dim begin = offsets.items[length - 1];
    dim end = length < offsets.count ? offsets.items[length] : pool.count;
    if (begin < 0 || begin > end || end > pool.count) {
      return graph_fail(g, WEFT_DATA_ERROR, "ngram_counts does not fit a pool of %d", pool.count);
    }
    dim shape[] = {(end - begin) / length, length};
    value *grams = graph_constant(g, WEFT_INT64, 2, shape, pool.items + begin);
    value *own = op_fill(g, WEFT_FLOAT32, INTS(x->shape[0], shape[0]), 0);
    bool wanted = shape[0] > 0 && length >= shortest && length <= longest;
    for (int skip = 0; wanted && skip <= (length > 1 ? skips : 0); skip++) {
      own = op_add(g, own, count_grams(g, x, grams, skip + 1));
    }
    counts = op_concat(g, VALUES(counts, own), 1);
  }
  return counts;
}

static void import_tf_idf_vectorizer(onnx_node *n) {
  enum { TF, IDF, TF_IDF };
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 1, 2);
  value *counts = count_pool(n, op_raise_rank(g, op_cast(g, x, WEFT_INT64), 2));
  onnx_require_attribute(n, "mode");
  int mode = onnx_choice(n, "mode", CHOICES("TF", "IDF", "TFIDF"), TF);
  real_list weights = onnx_reals(n, "weights");
  int_list places = onnx_ints(n, "ngram_indexes");
  dim width = 0;
  for (int i = 0; i < places.count; i++) {
    graph_require_at_least(g, places.items[i], 0, "an item of ngram_indexes");
    width = dim_max(g->dims, width, dim_add(g->dims, places.items[i], 1));
  }
  if (mode == IDF) counts = op_clamp(g, counts, 0, 1);
  if (mode != TF && weights.count)
    counts = op_mul(g, counts, real_vector(g, WEFT_FLOAT32, weights));
  value *targets = int_vector(g, WEFT_INT64, places);
  value_list operands = VALUES(op_fill(g, WEFT_FLOAT32, INTS(counts->shape[0], width), 0),
                               op_expand(g, targets, shape_of(counts)), counts);
  value *y = graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){1, SCATTER_ADD});
  onnx_set_output(n, 0, x->rank == 1 ? op_squeeze(g, y, 0) : y);
}

const onnx_operator onnx_selection_operators[] = {
    {"Compress", import_compress, 9},
    {"NonMaxSuppression", import_non_max_suppression, 10},
    {"NonZero", import_non_zero, 9},
    {"TfIdfVectorizer", import_tf_idf_vectorizer, 9},
    {"TopK", import_top_k, 1},
    {"Unique", import_unique, 11},
    {0},
};
