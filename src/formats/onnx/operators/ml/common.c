#include "formats/onnx/operators/ml/common.h"

#include <inttypes.h>
#include <math.h>

#include "formats/onnx/values.h"

value *ml_rows(onnx_node *n, data_type type) {
  return op_cast(n->graph, op_raise_rank(n->graph, onnx_ranked_input(n, 0, 1, 2), 2), type);
}

value *ml_floats(onnx_node *n, const char *name) {
  return real_vector(n->graph, WEFT_FLOAT32, onnx_reals(n, name));
}

value *ml_matrix(onnx_node *n, const char *name, int64_t rows) {
  onnx_require_attribute(n, name);
  const int count = onnx_reals(n, name).count;
  if (rows < 1 || count == 0 || count % rows != 0) {
    return graph_fail(n->graph, WEFT_DATA_ERROR,
                      "'%s' has %d items, expected a positive multiple of %" PRId64, name, count,
                      rows);
  }
  return op_reshape(n->graph, ml_floats(n, name), INTS(rows, count / rows));
}

value *ml_list(onnx_node *n, const char *name, attribute_kind kind) {
  graph *g = n->graph;
  const attribute_proto *a = onnx_attribute(n, name, kind);
  if (!a) return NULL;
  if (kind == ONNX_TENSOR) {
    value *stored = graph_share_constant(g, a->tensor->constant);
    if (type_bits(stored->type) < 8) {
      return graph_fail(g, WEFT_TYPE_ERROR, "'%s' cannot hold %s", name, type_name(stored->type));
    }
    return constant_reshaped(g, stored, INTS(value_count(g, stored)));
  }
  if (kind == ONNX_FLOATS) return a->reals.count ? real_vector(g, WEFT_FLOAT32, a->reals) : NULL;
  if (kind == ONNX_STRINGS) return a->strings.count ? onnx_strings(n, name) : NULL;
  return a->ints.count ? graph_constant(g, WEFT_INT64, 1, (dim[]){a->ints.count}, a->ints.items)
                       : NULL;
}

value *ml_project(graph *g, value *x, value *matrix) {
  graph_require_equal(g, size_from_end(x, 1), size_from_end(matrix, 1), "the number of features");
  return op_matmul(g, x, op_swap_axes(g, matrix, 0, 1));
}

ml_post ml_post_transform(onnx_node *n) {
  return (ml_post)onnx_choice(n, "post_transform",
                              CHOICES("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"), 0);
}

/* sqrt(2) * erfinv(2p - 1), by Winitzki's approximation, which ONNX's reference uses too. */
static value *probit(graph *g, value *p) {
  const double a = 0.147;
  value *x = add_number(g, mul_number(g, p, 2), -1);
  value *log = op_log(g, op_mul(g, add_number(g, op_neg(g, x), 1), add_number(g, x, 1)));
  value *b = add_number(g, mul_number(g, log, 0.5), 2 / (M_PI * a));
  value *root = op_sqrt(g, op_sub(g, op_mul(g, b, b), mul_number(g, log, 1 / a)));
  return op_mul(g, op_sign(g, x), op_sqrt(g, mul_number(g, op_abs(g, op_sub(g, root, b)), 2)));
}

/* A softmax over the scores that are not zero. */
static value *softmax_zero(graph *g, value *x) {
  value *is_zero = op_lesser_or_equal(g, op_abs(g, x), scalar_like(g, x, 1e-7));
  return op_softmax(g, op_where(g, is_zero, scalar_like(g, x, -INFINITY), x), 1);
}

value *ml_transform(graph *g, value *scores, ml_post post) {
  if (post == POST_PROBIT) return probit(g, scores);
  if (post == POST_NONE || size_from_end(scores, 1) == 1) return scores;
  if (post == POST_LOGISTIC) return op_sigmoid(g, scores);
  return post == POST_SOFTMAX ? op_softmax(g, scores, 1) : softmax_zero(g, scores);
}

value *ml_two_scores(graph *g, value *score, ml_post post, bool margin) {
  /* Unlike a concatenation, this joins the element-wise nodes around it. */
  value *both = op_mul(g, score, real_vector(g, score->type, (real_list){2, (double[]){-1, 1}}));
  if (!margin && post != POST_LOGISTIC) {
    both = op_add(g, both, real_vector(g, score->type, (real_list){2, (double[]){1, 0}}));
  }
  return post == POST_LOGISTIC || post == POST_PROBIT ? ml_transform(g, both, post) : both;
}

value *ml_labels(onnx_node *n, const char *ints_name) {
  value *strings = ml_list(n, "classlabels_strings", ONNX_STRINGS);
  value *ints = ml_list(n, ints_name, ONNX_INTS);
  if (!strings != !ints) return strings ? strings : ints;
  return graph_fail(n->graph, WEFT_DATA_ERROR, "expected either 'classlabels_strings' or '%s'",
                    ints_name);
}

value *ml_top_class(graph *g, value *scores) {
  return graph_op(g, OP_ARG_MAX, VALUES(scores), &(arg_options){1, false, WEFT_INT64});
}

value *ml_class_above(graph *g, value *score, double cut) {
  return op_cast(g, op_greater(g, op_squeeze(g, score, 1), scalar_like(g, score, cut)), WEFT_INT64);
}

static bool counts_from_zero(const value *labels) {
  if (labels->type != WEFT_INT64) return false;
  for (dim i = 0; i < labels->shape[0]; i++) {
    if (element_int(WEFT_INT64, labels->data, i) != i) return false;
  }
  return true;
}

void ml_set_classes(onnx_node *n, value *labels, value *classes, value *scores) {
  onnx_set_output(n, 0,
                  counts_from_zero(labels) ? classes : op_gather(n->graph, labels, classes, 0));
  onnx_set_output(n, 1, op_cast(n->graph, scores, WEFT_FLOAT32));
}
