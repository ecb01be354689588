/* Activations that have attributes or are compositions, and the softmax family. */
#include <math.h>

#include "formats/onnx/operators/compose.h"

static value *activate(graph *g, op_id op, value *x, double alpha, double beta) {
  return graph_op(g, op, VALUES(x), &(alpha_beta_options){alpha, beta});
}

static void import_elu(onnx_node *n) {
  onnx_set_output(n, 0, activate(n->graph, OP_ELU, onnx_input(n, 0), onnx_real(n, "alpha", 1), 0));
}

static void import_leaky_relu(onnx_node *n) {
  double alpha = onnx_real(n, "alpha", 0.01F);
  onnx_set_output(n, 0, activate(n->graph, OP_LEAKY_RELU, onnx_input(n, 0), alpha, 0));
}

static void import_hard_sigmoid(onnx_node *n) {
  double alpha = onnx_real(n, "alpha", 0.2F), beta = onnx_real(n, "beta", 0.5);
  onnx_set_output(n, 0, activate(n->graph, OP_HARD_SIGMOID, onnx_input(n, 0), alpha, beta));
}

/* Selu(x) = gamma * elu(x) */
static void import_selu(onnx_node *n) {
  graph *g = n->graph;
  value *elu = activate(g, OP_ELU, onnx_input(n, 0), onnx_real(n, "alpha", 1.67326319F), 0);
  onnx_set_output(n, 0, mul_number(g, elu, onnx_real(n, "gamma", 1.05070102F)));
}

/* Celu(x) = max(0, x) + min(0, alpha * (exp(x / alpha) - 1)) */
static void import_celu(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  double alpha = onnx_real(n, "alpha", 1);
  value *scaled = op_div(g, x, scalar_like(g, x, alpha));
  value *below =
      alpha > 0 ? activate(g, OP_ELU, scaled, 1, 0) : add_number(g, op_exp(g, scaled), -1);
  value *positive = op_greater(g, x, scalar_like(g, x, 0));
  onnx_set_output(n, 0, op_where(g, positive, x, mul_number(g, below, alpha)));
}

static value *gelu_of_input(onnx_node *n) {
  bool approximate = onnx_choice(n, "approximate", CHOICES("none", "tanh"), 0);
  return op_unary(n->graph, approximate ? OP_GELU_TANH : OP_GELU, onnx_input(n, 0));
}

static void import_gelu(onnx_node *n) {
  onnx_set_output(n, 0, gelu_of_input(n));
}

/* Mish(x) = x * tanh(softplus(x)) */
static void import_mish(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  onnx_set_output(n, 0, op_mul(g, x, op_tanh(g, op_softplus(g, x))));
}

/* Swish(x) = x * sigmoid(alpha * x) */
static void import_swish(onnx_node *n) {
  onnx_set_output(n, 0, swish(n->graph, onnx_input(n, 0), onnx_real(n, "alpha", 1)));
}

/* GeGLU and SwiGLU: an activation of the first input times the second, which has the same shape. */
static void import_gated(onnx_node *n) {
  graph *g = n->graph;
  value *gate = n->variant == OP_GELU ? gelu_of_input(n)
                                      : swish(g, onnx_input(n, 0), onnx_real(n, "alpha", 1));
  value *x = onnx_ranked_input(n, 1, gate->rank, gate->rank);
  for (int axis = 0; axis < x->rank; axis++) {
    graph_require_equal(g, x->shape[axis], gate->shape[axis], "a size of B");
  }
  onnx_set_output(n, 0, op_mul(g, gate, x));
}

static void import_thresholded_relu(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  value *above = op_greater(g, x, scalar_like(g, x, onnx_real(n, "alpha", 1)));
  onnx_set_output(n, 0, op_where(g, above, x, scalar_like(g, x, 0)));
}

static void import_shrink(onnx_node *n) {
  graph *g = n->graph;
  value *input = onnx_input(n, 0);
  value *x = type_is_float(input->type) ? input : op_cast(g, input, WEFT_FLOAT64);
  double bias = onnx_real(n, "bias", 0), lambda = onnx_real(n, "lambd", 0.5);
  value *y = op_where(g, op_greater(g, x, scalar_like(g, x, lambda)), add_number(g, x, -bias),
                      scalar_like(g, x, 0));
  y = op_where(g, op_lesser(g, x, scalar_like(g, x, -lambda)), add_number(g, x, bias), y);
  onnx_set_output(n, 0, op_cast(g, y, input->type));
}

static void import_prelu(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *slope = onnx_input(n, 1);
  if (n->opset < 7 && slope->rank == 1 && x->rank > 1) slope = op_along_axis(g, slope, 1, x->rank);
  onnx_set_output(n, 0, op_binary(g, OP_PRELU, x, slope));
}

static number constant_bound(const value *bound) {
  return value_has_numbers(bound) ? element_number(bound->type, bound->data, 0) : (number){0};
}

static number attribute_bound(onnx_node *n, const char *name) {
  const attribute_proto *bound = onnx_attribute(n, name, ONNX_FLOAT);
  return bound ? REAL_NUMBER(bound->real) : (number){0};
}

/* Clip(x) = min(max(x, low), high), so `high` wins where the bounds cross. */
static void import_clip(onnx_node *n) {
  graph *g = n->graph;
  value *y = onnx_input(n, 0);
  bool as_inputs = n->opset >= 11;
  value *low = as_inputs ? onnx_optional_scalar(n, 1) : NULL;
  value *high = as_inputs ? onnx_optional_scalar(n, 2) : NULL;
  clamp_options bounds = {constant_bound(low), constant_bound(high)};
  if (!as_inputs) bounds = (clamp_options){attribute_bound(n, "min"), attribute_bound(n, "max")};
  if (number_real(bounds.min, -INFINITY) > number_real(bounds.max, INFINITY)) {
    bounds.min = bounds.max;
  }
  if ((!low || value_has_numbers(low)) && (!high || value_has_numbers(high))) {
    y = graph_op(g, OP_CLAMP, VALUES(y), &bounds);
  } else {
    if (low) y = op_max(g, y, low);
    if (high) y = op_min(g, y, high);
  }
  onnx_set_output(n, 0, y);
}

static value *hardmax(graph *g, value *x, int axis) {
  value *best = graph_op(g, OP_ARG_MAX, VALUES(x), &(arg_options){axis, true, WEFT_INT64});
  value_list operands =
      VALUES(op_fill(g, x->type, shape_of(x), 0), best, op_fill(g, x->type, shape_of(best), 1));
  return graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){axis});
}

/* Before opset 13, these work on all the axes from `axis` on at once. */
static void import_along_axis(onnx_node *n, value *(*apply)(graph *g, value *x, int axis)) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  bool merges = n->opset < 13;
  int axis = onnx_axis(n, onnx_int(n, "axis", merges && x->rank > 1 ? 1 : -1), x->rank);
  value *y = apply(g, merges ? merge_axes(g, x, axis, x->rank) : x, axis);
  onnx_set_output(n, 0, op_reshape(g, y, shape_of(x)));
}

static void import_softmax(onnx_node *n) {
  import_along_axis(n, op_softmax);
}

static void import_log_softmax(onnx_node *n) {
  import_along_axis(n, log_softmax);
}

static void import_hardmax(onnx_node *n) {
  import_along_axis(n, hardmax);
}

const onnx_operator onnx_activation_operators[] = {
    {"Celu", import_celu, 12, .widen = true},
    {"Clip", import_clip, 1},
    {"Elu", import_elu, 1},
    {"GeGLU", import_gated, 29, OP_GELU, .widen = true},
    {"Gelu", import_gelu, 20},
    {"HardSigmoid", import_hard_sigmoid, 1},
    {"Hardmax", import_hardmax, 1},
    {"LeakyRelu", import_leaky_relu, 1},
    {"LogSoftmax", import_log_softmax, 1, .widen = true},
    {"Mish", import_mish, 18, .widen = true},
    {"PRelu", import_prelu, 1},
    {"Selu", import_selu, 6, .widen = true},
    {"Shrink", import_shrink, 9, .widen = true},
    {"Softmax", import_softmax, 1},
    {"SwiGLU", import_gated, 28, OP_SILU, .widen = true},
    {"Swish", import_swish, 24, .widen = true},
    {"ThresholdedRelu", import_thresholded_relu, 1, .widen = true},
    {0},
};
