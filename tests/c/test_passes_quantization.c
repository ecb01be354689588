/* Quantised values stay narrow where a consumer can use them so, and only there. */
#include "support/rewrites.h"

static value *convert(graph *g, op_id op, value *x, double scale, double zero) {
  value *scales = op_raise_rank(g, graph_scalar(g, WEFT_FLOAT32, scale), x->rank);
  value *zeros = op_raise_rank(g, graph_scalar(g, WEFT_UINT8, zero), x->rank);
  return graph_op(g, op, VALUES(x, scales, zeros), NULL);
}

static value *dequantized_input(trial *t, int_list shape, double scale) {
  return convert(t->graph, OP_DEQUANTIZE_LINEAR, trial_input(t, WEFT_UINT8, shape), scale, 100);
}

static value *dequantized_weights(trial *t, int_list shape, int_list scaled) {
  value *scale = trial_constant_in(t, WEFT_FLOAT32, scaled, 0.001, 0.002);
  value *zero = trial_constant_in(t, WEFT_INT8, scaled, 0, 0);
  return graph_op(t->graph, OP_DEQUANTIZE_LINEAR,
                  VALUES(trial_constant(t, WEFT_INT8, shape), scale, zero), NULL);
}

static void products(trial *t, int variant) {
  graph *g = t->graph;
  bool convolves = variant % 2;
  int_list shape = convolves ? INTS(trial_symbol(t, 0), 8, 3, 3) : INTS(trial_symbol(t, 0), 8);
  value *x = variant / 2 == 2 ? float_input(t, shape) : dequantized_input(t, shape, 0.01);
  dim outputs = variant / 2 == 1 ? 1 : 8, inputs = 8 / outputs;
  value *w = dequantized_weights(t, (int_list){shape.count, (dim[]){8, 8, 1, 1}},
                                 (int_list){shape.count, (dim[]){outputs, inputs, 1, 1}});
  gemm_options options = {1, 1, .b_transpose = true};
  trial_output(t, convolves ? graph_op(g, OP_CONV2D, VALUES(x, w), NULL)
                            : graph_op(g, OP_GEMM, VALUES(x, w), &options));
}

static void test_weights_of_integer_products_are_spared(void **state) {
  (void)state;
  for (int i = 0; i < 2; i++) {
    EXPECT(products, i, "dequantizeLinear=2");
    EXPECT(products, 2 + i, "dequantizeLinear=1");
    EXPECT(products, 4 + i, "dequantizeLinear=0");
  }
}

/* The output is bytes, so nothing is left to convert just when the pool runs on them. */
static void pooled(trial *t, int variant) {
  graph *g = t->graph;
  double scale = variant == 1 ? -0.5 : 0.5;
  dim margin = variant == 2 ? 3 : 1;
  pool_options options = {INTS(3, 3), INTS(margin, 1, 1, 1), INTS(2, 2)};
  value *x = dequantized_input(t, INTS(trial_symbol(t, 0), 4, 6, 6), scale);
  x = graph_op(g, OP_MAX_POOL2D, VALUES(x), &options);
  trial_output(t, convert(g, OP_QUANTIZE_LINEAR, x, scale, variant == 3 ? 101 : 100));
}

static void test_max_pool_runs_on_bytes(void **state) {
  (void)state;
  EXPECT(pooled, 0, "dequantizeLinear=0 quantizeLinear=0");
  for (int i = 1; i < 4; i++) EXPECT(pooled, i, "dequantizeLinear=1 quantizeLinear=1");
}

static void embedding(trial *t, int variant) {
  int_list shape = INTS(300, 16);
  value *table = variant ? op_cast(t->graph, trial_constant(t, WEFT_FLOAT16, shape), WEFT_FLOAT32)
                         : dequantized_weights(t, shape, INTS(1, 1));
  trial_output(
      t, op_gather(t->graph, table, trial_input(t, WEFT_INT32, INTS(trial_symbol(t, 0), 3)), 0));
}

static void test_embedding_tables_stay_narrow(void **state) {
  (void)state;
  EXPECT(embedding, 0, "gather=1 dequantizeLinear=1");
  EXPECT(embedding, 1, "gather=1 cast=1");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_weights_of_integer_products_are_spared),
      cmocka_unit_test(test_max_pool_runs_on_bytes),
      cmocka_unit_test(test_embedding_tables_stay_narrow),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
