/* Activations and normalisations in the spellings of several exporters, and their near misses. */
#include <math.h>
#include <stdio.h>

#include "graph/decompose.h"
#include "support/rewrites.h"

static value *activation_input(trial *t) {
  return trial_input_in(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), 24), -5, 5);
}

static value *gelu_form(trial *t, value *x, int variant) {
  graph *g = t->graph;
  value *error = op_unary(g, OP_ERF, variant % 2 ? times(g, x, M_SQRT1_2) : over(g, x, M_SQRT2));
  switch (variant) {
  case 0:
    return times(g, op_mul(g, x, plus(g, error, 1)), 0.5);
  case 1:
    return op_mul(g, times(g, x, 0.5), plus(g, error, 1));
  case 2:
    return op_mul(g, times(g, plus(g, error, 1), 0.5), x);
  case 3:
    return op_mul(g, x, plus(g, times(g, error, 0.5), 0.5));
  case 4:
    return over(g, op_mul(g, op_mul(g, x, activation_input(t)), plus(g, error, 1)), 2);
  case 5:
    return op_mul(g, x, plus(g, error, 1.01));
  case 6:
    return op_mul(g, x, plus(g, op_unary(g, OP_ERF, times(g, x, 0.7)), 1));
  default:
    return op_mul(g, activation_input(t), plus(g, error, 1));
  }
}

static void gelu(trial *t, int variant) {
  trial_output(t, gelu_form(t, activation_input(t), variant));
}

static void test_gelu(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) EXPECT(gelu, i, "gelu=1 erf=0 mul=0");
  EXPECT(gelu, 4, "gelu=1 erf=0");
  for (int i = 5; i < 8; i++) EXPECT(gelu, i, "gelu=0 erf=1");
}

static value *gated_form(graph *g, value *x, int variant) {
  value *half = times(g, x, 0.5);
  switch (variant) {
  case 0:
    return decompose(g, OP_GELU_TANH, VALUES(x), NULL);
  case 1:
  case 2: {
    value *cubic = times(g, raised(g, x, 3), variant == 1 ? 0.044715 : 0.05);
    return op_mul(g, half, plus(g, op_tanh(g, times(g, op_add(g, x, cubic), 0.7978845608)), 1));
  }
  case 3: {
    value *inner = plus(g, op_mul(g, times(g, x, 0.044715), x), 1);
    return op_mul(g, half, plus(g, op_tanh(g, op_mul(g, times(g, x, 0.7978845608), inner)), 1));
  }
  case 4:
    return decompose(g, OP_SILU, VALUES(x), NULL);
  case 5:
    return op_div(g, x, plus(g, op_exp(g, op_neg(g, x)), 1));
  case 6:
    return op_mul(g, x, op_sigmoid(g, times(g, x, 1.702)));
  case 7:
    return over(g, op_mul(g, x, op_clamp(g, plus(g, x, 3), 0, 6)), 6);
  case 8:
    return op_mul(g, x,
                  times(g, op_min(g, op_relu(g, plus(g, x, 3)), scalar_like(g, x, 6)), 0.16666667));
  case 9:
  case 10: {
    alpha_beta_options line = {variant == 9 ? 1.0 / 6 : 0.2, 0.5};
    return op_mul(g, graph_op(g, OP_HARD_SIGMOID, VALUES(x), &line), x);
  }
  default:
    return op_mul(g, x, op_clamp(g, plus(g, x, 3), 0, 5));
  }
}

static void gated(trial *t, int variant) {
  trial_output(t, gated_form(t->graph, activation_input(t), variant));
}

static void test_gated_activations(void **state) {
  (void)state;
  static const char *const expected[] = {
      "geluTanh=1 mul=0",  "geluTanh=1 mul=0",  "geluTanh=0",  "geluTanh=1 mul=0",
      "silu=1 mul=0",      "silu=1 div=0",      "silu=0",      "hardSwish=1 mul=0 div=0",
      "hardSwish=1 mul=0", "hardSwish=1 mul=0", "hardSwish=0", "hardSwish=0"};
  for (int i = 0; i < COUNT_OF(expected); i++) EXPECT(gated, i, expected[i]);
}

/* The operator beside its own parts, which become the same node once they are recognised. */
static void formula_and_operator(trial *t, int op) {
  value *x = activation_input(t);
  trial_output(t, decompose(t->graph, (op_id)op, VALUES(x), NULL));
  trial_output(t, op_unary(t->graph, (op_id)op, x));
}

static void test_every_formula_is_recognized(void **state) {
  (void)state;
  for (int op = 0; op < OP_COUNT; op++) {
    if (!op_get(op)->formula) continue;
    char expected[64];
    snprintf(expected, sizeof expected, "%s=1 mul=0", op_get(op)->name);
    EXPECT(formula_and_operator, op, expected);
  }
}

static void softmax(trial *t, int variant) {
  graph *g = t->graph;
  value *x = float_input(t, INTS(trial_symbol(t, 0), 3, 9));
  value *shifted = op_sub(g, x, op_reduce(g, OP_REDUCE_MAX, x, INTS(variant == 2 ? 1 : 2), true));
  value *e = op_exp(g, shifted);
  value *spelled = op_div(g, e, op_reduce(g, OP_REDUCE_SUM, e, INTS(2), true));
  trial_output(t, variant == 1 ? op_softmax(g, shifted, 2) : spelled);
}

static void test_softmax(void **state) {
  (void)state;
  EXPECT(softmax, 0, "softmax=1 reduceMax=0", .specials = true);
  EXPECT(softmax, 1, "softmax=1 reduceMax=0", .specials = true);
  EXPECT(softmax, 2, "softmax=0");
}

static value *mean_of(graph *g, value *x, dim axis) {
  return op_reduce(g, OP_REDUCE_MEAN, x, INTS(axis), true);
}

static value *root_mean_square(graph *g, value *x, dim axis) {
  return op_sqrt(g, plus(g, mean_of(g, raised(g, x, 2), axis), 1e-3));
}

static value *norm_form(trial *t, value *x, int variant) {
  graph *g = t->graph;
  value *scale = float_constant(t, INTS(16)), *bias = float_constant(t, INTS(16));
  value *mean = mean_of(g, x, 2), *centered = op_sub(g, x, mean);
  value *root = root_mean_square(g, op_sub(g, x, mean), 2);
  value *k = op_mul(g, op_reciprocal(g, root), scale);
  switch (variant) {
  case 0:
    return op_add(g, op_mul(g, op_div(g, centered, root), scale), bias);
  case 1:
    return op_add(g, op_mul(g, x, k), op_sub(g, bias, op_mul(g, mean, k)));
  case 2:
    return op_add(g, op_mul(g, x, k), op_add(g, op_mul(g, op_neg(g, mean), k), bias));
  case 3:
    return op_add(g, bias, op_div(g, op_mul(g, scale, centered), root));
  case 4:
    return op_mul(g, scale,
                  op_mul(g, x, op_div(g, scalar_like(g, x, 1), root_mean_square(g, x, 2))));
  case 5:
    return op_mul(g, x, raised(g, plus(g, mean_of(g, op_mul(g, x, x), 2), 1e-6), -0.5));
  case 6:
    return decompose_rms_normalization(g, VALUES(x, scale, bias),
                                       &(layer_norm_options){INTS(2), 1e-5});
  case 7:
    return op_div(g, centered, root_mean_square(g, centered, 1));
  case 8:
    return op_div(g, x, root);
  case 9:
    return op_div(g, x, plus(g, op_sqrt(g, mean_of(g, raised(g, x, 2), 2)), 0.1));
  case 10:
    return op_mul(g, op_div(g, centered, root), float_constant(t, INTS(4, 1)));
  default:
    return op_mul(g, op_add(g, op_div(g, centered, root), bias), scale);
  }
}

static void norm(trial *t, int variant) {
  trial_output(t, norm_form(t, float_input(t, INTS(trial_symbol(t, 0), 4, 16)), variant));
}

static void test_normalizations(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) EXPECT(norm, i, "layerNormalization=1 mul=0 add=0 reduceMean=0");
  for (int i = 4; i < 7; i++) EXPECT(norm, i, "rmsNormalization=1 mul=0 add=0 reduceMean=0");
  EXPECT(norm, 7, "layerNormalization=0 rmsNormalization=1 sub=1");
  for (int i = 8; i < 10; i++) EXPECT(norm, i, "layerNormalization=0 rmsNormalization=0");
  for (int i = 10; i < 12; i++) EXPECT(norm, i, "layerNormalization=1 mul=1 add=0");
}

static void unsorted_axes(trial *t, int variant) {
  graph *g = t->graph;
  value *x = float_input(t, INTS(3, trial_symbol(t, 0), 4, 5));
  value *scale = float_constant(t, INTS(5, 3, 4)), *bias = float_constant(t, INTS(5, 3, 4));
  layer_norm_options options = {INTS(3, 0, 2), 1e-5};
  value *fused = graph_op(g, OP_RMS_NORMALIZATION, VALUES(x, scale, bias), &options);
  trial_output(t,
               variant ? decompose_rms_normalization(g, VALUES(x, scale, bias), &options) : fused);
}

static void test_parameters_follow_unsorted_axes(void **state) {
  (void)state;
  for (int i = 0; i < 2; i++) EXPECT(unsorted_axes, i, "rmsNormalization=1 mul=0 add=0");
}

/* Each factor is a float16, but their product is not. */
static void scaled_twice(trial *t, int variant) {
  (void)variant;
  graph *g = t->graph;
  value *x = trial_input_in(t, WEFT_FLOAT16, INTS(trial_symbol(t, 0), 8), -0.5, 0.5);
  trial_output(t, op_mul(g, times(g, times(g, x, 256), 256), op_sigmoid(g, x)));
}

static void test_a_coefficient_must_fit_its_type(void **state) {
  (void)state;
  EXPECT(scaled_twice, 0, "silu=0", .absolute = 2e-3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_gelu),
      cmocka_unit_test(test_gated_activations),
      cmocka_unit_test(test_every_formula_is_recognized),
      cmocka_unit_test(test_softmax),
      cmocka_unit_test(test_normalizations),
      cmocka_unit_test(test_parameters_follow_unsorted_axes),
      cmocka_unit_test(test_a_coefficient_must_fit_its_type),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
