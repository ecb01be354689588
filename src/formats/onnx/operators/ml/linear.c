/* Linear models and support vector machines. */
#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "formats/onnx/operators/ml/common.h"
#include "graph/ops/classical.h"

static value *counted_floats(onnx_node *n, const char *name, int64_t count) {
  onnx_check_count(n, name, onnx_reals(n, name).count, (int)count);
  return ml_floats(n, name);
}

static value *linear_scores(onnx_node *n, int64_t count) {
  value *y = ml_project(n->graph, ml_rows(n, WEFT_FLOAT32), ml_matrix(n, "coefficients", count));
  if (onnx_reals(n, "intercepts").count == 0) return y;
  return op_add(n->graph, y, counted_floats(n, "intercepts", count));
}

static void import_linear_regressor(onnx_node *n) {
  value *y = linear_scores(n, onnx_int_in(n, "targets", 1, 1, INT32_MAX));
  onnx_set_output(n, 0, ml_transform(n->graph, y, ml_post_transform(n)));
}

static void import_linear_classifier(onnx_node *n) {
  graph *g = n->graph;
  onnx_ignore(n, "multi_class"); /* how it was trained; `post_transform` has the consequence */
  value *labels = ml_labels(n, "classlabels_ints");
  const ml_post post = ml_post_transform(n);
  const dim classes = size_from_end(labels, 1);
  if (classes == 2 && onnx_reals(n, "intercepts").count == 1) {
    value *y = linear_scores(n, 1);
    ml_set_classes(n, labels, ml_class_above(g, y, 0), ml_two_scores(g, y, post, false));
  } else {
    value *y = linear_scores(n, classes);
    ml_set_classes(n, labels, ml_top_class(g, y), ml_transform(g, y, post));
  }
}

/* ---- Support vector machines ---- */

enum { KERNEL_LINEAR, KERNEL_POLY, KERNEL_RBF, KERNEL_SIGMOID };

typedef struct {
  int kind;
  double gamma, offset, degree;
} svm_kernel;

static svm_kernel read_kernel(onnx_node *n) {
  int kind = onnx_choice(n, "kernel_type", CHOICES("LINEAR", "POLY", "RBF", "SIGMOID"), 0);
  real_list p = onnx_reals(n, "kernel_params");
  if (p.count == 0 || !onnx_check_count(n, "kernel_params", p.count, 3)) return (svm_kernel){kind};
  return (svm_kernel){kind, p.items[0], p.items[1], p.items[2]};
}

/* Gives the mean of the vectors, and the largest squared distance of one from it. */
static double find_centre(onnx_node *n, real_list vectors, int width, real_list *out_centre) {
  double *centre = onnx_alloc(n, width, sizeof *centre), widest = 0;
  *out_centre = (real_list){centre ? width : 0, centre};
  for (int i = 0; centre && i < vectors.count; i++) {
    centre[i % width] += vectors.items[i] * width / vectors.count;
  }
  for (int i = 0; centre && i < vectors.count; i += width) {
    double square = 0;
    for (int k = 0; k < width; k++) square += pow(vectors.items[i + k] - centre[k], 2);
    widest = fmax(widest, square);
  }
  return widest;
}

/* exp(-gamma |x - v|^2), from |x|^2 - 2 x.v + |v|^2 so that a matrix product does the work. Those
 * terms cancel, so they are measured from the vectors' centre, and in float64 if they are still so
 * large that float32 would lose the exponent's fifth digit. */
static value *radial_kernel(onnx_node *n, value *x, value *vectors, double gamma) {
  graph *g = n->graph;
  if (graph_failed(g)) return x;
  real_list mean;
  double widest = find_centre(n, onnx_reals(n, "support_vectors"), (int)vectors->shape[1], &mean);
  const data_type type = fabs(gamma) * widest > 50 ? WEFT_FLOAT64 : WEFT_FLOAT32;
  value *centre = real_vector(g, type, mean);
  graph_require_equal(g, x->shape[1], vectors->shape[1], "the number of features");
  x = op_sub(g, op_cast(g, x, type), centre);
  vectors = op_sub(g, op_cast(g, vectors, type), centre);
  value *y = op_sub(g, ml_project(g, x, mul_number(g, vectors, 2)),
                    reduce_axis(g, OP_REDUCE_SUM_SQUARE, vectors, 1, false));
  y = op_sub(g, y, reduce_axis(g, OP_REDUCE_SUM_SQUARE, x, 1, true));
  return op_cast(g, op_exp(g, mul_number(g, y, gamma)), WEFT_FLOAT32);
}

/* The kernel of each row with each of `count` support vectors. */
static value *kernel_values(onnx_node *n, value *x, svm_kernel kernel, int64_t count) {
  graph *g = n->graph;
  value *vectors = ml_matrix(n, "support_vectors", count);
  if (kernel.kind == KERNEL_RBF) return radial_kernel(n, x, vectors, kernel.gamma);
  value *y = ml_project(g, x, vectors);
  if (kernel.kind == KERNEL_LINEAR) return y;
  y = add_number(g, mul_number(g, y, kernel.gamma), kernel.offset);
  return kernel.kind == KERNEL_POLY ? op_pow(g, y, scalar_like(g, y, kernel.degree))
                                    : op_tanh(g, y);
}

/* With no support vectors, the coefficients are a linear model's. */
static value *linear_machine(onnx_node *n, value *x, int64_t outputs) {
  onnx_check_count(n, "support_vectors", onnx_reals(n, "support_vectors").count, 0);
  real_list rho = onnx_reals(n, "rho");
  if (rho.count == 0) return counted_floats(n, "rho", 1);
  value *y = ml_project(n->graph, x, ml_matrix(n, "coefficients", outputs));
  return add_number(n->graph, y, rho.items[0]);
}

static void import_svm_regressor(onnx_node *n) {
  graph *g = n->graph;
  const svm_kernel kernel = read_kernel(n);
  const int64_t count = onnx_int_in(n, "n_supports", 0, 0, INT32_MAX);
  value *y = ml_rows(n, WEFT_FLOAT32);
  if (count > 0) {
    value *weights = op_unsqueeze(g, counted_floats(n, "coefficients", count), 1);
    y = op_matmul(g, kernel_values(n, y, kernel, count), weights);
    y = op_add(g, y, counted_floats(n, "rho", 1));
  } else {
    y = linear_machine(n, y, 1);
  }
  if (onnx_flag(n, "one_class", false)) {
    value *inside = op_greater(g, y, scalar_like(g, y, 0));
    y = op_where(g, inside, scalar_like(g, y, 1), scalar_like(g, y, -1));
  }
  onnx_set_output(n, 0, ml_transform(g, y, ml_post_transform(n)));
}

/* Each class meets each other one. Its contests are numbered in the order of its opponents, and
 * after those of the classes before it. Pairs i < j are numbered in row-major order. */
typedef struct {
  int classes, pairs;
  dim *first, *second; /* by pair: its number as a contest of i, and as one of j */
  dim *outcomes;       /* by contest: its pair, plus `pairs` if this class is the j */
} tournament;

static tournament plan_tournament(onnx_node *n, int classes) {
  tournament t = {classes, classes * (classes - 1) / 2};
  t.first = onnx_alloc(n, t.pairs, sizeof(dim));
  t.second = onnx_alloc(n, t.pairs, sizeof(dim));
  t.outcomes = onnx_alloc(n, 2 * (int64_t)t.pairs, sizeof(dim));
  for (int i = 0, pair = 0; i < classes && !graph_failed(n->graph); i++) {
    for (int j = i + 1; j < classes; j++, pair++) {
      t.first[pair] = i * (classes - 1) + j - 1;
      t.second[pair] = j * (classes - 1) + i;
      t.outcomes[t.first[pair]] = pair;
      t.outcomes[t.second[pair]] = t.pairs + pair;
    }
  }
  return t;
}

static value *columns_of(graph *g, value *x, int count, const dim *columns) {
  if (graph_failed(g)) return x;
  return op_gather(g, x, int_vector(g, WEFT_INT64, (int_list){count, columns}), 1);
}

/* A pair's decision sums over the support vectors of its two classes. Each vector has a coefficient
 * for each contest of its class. */
static value *pair_decisions(onnx_node *n, value *kernels, int_list sizes, const tournament *t) {
  graph *g = n->graph;
  const dim vectors = size_from_end(kernels, 1);
  value *weights = ml_matrix(n, "coefficients", t->classes - 1);
  graph_require_equal(g, size_from_end(weights, 1), vectors, "the coefficients for each opponent");
  value **parts = onnx_alloc(n, t->classes, sizeof(value *));
  if (graph_failed(g)) return kernels;
  dim start = 0;
  for (int c = 0; c < t->classes; start += sizes.items[c++]) {
    parts[c] = ml_project(g, op_slice_axis(g, kernels, 1, start, sizes.items[c]),
                          op_slice_axis(g, weights, 1, start, sizes.items[c]));
  }
  value *sums = op_concat(g, (value_list){t->classes, parts}, 1);
  sums =
      op_add(g, columns_of(g, sums, t->pairs, t->first), columns_of(g, sums, t->pairs, t->second));
  return op_add(g, sums, ml_floats(n, "rho"));
}

/* The class that wins most contests. A decision above 0 is for the first of its pair. */
static value *tournament_winner(graph *g, value *decisions, const tournament *t) {
  value *first = op_cast(g, op_greater(g, decisions, scalar_like(g, decisions, 0)), WEFT_FLOAT32);
  value *wins = op_concat(g, VALUES(first, add_number(g, op_neg(g, first), 1)), 1);
  wins = columns_of(g, wins, 2 * t->pairs, t->outcomes);
  wins = reshape_axes(g, wins, 1, 2, INTS(t->classes, t->classes - 1));
  return ml_top_class(g, reduce_axis(g, OP_REDUCE_SUM, wins, 2, false));
}

static void classify_by_pairs(onnx_node *n, value *labels, value *kernels, int_list sizes) {
  graph *g = n->graph;
  const ml_post post = ml_post_transform(n);
  const dim classes = size_from_end(labels, 1);
  if (classes < 2 || classes > MAX_COUPLED_CLASSES) {
    graph_fail(g, WEFT_DATA_ERROR, "it has %" PRId64 " classes, expected 2 to %d", classes,
               MAX_COUPLED_CLASSES);
  }
  if (!onnx_check_count(n, "vectors_per_class", sizes.count, (int)classes) ||
      !onnx_check_count(n, "rho", onnx_reals(n, "rho").count, (int)(classes * (classes - 1) / 2))) {
    return;
  }
  const tournament t = plan_tournament(n, (int)classes);
  value *decisions = pair_decisions(n, kernels, sizes, &t), *scores;
  if (onnx_reals(n, "prob_a").count + onnx_reals(n, "prob_b").count > 0) {
    scores = op_mul(g, decisions, counted_floats(n, "prob_a", t.pairs));
    scores = op_add(g, scores, counted_floats(n, "prob_b", t.pairs));
    scores = graph_op(g, OP_PAIRWISE_COUPLING, VALUES(scores), &(coupling_options){classes});
    scores = ml_transform(g, scores, post);
  } else {
    scores = classes == 2 ? ml_two_scores(g, decisions, post, post == POST_NONE)
                          : ml_transform(g, decisions, post);
  }
  ml_set_classes(n, labels, tournament_winner(g, decisions, &t), scores);
}

/* Of two classes, ONNX Runtime takes the second where either score is high: from 0.5
 * if no coefficient is negative, and else above 0. */
static value *linear_winner(onnx_node *n, value *scores) {
  graph *g = n->graph;
  value *top = ml_top_class(g, scores);
  if (size_from_end(scores, 1) != 2) return top;
  const real_list weights = onnx_reals(n, "coefficients");
  bool margin = false;
  for (int i = 0; i < weights.count; i++) margin |= weights.items[i] < 0;
  value *best = reduce_axis(g, OP_REDUCE_MAX, scores, 1, false);
  value *high = margin ? op_greater(g, best, scalar_like(g, best, 0))
                       : op_lesser_or_equal(g, scalar_like(g, best, 0.5), best);
  return op_where(g, high, scalar_like(g, top, 1), top);
}

static void import_svm_classifier(onnx_node *n) {
  graph *g = n->graph;
  value *x = ml_rows(n, WEFT_FLOAT32), *labels = ml_labels(n, "classlabels_ints");
  const svm_kernel kernel = read_kernel(n);
  const int_list sizes = onnx_ints(n, "vectors_per_class");
  int64_t count = 0;
  for (int i = 0; i < sizes.count; i++) {
    count += clamp_i64(sizes.items[i], 0, INT32_MAX);
    if (sizes.items[i] < 0) graph_fail(g, WEFT_DATA_ERROR, "'vectors_per_class' is negative");
  }
  if (count > 0) {
    classify_by_pairs(n, labels, kernel_values(n, x, kernel, count), sizes);
    return;
  }
  /* These calibrate the decisions of pairs, of which a linear machine makes none. */
  onnx_ignore(n, "prob_a");
  onnx_ignore(n, "prob_b");
  value *y = linear_machine(n, x, size_from_end(labels, 1));
  ml_set_classes(n, labels, linear_winner(n, y), ml_transform(g, y, ml_post_transform(n)));
}

const onnx_operator ml_linear_operators[] = {
    {"LinearClassifier", import_linear_classifier, 1},
    {"LinearRegressor", import_linear_regressor, 1},
    {"SVMClassifier", import_svm_classifier, 1},
    {"SVMRegressor", import_svm_regressor, 1},
    {0},
};
