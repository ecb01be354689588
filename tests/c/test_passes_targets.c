/* The passes follow the target's layout, types and weight forms. */
#include "backends/cpu/product/target.h"
#include "backends/gpu/generator/target.h"
#include "passes/passes.h"
#include "support/rewrites.h"

static graph *optimized(variant_builder *build, int variant, const graph_target *target) {
  trial t = {0};
  assert_ok(graph_create(&t.graph));
  build(&t, variant);
  assert_ok(passes_optimize(t.graph, target));
  return t.graph;
}

static int count_after(variant_builder *build, int variant, const graph_target *target, op_id op) {
  graph *g = optimized(build, variant, target);
  int count = count_nodes(g, op);
  graph_destroy(g);
  return count;
}

static void convolution(trial *t, int type) {
  value *x = trial_input(t, (data_type)type, INTS(1, 4, 5, 5));
  trial_output(t, op_tanh(t->graph, random_conv(t, x, 4, 3, 1)));
}

static void test_layout(void **state) {
  (void)state;
  const graph_target as_given = {0}, channels_last = {.channels_last = true};
  assert_int_equal(count_after(convolution, WEFT_FLOAT32, &as_given, OP_TRANSPOSE), 0);
  assert_int_equal(count_after(convolution, WEFT_FLOAT32, &channels_last, OP_TRANSPOSE), 2);
}

static void test_native_types(void **state) {
  (void)state;
  const graph_target half = {.native_floats = TYPES_FLOAT};
  assert_int_equal(count_after(convolution, WEFT_FLOAT16, &half, OP_CAST), 0);
  assert_int_equal(count_after(convolution, WEFT_BFLOAT16, &half, OP_CAST), 2);
  assert_int_equal(count_after(convolution, WEFT_FLOAT16, &cpu_target, OP_CAST), 2);
}

static value *dequantized(trial *t, value *levels, int_list scales) {
  return graph_op(t->graph, OP_DEQUANTIZE_LINEAR,
                  VALUES(levels, trial_constant_in(t, WEFT_FLOAT32, scales, 0.001, 0.002),
                         trial_constant_in(t, levels->type, scales, 0, 0)),
                  NULL);
}

static void large_product(trial *t, int type) {
  value *stored = trial_constant(t, (data_type)type, INTS(256, 256));
  value *weights = type_is_half(stored->type) ? op_cast(t->graph, stored, WEFT_FLOAT32)
                                              : dequantized(t, stored, INTS(8, 256));
  trial_output(t, op_matmul(t->graph, float_input(t, INTS(2, 256)), weights));
}

static void test_weight_forms(void **state) {
  (void)state;
  const graph_target plain = {0};
  const struct {
    const graph_target *target;
    int halves, bytes, nibbles; /* 1 if kept */
  } cases[] = {{&plain, 0, 0, 0},
               {&cpu_target, 1, 1, 1},
               {&generator_target, 1, 0, 1},
               {&generator_target_for_tf32, 0, 0, 1}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    const graph_target *target = cases[i].target;
    assert_int_equal(count_after(large_product, WEFT_FLOAT16, target, OP_CAST), cases[i].halves);
    assert_int_equal(count_after(large_product, WEFT_INT8, target, OP_DEQUANTIZE_LINEAR),
                     cases[i].bytes);
    assert_int_equal(count_after(large_product, WEFT_INT4, target, OP_DEQUANTIZE_LINEAR),
                     cases[i].nibbles);
  }
}

/* The matcher takes a bias only if it is a constant: here, once a conversion and a view are folded.
 */
static void quantized_convolution(trial *t, int bias_is_input) {
  value *x = dequantized(t, trial_input(t, WEFT_UINT8, INTS(1, 8, 3, 3)), INTS(1, 1, 1, 1));
  value *filter = dequantized(t, trial_constant(t, WEFT_INT8, INTS(8, 8, 1, 1)), INTS(8, 1, 1, 1));
  value *bias = bias_is_input
                    ? float_input(t, INTS(2, 4))
                    : dequantized(t, trial_constant(t, WEFT_INT32, INTS(2, 4)), INTS(2, 1));
  bias = op_reshape(t->graph, bias, INTS(8));
  trial_output(t, graph_op(t->graph, OP_CONV2D, VALUES(x, filter, bias), NULL));
}

static void test_the_cpu_keeps_just_what_it_can_read(void **state) {
  (void)state;
  EXPECT(quantized_convolution, 0, "dequantizeLinear=2", .avoids = "dequantize");
  EXPECT(quantized_convolution, 1, "dequantizeLinear=1");
}

static bool decline(lowering *l, const node *n) {
  (void)l;
  (void)n;
  return false;
}

static void half_network(trial *t) {
  value *x = random_conv(t, trial_input(t, WEFT_FLOAT16, INTS(1, 32, 4, 4)), 256, 3, 1);
  value *weights = trial_constant_in(t, WEFT_FLOAT16, INTS(4096, 16), -0.02, 0.02);
  trial_output(t, op_matmul(t->graph, op_reshape(t->graph, x, INTS(1, 4096)), weights));
}

/* A trial fails if a step runs on the reference evaluator. */
static void test_what_a_gpu_declines_finds_tuned_kernels(void **state) {
  (void)state;
  static const device_ops ops = {decline, .target = &generator_target};
  device gpu = {&ops, "declining"};
  trial_check(&(trial_spec){half_network, .device = &gpu, .absolute = 2e-3, .relative = 2e-3});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_layout),
      cmocka_unit_test(test_native_types),
      cmocka_unit_test(test_weight_forms),
      cmocka_unit_test(test_the_cpu_keeps_just_what_it_can_read),
      cmocka_unit_test(test_what_a_gpu_declines_finds_tuned_kernels),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
