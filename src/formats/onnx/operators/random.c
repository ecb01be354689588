/* Operators that draw random numbers. */
#include "formats/onnx/operators/compose.h"
#include "graph/ops/numerical.h"

static number read_seed(onnx_node *n) {
  const attribute_proto *seed = onnx_attribute(n, "seed", ONNX_FLOAT);
  return seed ? REAL_NUMBER(seed->real) : (number){0};
}

static value *draw(graph *g, data_type type, int_list shape, bool normal, number seed) {
  return graph_op(g, OP_RANDOM_NUMBERS, (value_list){0},
                  &(random_options){type, shape, normal, seed});
}

/* The variant is whether the distribution is normal. */
static void set_random_output(onnx_node *n, data_type type, int_list shape) {
  graph *g = n->graph;
  double offset = onnx_real(n, n->variant ? "mean" : "low", 0);
  double scale = n->variant ? onnx_real(n, "scale", 1) : onnx_real(n, "high", 1) - offset;
  value *y = draw(g, onnx_type(n, "dtype", type), shape, n->variant, read_seed(n));
  onnx_set_output(n, 0, add_number(g, mul_number(g, y, scale), offset));
}

static void import_random(onnx_node *n) {
  onnx_require_attribute(n, "shape");
  set_random_output(n, WEFT_FLOAT32, onnx_ints(n, "shape"));
}

static void import_random_like(onnx_node *n) {
  value *x = onnx_input(n, 0);
  set_random_output(n, x->type, shape_of(x));
}

/* True with the given probability, which broadcasts to `shape`. */
static value *toss(graph *g, value *probability, int_list shape, number seed) {
  return op_lesser(g, draw(g, WEFT_FLOAT32, shape, false, seed),
                   op_cast(g, probability, WEFT_FLOAT32));
}

static void import_bernoulli(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  value *y = toss(g, x, shape_of(x), read_seed(n));
  onnx_set_output(n, 0, op_cast(g, y, onnx_type(n, "dtype", x->type)));
}

/* How many of each row's `ascending` numbers each of that row's `drawn` reaches, by halving. */
static value *count_reached(graph *g, value *ascending, value *drawn) {
  const dim size = ascending->shape[1];
  value *last = size_scalar(g, WEFT_INT64, dim_sub(g->dims, size, 1));
  value *count = op_fill(g, WEFT_INT64, shape_of(drawn), 0);
  int64_t stride = 1;
  while (2 * stride < (dim_is_static(size) ? size : INT32_MAX)) stride *= 2;
  for (; stride > 0; stride /= 2) {
    value *probe = op_min(g, add_number(g, count, (double)(stride - 1)), last);
    value *bound = graph_op(g, OP_GATHER_ELEMENTS, VALUES(ascending, probe), &(axis_options){1});
    count = op_where(g, op_greater_or_equal(g, drawn, bound), add_number(g, probe, 1), count);
  }
  return op_min(g, count, last); /* rounding may leave the last number under 1 */
}

/* A sample is the number of classes whose running probability a uniform draw reaches. */
static void import_multinomial(onnx_node *n) {
  graph *g = n->graph;
  value *x = op_cast(g, onnx_ranked_input(n, 0, 2, 2), WEFT_FLOAT64);
  dim samples = onnx_int_in(n, "sample_size", 1, 0, INT32_MAX);
  value *running =
      graph_op(g, OP_CUMULATIVE_SUM, VALUES(op_softmax(g, x, 1)), &(cumulative_sum_options){1});
  value *drawn = draw(g, WEFT_FLOAT64, INTS(x->shape[0], samples), false, read_seed(n));
  onnx_set_output(n, 0,
                  op_cast(g, count_reached(g, running, drawn), onnx_type(n, "dtype", WEFT_INT32)));
}

static void import_dropout(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *ratio = onnx_optional_scalar(n, 1);
  const attribute_proto *seed = onnx_attribute(n, "seed", ONNX_INT);
  if (n->opset < 12) onnx_ignore(n, "ratio");
  if (n->opset < 7) onnx_int_in(n, "is_test", 1, 1, 1);
  value *kept = op_fill(g, n->opset < 10 ? x->type : WEFT_BOOL, shape_of(x), 1);
  if (onnx_known_int(n, 2, false)) {
    value *share = ratio ? add_number(g, op_neg(g, ratio), 1) : scalar_like(g, x, 0.5);
    kept = toss(g, share, shape_of(x), seed ? SIGNED_NUMBER(seed->integer) : (number){0});
    x = op_div(g, op_mul(g, x, op_cast(g, kept, x->type)), op_cast(g, share, x->type));
  }
  onnx_set_output(n, 0, x);
  onnx_set_output(n, 1, kept);
}

const onnx_operator onnx_random_operators[] = {
    {"Bernoulli", import_bernoulli, 15},
    {"Dropout", import_dropout, 1},
    {"Multinomial", import_multinomial, 7},
    {"RandomNormal", import_random, 1, true},
    {"RandomNormalLike", import_random_like, 1, true},
    {"RandomUniform", import_random, 1, false},
    {"RandomUniformLike", import_random_like, 1, false},
    {0},
};
