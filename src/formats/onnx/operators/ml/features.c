/* Operators that prepare numeric features. */
#include <math.h>

#include "formats/onnx/operators/ml/common.h"

/* The features are axis 1, but ONNX Runtime repeats their list along the elements in order, however
 * many axes follow. This gives `x` a last axis of that period. */
static value *in_periods(graph *g, value *x) {
  if (x->rank < 3) return x;
  x = merge_axes(g, x, 2, x->rank);
  return graph_failed(g) ? x : op_reshape(g, x, INTS(x->shape[0], x->shape[2], x->shape[1]));
}

static void set_in_input_shape(onnx_node *n, value *y) {
  value *x = onnx_input(n, 0);
  onnx_set_output(n, 0, x->rank < 3 ? y : op_reshape(n->graph, y, (int_list){x->rank, x->shape}));
}

/* A list of one item, or of one for each feature, shaped to broadcast with `x`. */
static value *for_features(graph *g, const value *x, value *list) {
  list = op_cast(g, list, x->type);
  if (size_from_end(list, 1) == 1) return op_reshape(g, list, NO_INTS);
  graph_require_equal(g, size_from_end(x, 1), size_from_end(list, 1), "the number of features");
  return list;
}

/* The list if it has an item for each feature, and else its first item for all of them. */
static value *imputed_values(onnx_node *n, const value *x) {
  graph *g = n->graph;
  const bool is_float = type_is_float(x->type);
  const char *name = is_float ? "imputed_value_floats" : "imputed_value_int64s";
  value *list = ml_list(n, name, is_float ? ONNX_FLOATS : ONNX_INTS);
  if (!list) return graph_fail(g, WEFT_DATA_ERROR, "the attribute '%s' is missing", name);
  const dim count = size_from_end(list, 1), width = size_from_end(x, 1);
  if (count != 1 && count != width) {
    value *fits = op_equal(g, size_scalar(g, WEFT_INT64, width), size_scalar(g, WEFT_INT64, count));
    value *places = op_mul(g, op_iota(g, WEFT_INT64, width), op_cast(g, fits, WEFT_INT64));
    list = op_gather(g, list, places, 0);
  }
  return for_features(g, x, list);
}

static void import_scaler(onnx_node *n) {
  graph *g = n->graph;
  value *x = in_periods(g, onnx_input(n, 0));
  if (x->type != WEFT_FLOAT64) x = op_cast(g, x, WEFT_FLOAT32);
  value *offset = ml_list(n, "offset", ONNX_FLOATS), *scale = ml_list(n, "scale", ONNX_FLOATS);
  if (offset && scale) {
    onnx_check_count(n, "scale", (int)size_from_end(scale, 1), (int)size_from_end(offset, 1));
  }
  if (offset) x = op_sub(g, x, for_features(g, x, offset));
  if (scale) x = op_mul(g, x, for_features(g, x, scale));
  set_in_input_shape(n, op_cast(g, x, WEFT_FLOAT32));
}

/* MAX divides by the greatest element, not the greatest magnitude, and passes over NaN. */
static void import_normalizer(onnx_node *n) {
  graph *g = n->graph;
  static const op_id norms[] = {OP_REDUCE_MAX, OP_REDUCE_L1, OP_REDUCE_L2};
  const op_id op = norms[onnx_choice(n, "norm", CHOICES("MAX", "L1", "L2"), 0)];
  value *x = op_cast(g, onnx_ranked_input(n, 0, 1, 2), WEFT_FLOAT32), *norm = x;
  if (op == OP_REDUCE_MAX) norm = op_where(g, op_is_nan(g, x), scalar_like(g, x, -INFINITY), x);
  norm = reduce_axis(g, op, norm, x->rank - 1, true);
  norm = op_where(g, op_equal(g, norm, scalar_like(g, x, 0)), scalar_like(g, x, 1), norm);
  onnx_set_output(n, 0, op_div(g, x, norm));
}

static void import_imputer(onnx_node *n) {
  graph *g = n->graph;
  value *x = in_periods(g, onnx_input(n, 0)), *missing;
  const double real = onnx_real(n, "replaced_value_float", 0);
  const attribute_proto *whole = onnx_attribute(n, "replaced_value_int64", ONNX_INT);
  if (type_is_float(x->type)) {
    missing = isnan(real) ? op_is_nan(g, x) : op_equal(g, x, scalar_like(g, x, real));
  } else {
    const int64_t replaced = whole ? whole->integer : 0;
    missing =
        op_equal(g, op_cast(g, x, WEFT_INT64), graph_constant(g, WEFT_INT64, 0, NULL, &replaced));
  }
  set_in_input_shape(n, op_where(g, missing, imputed_values(n, x), x));
}

static void import_binarizer(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *real = type_is_float(x->type) ? x : op_cast(g, x, WEFT_FLOAT64);
  value *above = op_greater(g, real, scalar_like(g, real, onnx_real(n, "threshold", 0)));
  value *y = op_where(g, op_is_nan(g, real), graph_scalar(g, WEFT_INT32, -1),
                      op_cast(g, above, WEFT_INT32));
  onnx_set_output(n, 0, op_cast(g, op_checked(g, y, NEEDS_NUMBER, INTS(2)), x->type));
}

/* The indices count as a list whatever their shape, and a vector gives a matrix of one row. */
static void import_array_feature_extractor(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 1, MAX_RANK), *indices = onnx_input(n, 1);
  indices = op_reshape(g, indices, INTS(value_count(g, indices)));
  indices = op_checked(g, indices, NEEDS_POSITION, INTS(size_from_end(x, 1)));
  value *y = op_gather(g, x, indices, x->rank - 1);
  onnx_set_output(n, 0, y->rank == 1 ? op_unsqueeze(g, y, 0) : y);
}

/* Each input's rows are cut, or padded with zeros, to its stated width. */
static void import_feature_vectorizer(onnx_node *n) {
  graph *g = n->graph;
  value_list parts = onnx_inputs(n);
  const int_list widths = onnx_ints(n, "inputdimensions");
  if (!onnx_check_count(n, "inputdimensions", widths.count, parts.count)) return;
  for (int i = 0; i < parts.count; i++) {
    value *x = op_cast(g, parts.items[i], WEFT_FLOAT32);
    x = x->rank < 2 ? op_raise_rank(g, x, 2) : merge_axes(g, x, 1, x->rank);
    const dim width = checked_size(g, widths.items[i], "an item of 'inputdimensions'");
    const dim kept = dim_min(g->dims, size_from_end(x, 1), width);
    x = op_slice_axis(g, x, 1, 0, kept);
    parts.items[i] = pad_axis(g, x, 1, 0, dim_sub(g->dims, width, kept), 0);
  }
  onnx_set_output(n, 0, op_concat(g, parts, 1));
}

const onnx_operator ml_feature_operators[] = {
    {"ArrayFeatureExtractor", import_array_feature_extractor, 1},
    {"Binarizer", import_binarizer, 1},
    {"FeatureVectorizer", import_feature_vectorizer, 1},
    {"Imputer", import_imputer, 1},
    {"Normalizer", import_normalizer, 1},
    {"Scaler", import_scaler, 1},
    {0},
};
