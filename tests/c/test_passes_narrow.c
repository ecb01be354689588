/* Products compute only the rows that a later slice or gather reads. */
#include "support/rewrites.h"

enum { HEADS = 2, DEPTH = 4, WIDTH = HEADS * DEPTH, TOKENS = 7 };

static value *linear(trial *t, value *x) {
  graph *g = t->graph;
  value *weights = trial_constant_in(t, x->type, INTS(WIDTH, WIDTH), -0.4, 0.4);
  return op_add(g, op_matmul(g, x, weights), trial_constant(t, x->type, INTS(WIDTH)));
}

/* As Gemm needs it: the tokens and the batch are one axis, in either order. */
static value *flat_linear(trial *t, value *x, bool tokens_first) {
  graph *g = t->graph;
  if (tokens_first) x = op_swap_axes(g, x, 0, 1);
  value *flat = op_reshape(g, x, INTS(dim_product(g->dims, x->shape, 2), WIDTH));
  value *y = op_reshape(g, op_tanh(g, linear(t, flat)), shape_of(x));
  return tokens_first ? op_swap_axes(g, y, 0, 1) : y;
}

static value *heads_of(trial *t, value *x) {
  value *split = op_reshape(t->graph, linear(t, x), INTS(x->shape[0], x->shape[1], HEADS, DEPTH));
  return op_swap_axes(t->graph, split, 1, 2);
}

static value *rotate(trial *t, value *x) {
  graph *g = t->graph;
  value *low = op_slice_axis(g, x, 3, 0, DEPTH / 2);
  value *high = op_slice_axis(g, x, 3, DEPTH / 2, DEPTH / 2);
  value *turned = op_concat(g, VALUES(op_neg(g, high), low), 3);
  return op_add(g, op_mul(g, x, float_input(t, INTS(x->shape[2], DEPTH))),
                op_mul(g, turned, float_input(t, INTS(x->shape[2], DEPTH))));
}

enum { FIRST, LAST, LAST_THREE, STRIDED, AT_INDEX, AT_INDICES, FROM_DATA, PICKS };
enum { CAUSAL = 1, FLAT = 2, DYNAMIC = 4, FORMS = 8 };

/* Six products, of which those for keys and values need all tokens. */
static value *layer(trial *t, int form) {
  graph *g = t->graph;
  if (form & DYNAMIC) t->symbols[1] = dim_symbol(g->dims, "length", 4, MAX_ELEMENTS);
  const dim batch = trial_symbol(t, 0), length = form & DYNAMIC ? t->symbols[1] : TOKENS;
  value *x = float_input(t, INTS(batch, length, WIDTH));
  value *bias = float_input(t, INTS(batch, 1, form & FLAT ? 1 : length, length));
  value *keep = trial_input_in(t, WEFT_BOOL, INTS(length, length), 0, 1);
  value *query = rotate(t, heads_of(t, x)), *key = heads_of(t, x), *values = heads_of(t, x);
  attention_options options = {0.5, -9, .causal = form & CAUSAL};
  value *mixed = graph_op(g, OP_ATTENTION, VALUES(query, key, values, bias, keep), &options);
  mixed = op_reshape(g, op_swap_axes(g, mixed, 1, 2), shape_of(x));
  x = op_add(g, x, form & FLAT ? flat_linear(t, mixed, true) : linear(t, mixed));
  x = graph_op(g, OP_LAYER_NORMALIZATION, VALUES(x, float_constant(t, INTS(WIDTH))),
               &(layer_norm_options){INTS(2), 1e-3});
  value *hidden = form & FLAT ? flat_linear(t, x, false) : op_gelu(g, linear(t, x));
  return op_add(g, x, linear(t, hidden));
}

/* Indices and starts are made last, so they are unknown where the products stand. */
static value *pick(trial *t, value *x, int how) {
  graph *g = t->graph;
  const dim length = x->shape[1];
  switch (how) {
  case FIRST:
  case LAST:
    return op_gather(g, x, graph_scalar(g, WEFT_INT64, how == FIRST ? 0 : -1), 1);
  case LAST_THREE:
    return op_slice_axis(g, x, 1, dim_sub(g->dims, length, 3), 3);
  case STRIDED:
    return graph_op(g, OP_SLICE, VALUES(x),
                    &(slice_options){INTS(0, 1, 0), INTS(x->shape[0], 3, WIDTH), INTS(1, 2, 1)});
  case AT_INDEX:
    return op_gather(g, x, op_neg(g, trial_input_in(t, WEFT_INT64, NO_INTS, -9, 9)), 1);
  case AT_INDICES:
    return op_gather(g, x, op_neg(g, trial_input_in(t, WEFT_INT32, INTS(1, 3), -4, 4)), 1);
  default:
    return op_slice_axis(g, x, 1,
                         op_read_dims(g, trial_input_in(t, WEFT_INT64, INTS(1), 0, 2)).items[0], 2);
  }
}

typedef struct {
  int variant;
  int whole; /* products that still compute more than three rows for each item of the batch */
} narrowing;

static void count_whole_products(const plan *p, const void *context) {
  const graph *g = p->graph;
  assert_optimized(g);
  int64_t *binding = ARENA_NEW(g->memory, int64_t, g->dims->expressions.count);
  for (int i = 0; i < g->dims->expressions.count; i++) binding[i] = TOKENS;
  dim_evaluate(g->dims, binding);
  int whole = 0;
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    if (n->op != OP_MATMUL && n->op != OP_MATMUL_INTEGER) continue;
    const value *product = n->outputs.items[0];
    int64_t count = 1;
    for (int axis = 0; axis < product->rank; axis++)
      count *= dim_value(binding, product->shape[axis]);
    whole += count > (int64_t)3 * TOKENS * WIDTH;
  }
  const narrowing *expected = context;
  if (whole != expected->whole)
    fail_msg("variant %d has %d whole products", expected->variant, whole);
}

static void check(void (*build)(trial *t), int variant, int whole, const char *uses) {
  trial_check(&(trial_spec){build, &(narrowing){variant, whole}, .seed = (uint64_t)variant,
                            .absolute = 1e-4, .relative = 1e-4,
                            .sizes = {{2, 5}, {1, 4}, {0, 6}, {3, 19}}, .allow_reference = true,
                            .uses = uses, .inspect = count_whole_products});
}

static int variant_of(const trial *t) {
  return ((const narrowing *)t->context)->variant;
}

static void picked_layer(trial *t) {
  trial_output(t, pick(t, layer(t, variant_of(t) % FORMS), variant_of(t) / FORMS));
}

static void test_last_layer(void **state) {
  (void)state;
  for (int i = 0; i < PICKS * FORMS; i++) {
    const int how = i / FORMS;
    const bool spreads_mask =
        i & CAUSAL && (how == STRIDED || how == AT_INDEX || how == AT_INDICES);
    check(picked_layer, i, spreads_mask ? 3 : 2, "attention");
  }
}

/* As x[arange(batch), positions] is exported. */
static value *token_of_each_item(trial *t, value *x) {
  graph *g = t->graph;
  value *flat = op_reshape(g, x, INTS(dim_product(g->dims, x->shape, 2), WIDTH));
  return op_gather(g, flat, trial_input_in(t, WEFT_INT64, INTS(x->shape[0]), -4, 3), 0);
}

static void layer_picked_by_item(trial *t) {
  trial_output(t, token_of_each_item(t, layer(t, variant_of(t))));
}

/* An operand or a statistic that follows only the batch, or only the tokens, ends the narrowing. */
static void mixed_items(trial *t) {
  graph *g = t->graph;
  const dim batch = trial_symbol(t, 0);
  value *x = linear(t, float_input(t, INTS(batch, TOKENS, WIDTH)));
  if (variant_of(t) == 0) x = op_add(g, x, float_input(t, INTS(batch, 1, WIDTH)));
  if (variant_of(t) == 1) x = op_add(g, x, float_input(t, INTS(TOKENS, WIDTH)));
  if (variant_of(t) == 2)
    x = graph_op(g, OP_LAYER_NORMALIZATION, VALUES(x), &(layer_norm_options){INTS(0, 2), 1e-3});
  if (variant_of(t) == 3) x = op_matmul(g, x, float_input(t, INTS(batch, WIDTH, WIDTH)));
  trial_output(t, token_of_each_item(t, linear(t, x)));
}

static void test_token_of_each_item(void **state) {
  (void)state;
  check(layer_picked_by_item, 0, 3, "attention");
  check(layer_picked_by_item, CAUSAL | DYNAMIC, 3, "attention");
  check(layer_picked_by_item, FLAT | DYNAMIC, 4, "attention");
  for (int i = 0; i < 4; i++) check(mixed_items, i, 1 + (i == 3), NULL);
}

static void obstacle(trial *t) {
  graph *g = t->graph;
  value *x = linear(t, float_input(t, INTS(trial_symbol(t, 0), TOKENS, WIDTH)));
  switch (variant_of(t)) {
  case 0:
    trial_output(t, x);
    break;
  case 1:
    trial_output(t, pick(t, x, LAST));
    break;
  case 2:
    x = op_softmax(g, x, 1);
    break;
  case 3:
    x = op_sub(g, x, op_reduce(g, OP_REDUCE_MEAN, x, INTS(1), true));
    break;
  case 4:
    x = graph_op(g, OP_RMS_NORMALIZATION, VALUES(x), &(layer_norm_options){INTS(1, 2), 1e-3});
    break;
  case 5:
    x = op_concat(g, VALUES(op_neg(g, x), x), 1);
    break;
  case 6:
    x = op_matmul(g, float_input(t, INTS(TOKENS, TOKENS)), x);
    trial_output(t, pick(t, x, FIRST));
    return;
  case 7: {
    value *scale = op_reduce(g, OP_REDUCE_MAX, op_abs(g, x), INTS(0, 1, 2), true);
    value *zero = op_raise_rank(g, graph_scalar(g, WEFT_INT8, 0), 3);
    value *bytes = graph_op(g, OP_QUANTIZE_LINEAR, VALUES(x, scale, zero), NULL);
    x = graph_op(g, OP_DEQUANTIZE_LINEAR, VALUES(bytes, scale, zero), NULL);
    break;
  }
  default:
    x = op_reshape(g, op_swap_axes(g, x, 1, 2), shape_of(x));
  }
  trial_output(t, pick(t, linear(t, x), FIRST));
}

static void test_stops_where_more_rows_are_read(void **state) {
  (void)state;
  for (int i = 0; i < 9; i++) check(obstacle, i, 1, NULL);
}

/* The second operand has all rows in one run, and one row in the next. */
static void maybe_broadcast(trial *t) {
  value *x = linear(t, float_input(t, INTS(trial_symbol(t, 0), TOKENS, WIDTH)));
  value *other = float_input(t, INTS(trial_symbol(t, 1), WIDTH));
  trial_output(t, pick(t, op_add(t->graph, x, op_exp(t->graph, other)), variant_of(t)));
}

static void test_operand_that_may_broadcast(void **state) {
  (void)state;
  for (int how = 0; how < PICKS; how++) {
    trial_check(&(trial_spec){maybe_broadcast, &(narrowing){how, 0}, .absolute = 1e-5,
                              .sizes = {{2, TOKENS}, {2, 1}}, .allow_reference = true,
                              .inspect = count_whole_products});
  }
}

static value *from_bytes(graph *g, value *bytes, double scale, double zero) {
  value *scales = op_raise_rank(g, graph_scalar(g, WEFT_FLOAT32, scale), bytes->rank);
  value *zeros = op_raise_rank(g, graph_scalar(g, bytes->type, zero), bytes->rank);
  return graph_op(g, OP_DEQUANTIZE_LINEAR, VALUES(bytes, scales, zeros), NULL);
}

static void shared_bytes(trial *t) {
  graph *g = t->graph;
  value *bytes = trial_input(t, WEFT_UINT8, INTS(trial_symbol(t, 0), TOKENS, WIDTH));
  value *x = from_bytes(g, bytes, 0.01, 128);
  for (int i = 0; i < 2; i++) {
    value *weights = trial_constant_in(t, WEFT_INT8, INTS(WIDTH, WIDTH), -60, 60);
    value *y = op_matmul(g, x, from_bytes(g, weights, 0.02, 0));
    trial_output(t, i ? y : pick(t, y, variant_of(t)));
  }
}

static void both_multiply_bytes(const plan *p, const void *context) {
  count_whole_products(p, context);
  assert_int_equal(plan_count_steps(p, "integer gemm"), 2);
}

static void test_products_of_bytes_stay_so(void **state) {
  (void)state;
  for (int how = 0; how < PICKS; how++) {
    trial_check(&(trial_spec){shared_bytes, &(narrowing){how, 1}, .absolute = 1e-4,
                              .sizes = {{2}, {1}}, .allow_reference = true,
                              .inspect = both_multiply_bytes});
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_last_layer),
      cmocka_unit_test(test_token_of_each_item),
      cmocka_unit_test(test_stops_where_more_rows_are_read),
      cmocka_unit_test(test_operand_that_may_broadcast),
      cmocka_unit_test(test_products_of_bytes_stay_so),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
