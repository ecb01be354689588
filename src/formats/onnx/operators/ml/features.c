/* Operators that prepare numeric features. */
#include <math.h>

#include "formats/onnx/operators/ml/common.h"

/* A list of one item, or of one for each feature, shaped to broadcast with `x`. */
static value *for_features(onnx_node *n, const value *x, value *list, const char *name) {
  graph *g = n->graph;
  if (!list) return graph_fail(g, WEFT_DATA_ERROR, "the attribute '%s' is missing", name);
  list = op_cast(g, list, x->type);
  if (size_from_end(list, 1) == 1) return op_reshape(g, list, NO_INTS);
  graph_require_equal(g, size_from_end(x, 1), size_from_end(list, 1), "the number of features");
  return list;
}

static void import_scaler(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  if (x->type != WEFT_FLOAT64) x = op_cast(g, x, WEFT_FLOAT32);
  value *offset = ml_list(n, "offset", ONNX_FLOATS), *scale = ml_list(n, "scale", ONNX_FLOATS);
  if (offset && scale) {
    onnx_check_count(n, "scale", (int)size_from_end(scale, 1), (int)size_from_end(offset, 1));
  }
  if (offset) x = op_sub(g, x, for_features(n, x, offset, "offset"));
  if (scale) x = op_mul(g, x, for_features(n, x, scale, "scale"));
  onnx_set_output(n, 0, op_cast(g, x, WEFT_FLOAT32));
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
  value *x = onnx_input(n, 0), *missing;
  const double real = onnx_real(n, "replaced_value_float", 0);
  const attribute_proto *whole = onnx_attribute(n, "replaced_value_int64", ONNX_INT);
  const bool is_float = type_is_float(x->type);
  if (is_float) {
    missing = isnan(real) ? op_is_nan(g, x) : op_equal(g, x, scalar_like(g, x, real));
  } else {
    const int64_t replaced = whole ? whole->integer : 0;
    missing =
        op_equal(g, op_cast(g, x, WEFT_INT64), graph_constant(g, WEFT_INT64, 0, NULL, &replaced));
  }
  const char *name = is_float ? "imputed_value_floats" : "imputed_value_int64s";
  value *fill = for_features(n, x, ml_list(n, name, is_float ? ONNX_FLOATS : ONNX_INTS), name);
  onnx_set_output(n, 0, op_where(g, missing, fill, x));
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
