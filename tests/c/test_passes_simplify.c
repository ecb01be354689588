/* Folding, merging, lowering and widening. */
#include <math.h>

#include "backends/cpu/product/target.h"
#include "graph/ops/sampling.h"
#include "graph/ops/selection.h"
#include "passes/passes.h"
#include "support/rewrites.h"

static value *integer(graph *g, dim x) {
  return op_dims(g, WEFT_INT64, NO_INTS, &x);
}

static value *identity_form(trial *t, value *x, int variant) {
  graph *g = t->graph;
  switch (variant) {
  case 0:
    return op_identity(g, over(g, plus(g, times(g, x, 1), 0), 1));
  case 1:
    return op_sub(g, scalar_like(g, x, 0), op_div(g, scalar_like(g, x, 1), x));
  case 2:
    return op_min(g, op_max(g, op_relu(g, x), scalar_like(g, x, -1)), scalar_like(g, x, 0.5));
  case 3:
    return op_clamp(g, op_clamp(g, x, -0.5, -0.25), 0, 1);
  case 4:
    return op_max(g, x, scalar_like(g, x, NAN));
  case 5:
    return op_add(g, raised(g, x, 3), raised(g, x, -1));
  case 6:
    return raised(g, x, 0.5);
  case 7:
    return op_cast(g, op_cast(g, x, WEFT_FLOAT64), WEFT_FLOAT32);
  case 8:
    return op_cast(g, op_cast(g, x, WEFT_FLOAT16), WEFT_FLOAT32);
  case 9:
    return op_sub(g, op_exp(g, times(g, x, 2)), op_abs(g, op_exp(g, times(g, x, 2))));
  case 10:
    return op_sub(g, times(g, x, 2), times(g, x, 3));
  case 11:
    return op_swap_axes(g, op_swap_axes(g, op_neg(g, op_swap_axes(g, x, 0, 2)), 0, 1), 1, 2);
  case 12:
    return op_add(g, op_gather(g, x, integer(g, -2), 1), op_gather(g, x, integer(g, 99), 1));
  case 13:
    return op_gather(g, x, op_dims(g, WEFT_INT64, INTS(2), (dim[]){3, 4}), 1);
  case 14:
    return op_concat(g, VALUES(op_slice_axis(g, x, 1, 2, 0), x), 1);
  case 15:
    return op_exp(g, op_expand(g, op_slice_axis(g, x, 1, 0, 1), shape_of(x)));
  default:
    return op_unsqueeze(g, op_reduce(g, OP_REDUCE_SUM, x, INTS(1), false), 1);
  }
}

static void identities(trial *t, int variant) {
  trial_output(t, identity_form(t, float_input(t, INTS(trial_symbol(t, 0), 4, 6)), variant));
}

static void test_identities(void **state) {
  (void)state;
  static const char *const expected[] = {"add=0 mul=0 div=0",
                                         "sub=1 div=1",
                                         "clamp=1 relu=0 max=0 min=0",
                                         "clamp=1",
                                         "max=1",
                                         "pow=0",
                                         "pow=1",
                                         "cast=0",
                                         "cast=2",
                                         "exp=1 mul=1",
                                         "mul=2",
                                         "transpose=1",
                                         "gather=0 slice=2",
                                         "gather=1",
                                         "concat=0",
                                         "expand=1",
                                         "reshape=0"};
  for (int i = 0; i < COUNT_OF(expected); i++) EXPECT(identities, i, expected[i], .specials = true);
}

static void gather_symbolic(trial *t, int index) {
  value *x = float_input(t, INTS(trial_symbol(t, 2), 3));
  trial_output(t, op_gather(t->graph, x, integer(t->graph, index), 0));
}

static void test_gather_clamps_to_a_symbolic_size(void **state) {
  (void)state;
  for (int index = -3; index <= 3; index++) EXPECT(gather_symbolic, index, "gather=0 slice=1");
}

static value *through_floats(graph *g, value *sizes, int variant) {
  value *x = op_cast(g, sizes, WEFT_FLOAT32);
  switch (variant) {
  case 0:
    return op_floor(g, times(g, x, 1.5));
  case 1:
    return op_concat(g, VALUES(op_ceil(g, over(g, x, 3)), over(g, plus(g, x, -4), 3)), 0);
  case 2:
    return op_floor(g, plus(g, over(g, plus(g, x, -3), 7), 1));
  case 3:
    return times(g, over(g, x, 7), 7);
  default:
    return times(g, x, 0.7);
  }
}

static const op_id integer_ops[] = {OP_ADD,         OP_SUB,
                                    OP_MUL,         OP_DIV,
                                    OP_MOD,         OP_REMAINDER,
                                    OP_MIN,         OP_MAX,
                                    OP_EQUAL,       OP_NOT_EQUAL,
                                    OP_LESSER,      OP_LESSER_OR_EQUAL,
                                    OP_GREATER,     OP_GREATER_OR_EQUAL,
                                    OP_LOGICAL_AND, OP_LOGICAL_OR,
                                    OP_LOGICAL_XOR};

static value *shape_of_input(trial *t) {
  value *x = float_input(t, INTS(trial_symbol(t, 0), 5, trial_symbol(t, 1)));
  return op_dims(t->graph, WEFT_INT64, INTS(x->rank), x->shape);
}

static void size_arithmetic(trial *t, int variant) {
  graph *g = t->graph;
  value *a = op_unsqueeze(g, op_sub(g, shape_of_input(t), integer(g, 2)), 1);
  value *b = op_dims(g, WEFT_INT64, INTS(4), (dim[]){-2, 0, 3, dim_add(g->dims, t->symbols[0], 1)});
  trial_output(t, op_binary(g, integer_ops[variant], a, b));
}

static value *size_form(trial *t, value *sizes, int variant) {
  graph *g = t->graph;
  value *shifted = op_sub(g, sizes, integer(g, 2));
  switch (variant) {
  case 0:
    return op_concat(
        g, VALUES(op_slice_axis(g, sizes, 0, 1, 2), op_abs(g, shifted), op_neg(g, sizes)), 0);
  case 1:
    return op_gather(g, sizes, op_dims(g, WEFT_INT32, INTS(2), (dim[]){-1, 0}), 0);
  case 2:
    return op_where(g, op_cast(g, shifted, WEFT_BOOL), sizes, integer(g, INT64_MAX));
  case 3:
    return op_reduce(g, OP_REDUCE_PRODUCT, op_clamp(g, sizes, 1, 4), INTS(0), false);
  case 4:
    return graph_op(g, OP_CUMULATIVE_SUM, VALUES(op_cast(g, sizes, WEFT_INT32)),
                    &(cumulative_sum_options){0, true, true});
  case 5:
    return op_cast(g, op_mul(g, shifted, integer(g, 100)), WEFT_UINT8);
  case 6:
    return op_add(g, sizes, integer(g, INT64_MAX));
  default:
    return op_concat(
        g, VALUES(sizes, graph_constant(g, WEFT_INT64, 1, (dim[]){1}, &(int64_t){DIM_UNBOUND + 1})),
        0);
  }
}

static void size_movement(trial *t, int variant) {
  trial_output(t, size_form(t, shape_of_input(t), variant));
}

static void size_rounding(trial *t, int variant) {
  trial_output(t,
               op_cast(t->graph, through_floats(t->graph, shape_of_input(t), variant), WEFT_INT64));
}

static void test_sizes_fold_where_that_is_exact(void **state) {
  (void)state;
  for (int i = 0; i < COUNT_OF(integer_ops); i++)
    EXPECT(size_arithmetic, i, "dims=1 reshape=0 sub=0");
  for (int i = 0; i < 5; i++)
    EXPECT(size_movement, i, "dims=1 concat=0 gather=0 where=0 reduceProduct=0 cumulativeSum=0");
  EXPECT(size_movement, 5, "cast=1");
  EXPECT(size_movement, 6, "add=1");
  EXPECT(size_movement, 7, "concat=1");
  for (int i = 0; i < 5; i++)
    EXPECT(size_rounding, i, i < 3 ? "dims=1 cast=0" : "cast=2",
           .sizes = {{1, 2}, {3, 10}, {0, 29}, {61, 17}});
}

static value *weight_form(trial *t, int_list shape, int variant) {
  graph *g = t->graph;
  int_list by_axis = variant % 2 ? INTS(shape.items[0], 1) : INTS(1, shape.items[1]);
  value *scale = trial_constant_in(t, WEFT_FLOAT32, by_axis, 0.001, 0.002);
  if (variant < 4) {
    data_type type = variant < 2 ? WEFT_INT8 : WEFT_UINT8;
    value *bytes = trial_constant(t, type, shape);
    return graph_op(g, OP_DEQUANTIZE_LINEAR, VALUES(bytes, scale, trial_constant(t, type, by_axis)),
                    NULL);
  }
  if (variant < 6) return op_mul(g, op_swap_axes(g, float_constant(t, shape), 0, 1), scale);
  if (variant < 8)
    return op_cast(g, trial_constant(t, variant % 2 ? WEFT_FLOAT16 : WEFT_BFLOAT16, shape),
                   WEFT_FLOAT32);
  value *first = op_swap_axes(g, float_constant(t, shape), 0, 1);
  return op_add(g, first, float_constant(t, shape));
}

static void weights(trial *t, int variant) {
  value *x = float_input(t, INTS(trial_symbol(t, 0), 72));
  trial_output(t, op_matmul(t->graph, x, weight_form(t, INTS(72, 72), variant)));
}

static void test_large_constants_are_computed_once(void **state) {
  (void)state;
  for (int i = 0; i < 9; i++) EXPECT(weights, i, "dequantizeLinear=0 cast=0 mul=0 add=0");
}

/* A filter under weight normalisation along one of its axes, or else a product of constants. */
static void normalized_weights(trial *t, int variant) {
  graph *g = t->graph;
  value *w = float_constant(t, INTS(35, 7, 19));
  if (variant < 3) {
    const dim others[] = {variant == 0 ? 1 : 0, variant == 2 ? 1 : 2};
    const reduce_options options = {.axes = {2, others}, .keep_dimensions = true};
    w = op_div(g, w, graph_op(g, OP_REDUCE_L2, VALUES(w), &options));
  } else {
    w = op_matmul(g, w, float_constant(t, INTS(19, 67)));
  }
  trial_output(t, op_add(g, float_input(t, shape_of(w)), w));
}

static void test_arithmetic_on_weights_is_folded(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) {
    EXPECT(normalized_weights, i, "reduceL2=0 div=0 matmul=0", .absolute = 1e-5);
  }
}

static void test_views_of_weights_are_not_copied(void **state) {
  (void)state;
  trial t = {0};
  assert_ok(graph_create(&t.graph));
  graph *g = t.graph;
  g->fold = passes_fold_small;
  value *w = float_constant(&t, INTS(72, 80));
  gemm_options options = {1, 1, .b_transpose = true};
  trial_output(&t, graph_op(g, OP_GEMM, VALUES(float_input(&t, INTS(2, 80)), w), &options));
  trial_output(&t, op_exp(g, op_expand(g, graph_scalar(g, WEFT_FLOAT32, 1), INTS(4096, 4096))));
  assert_ok(passes_optimize(g, &cpu_target));
  const node *product = value_made_by(g->outputs.items[0].value, OP_MATMUL);
  assert_ptr_equal(value_made_by(product->inputs.items[1], OP_TRANSPOSE)->inputs.items[0], w);
  assert_non_null(value_made_by(g->outputs.items[1].value, OP_EXPAND));
  graph_destroy(g);
}

static void cells(trial *t, int variant) {
  bool is_lstm = variant == 0;
  dim batch = trial_symbol(t, 0), hidden = 3, rows = (is_lstm ? 4 : 3) * hidden;
  value *inputs[8] = {float_input(t, INTS(batch, 5)), float_constant(t, INTS(rows, 5)),
                      float_constant(t, INTS(rows, hidden)), float_input(t, INTS(batch, hidden))};
  int count = 4;
  if (is_lstm) inputs[count++] = float_input(t, INTS(batch, hidden));
  for (int i = 0; i < 2; i++) inputs[count++] = float_constant(t, INTS(rows));
  if (is_lstm) inputs[count++] = float_constant(t, INTS(3 * hidden));
  recurrent_options options = {.hidden_size = hidden, .layout = 1};
  value_list states = graph_apply(t->graph, is_lstm ? OP_LSTM_CELL : OP_GRU_CELL,
                                  (value_list){count, inputs}, &options);
  for (int i = 0; i < states.count; i++) trial_output(t, states.items[i]);
}

static void test_cells_become_layers(void **state) {
  (void)state;
  EXPECT(cells, 0, "lstm=1");
  EXPECT(cells, 1, "gru=1");
}

static void halves(trial *t, int variant) {
  graph *g = t->graph;
  value *x =
      trial_input(t, variant % 2 ? WEFT_BFLOAT16 : WEFT_FLOAT16, INTS(trial_symbol(t, 0), 8));
  value *sum = plus(g, x, 100);
  switch (variant / 2) {
  case 0:
    trial_output(t, op_tanh(g, op_swap_axes(g, times(g, x, 0.5), 0, 1)));
    break;
  case 1:
    trial_output(t, op_concat(g, VALUES(x, op_slice_axis(g, x, 1, 2, 3)), 1));
    break;
  case 2:
    trial_output(t, plus(g, op_cast(g, sum, WEFT_FLOAT32), -100));
    break;
  default:
    trial_output(t, op_equal(g, sum, plus(g, times(g, x, 0.5), 100)));
    break;
  }
}

static void test_widening(void **state) {
  (void)state;
  for (int i = 0; i < 2; i++) {
    EXPECT(halves, i, "cast=2", .absolute = 4e-3);
    EXPECT(halves, 2 + i, "cast=0");
    EXPECT(halves, 4 + i, "cast=3");
    EXPECT(halves, 6 + i, "cast=5");
  }
}

static void exact_readers(trial *t, int variant) {
  graph *g = t->graph;
  value *x =
      trial_input(t, variant % 2 ? WEFT_BFLOAT16 : WEFT_FLOAT16, INTS(trial_symbol(t, 0), 64));
  value *sum = plus(g, x, 100); /* which rounds many elements to one */
  if (variant / 2 == 0) {
    trial_output(t, graph_op(g, OP_BIT_CAST, VALUES(sum), &(cast_options){WEFT_UINT16}));
  } else {
    value_list top = graph_apply(g, OP_TOP_K, VALUES(sum), &(top_k_options){32, 1, true});
    trial_output(t, graph_result(g, top, 1));
  }
}

static void test_bits_and_ranks_are_those_of_rounded_values(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) EXPECT(exact_readers, i, i < 2 ? "bitCast=1" : "topK=1");
}

static void test_read_dims_stays_ahead_and_labels_stay(void **state) {
  (void)state;
  trial t = {0};
  assert_ok(graph_create(&t.graph));
  graph *g = t.graph;
  value *sizes = trial_input(&t, WEFT_INT64, INTS(1)), *x = float_input(&t, INTS(4));
  dim first = op_read_dims(g, sizes).items[0];
  op_read_dims(g, op_identity(g, sizes));
  g->label = "gate";
  value *part = op_slice_axis(g, x, 0, 0, first);
  trial_output(&t, op_mul(g, part, op_sigmoid(g, part)));
  assert_ok(passes_optimize(g, &cpu_target));
  const op_id expected[] = {OP_READ_DIMS, OP_READ_DIMS, OP_SLICE, OP_SILU};
  assert_int_equal(g->nodes.count, COUNT_OF(expected));
  for (int i = 0; i < COUNT_OF(expected); i++) assert_int_equal(g->nodes.items[i]->op, expected[i]);
  assert_string_equal(g->nodes.items[3]->label, "gate");
  graph_destroy(g);
}

static void test_vast_work_on_few_bytes_is_not_done_at_load(void **state) {
  (void)state;
  trial t = {0};
  assert_ok(graph_create(&t.graph));
  graph *g = t.graph;
  g->fold = passes_fold_small;
  value *empty = float_constant(&t, INTS(1, 0, 1 << 20, 1 << 20));
  trial_output(&t, graph_op(g, OP_CONV2D, VALUES(empty, empty), NULL));
  value_list regions = VALUES(float_constant(&t, INTS(1, 1, 4, 4)), float_constant(&t, INTS(1, 4)),
                              trial_constant_in(&t, WEFT_INT64, INTS(1), 0, 0));
  roi_pool_options options = {.height = 64, .width = 64, .scale = 1, .samples = INT16_MAX};
  trial_output(&t, graph_op(g, OP_ROI_POOL, regions, &options));
  assert_ok(passes_optimize(g, &cpu_target));
  assert_int_equal(count_nodes(g, OP_CONV2D), 1);
  assert_int_equal(count_nodes(g, OP_ROI_POOL), 1);
  graph_destroy(g);
}

static void test_a_long_chain_needs_no_stack(void **state) {
  (void)state;
  enum { LENGTH = 30000 };
  trial t = {0};
  assert_ok(graph_create(&t.graph));
  graph *g = t.graph;
  value *x = float_input(&t, INTS(6, 4));
  for (int i = 0; i < LENGTH; i++)
    x = op_tanh(g, op_reshape(g, op_swap_axes(g, x, 0, 1), INTS(6, 4)));
  trial_output(&t, op_where(g, graph_scalar(g, WEFT_BOOL, 0), x, g->inputs.items[0].value));
  trial_output(&t, op_neg(g, x));
  assert_ok(passes_optimize(g, &cpu_target));
  assert_int_equal(count_nodes(g, OP_TANH), LENGTH);
  graph_destroy(g);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_identities),
      cmocka_unit_test(test_gather_clamps_to_a_symbolic_size),
      cmocka_unit_test(test_sizes_fold_where_that_is_exact),
      cmocka_unit_test(test_large_constants_are_computed_once),
      cmocka_unit_test(test_arithmetic_on_weights_is_folded),
      cmocka_unit_test(test_views_of_weights_are_not_copied),
      cmocka_unit_test(test_cells_become_layers),
      cmocka_unit_test(test_widening),
      cmocka_unit_test(test_bits_and_ranks_are_those_of_rounded_values),
      cmocka_unit_test(test_read_dims_stays_ahead_and_labels_stay),
      cmocka_unit_test(test_vast_work_on_few_bytes_is_not_done_at_load),
      cmocka_unit_test(test_a_long_chain_needs_no_stack),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
