/* Attention as exporters spell it. Masks are random, so short rows are often masked in full. */
#include <float.h>
#include <math.h>

#include "graph/decompose.h"
#include "support/rewrites.h"

enum { HEADS = 4, DEPTH = 8 };

typedef struct {
  dim batch, rows, columns;
  value *query, *key, *values;
} operands;

static value *heads_of(trial *t, data_type type, dim batch, dim length, dim heads) {
  value *x = trial_input(t, type, INTS(batch, length, heads * DEPTH));
  return op_swap_axes(t->graph, op_reshape(t->graph, x, INTS(batch, length, heads, DEPTH)), 1, 2);
}

static operands make_operands(trial *t, data_type type, dim key_heads) {
  operands o = {trial_symbol(t, 0), trial_symbol(t, 1), trial_symbol(t, 2)};
  o.query = heads_of(t, type, o.batch, o.rows, HEADS);
  o.key = heads_of(t, type, o.batch, o.columns, key_heads);
  o.values = heads_of(t, type, o.batch, o.columns, key_heads);
  return o;
}

static value *transposed(graph *g, value *x) {
  return op_swap_axes(g, x, x->rank - 2, x->rank - 1);
}

static value *attend(graph *g, value *scores, value *values) {
  return op_matmul(g, op_softmax(g, scores, scores->rank - 1), values);
}

static value *random_mask(trial *t, const operands *o) {
  return trial_input_in(t, WEFT_BOOL, INTS(o->batch, 1, o->rows, o->columns), 0, 1);
}

static value *masked(trial *t, const operands *o, value *scores, double fill) {
  return op_where(t->graph, random_mask(t, o), scores, scalar_like(t->graph, scores, fill));
}

static value *mask_bias(trial *t, const operands *o, double fill) {
  return masked(t, o, scalar_like(t->graph, o->query, 0), fill);
}

static void scaled(trial *t, int variant) {
  graph *g = t->graph;
  operands o = make_operands(t, WEFT_FLOAT32, HEADS);
  value *query = variant & 1 ? times(g, o.query, 0.6) : o.query;
  value *key = transposed(g, variant & 2 ? over(g, o.key, 1.5) : o.key);
  value *scores = op_matmul(g, query, variant == 4 ? times(g, key, -0.7) : key);
  trial_output(t, attend(g, variant & 4 ? over(g, scores, 3) : scores, o.values));
}

static void test_scale_anywhere(void **state) {
  (void)state;
  for (int i = 0; i < 8; i++) EXPECT(scaled, i, "attention=1 matmul=0 mul=0 div=0");
}

static value *mask_form(trial *t, const operands *o, value *s, int variant) {
  graph *g = t->graph;
  value *positions = float_input(t, INTS(HEADS, o->rows, o->columns));
  switch (variant) {
  case 0:
    return op_add(g, s, mask_bias(t, o, -INFINITY));
  case 1:
    return op_add(g, mask_bias(t, o, -FLT_MAX), op_add(g, s, positions));
  case 2:
    return masked(t, o, s, -INFINITY);
  case 3:
    return op_where(g, random_mask(t, o), scalar_like(g, s, -FLT_MAX), s);
  case 4:
    return op_add(g, masked(t, o, s, -FLT_MAX), mask_bias(t, o, -FLT_MAX));
  case 5:
    return masked(t, o, op_add(g, s, positions), -1e9);
  case 6:
    return masked(t, o, masked(t, o, s, -INFINITY), -3);
  case 7:
    return masked(t, o, masked(t, o, s, -2), -2);
  case 8:
    return times(g, op_sub(g, masked(t, o, s, -2), positions), -0.5);
  case 9:
    return op_max(g, op_add(g, s, mask_bias(t, o, -INFINITY)), scalar_like(g, s, -FLT_MAX));
  default:
    return op_add(g, s, float_input(t, INTS(o->columns)));
  }
}

static void masks(trial *t, int variant) {
  graph *g = t->graph;
  operands o = make_operands(t, WEFT_FLOAT32, HEADS);
  value *scores = op_matmul(g, o.query, transposed(g, o.key));
  value *weights = op_softmax(g, mask_form(t, &o, scores, variant / 2), 3);
  if (variant % 2)
    weights = op_where(g, op_is_nan(g, weights), scalar_like(g, weights, 0), weights);
  trial_output(t, op_matmul(g, weights, o.values));
}

static void test_masks_with_and_without_guard(void **state) {
  (void)state;
  for (int i = 0; i < 22; i++) EXPECT(masks, i, "attention=1 softmax=0 isNaN=0");
}

enum { PADDED = 1, FINITE = 2, CACHED = 4, STRICT = 8, AS_BIAS = 16 };

static void causal(trial *t, int variant) {
  graph *g = t->graph;
  operands o = make_operands(t, WEFT_FLOAT32, HEADS);
  value *queries = op_iota(g, WEFT_INT64, o.rows), *keys = op_iota(g, WEFT_INT64, o.columns);
  if (variant & CACHED) queries = op_add(g, queries, op_dims(g, WEFT_INT64, NO_INTS, &o.batch));
  queries = op_unsqueeze(g, queries, 1);
  value *visible =
      variant & STRICT ? op_greater(g, queries, keys) : op_lesser_or_equal(g, keys, queries);
  if (variant & PADDED)
    visible = op_logical_and(g, trial_input_in(t, WEFT_BOOL, INTS(o.batch, 1, 1, o.columns), 0, 1),
                             visible);
  value *scores = op_matmul(g, o.query, transposed(g, o.key));
  value *fill = scalar_like(g, scores, variant & FINITE ? -FLT_MAX : -INFINITY);
  scores = variant & AS_BIAS
               ? op_add(g, scores, op_where(g, visible, scalar_like(g, scores, 0), fill))
               : op_where(g, visible, scores, fill);
  trial_output(t, attend(g, scores, o.values));
}

static void test_causal_masks_become_the_option(void **state) {
  (void)state;
  for (int i = 0; i < 2 * AS_BIAS; i++) {
    bool may_hide_a_row = (i & FINITE) && (i & (PADDED | STRICT));
    EXPECT(causal, i, may_hide_a_row ? "attention=1 range=2" : "attention=1 range=0");
  }
}

static value *with_leading(graph *g, value *x, int_list leading) {
  dim shape[MAX_RANK];
  memcpy(shape, leading.items, (size_t)leading.count * sizeof(dim));
  memcpy(shape + leading.count, x->shape + x->rank - 2, 2 * sizeof(dim));
  return op_reshape(g, x, (int_list){leading.count + 2, shape});
}

static void reshaped(trial *t, int variant) {
  graph *g = t->graph;
  operands o = make_operands(t, WEFT_FLOAT32, HEADS);
  int_list flat = INTS(dim_mul(g->dims, o.batch, HEADS)), whole = INTS(o.batch, HEADS);
  int_list split = INTS(o.batch, 2, HEADS / 2);
  int_list product = variant < 2 ? flat : variant == 2 ? whole : split;
  value *key = transposed(g, with_leading(g, o.key, product));
  value *scores = op_matmul(g, with_leading(g, o.query, product), key);
  if (variant == 1) scores = op_add(g, with_leading(g, scores, whole), mask_bias(t, &o, -FLT_MAX));
  if (variant >= 2)
    scores =
        op_add(g, with_leading(g, scores, split), float_input(t, INTS(2, 1, o.rows, o.columns)));
  trial_output(t, attend(g, with_leading(g, scores, product), with_leading(g, o.values, product)));
}

static void broadcast(trial *t, int variant) {
  graph *g = t->graph;
  dim batch = trial_symbol(t, 0);
  int_list shapes[] = {INTS(5, DEPTH), INTS(batch, 5, DEPTH), INTS(batch, 3, 5, DEPTH)};
  value *query = float_input(t, shapes[variant]), *key = float_input(t, shapes[0]);
  value *values = float_input(t, shapes[variant == 1 ? 1 : 0]);
  value *scores = op_matmul(g, query, transposed(g, key));
  if (variant == 1) scores = op_add(g, scores, float_input(t, INTS(2, 1, 1, 5)));
  trial_output(t, attend(g, scores, values));
}

static void test_other_ranks(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) EXPECT(reshaped, i, "attention=1 matmul=0");
  for (int i = 0; i < 3; i++) EXPECT(broadcast, i, "attention=1 matmul=0");
}

/* Axis 2 repeats each head in turn, as the operator does; axis 1 repeats the whole list. */
static value *repeat(graph *g, value *x, int axis) {
  const dim *shape = x->shape;
  value *repeated = op_expand(g, op_unsqueeze(g, x, axis), INTS(shape[0], 2, 2, shape[2], DEPTH));
  return op_reshape(g, repeated, INTS(shape[0], HEADS, shape[2], DEPTH));
}

static void grouped(trial *t, int axis) {
  graph *g = t->graph;
  operands o = make_operands(t, WEFT_FLOAT32, 2);
  value *key = times(g, transposed(g, repeat(g, o.key, axis)), 0.5);
  trial_output(t, attend(g, op_matmul(g, o.query, key), repeat(g, o.values, axis)));
}

static void test_grouped_heads(void **state) {
  (void)state;
  EXPECT(grouped, 2, "attention=1 expand=0");
  EXPECT(grouped, 1, "attention=1 expand=2");
}

static void with_casts(trial *t, int variant) {
  graph *g = t->graph;
  data_type own = variant ? WEFT_FLOAT32 : WEFT_FLOAT16,
            other = variant ? WEFT_FLOAT16 : WEFT_FLOAT32;
  operands o = make_operands(t, own, HEADS);
  value *scores = op_cast(g, op_matmul(g, o.query, transposed(g, o.key)), other);
  value *weights = op_softmax(g, masked(t, &o, scores, -INFINITY), 3);
  trial_output(t, op_matmul(g, op_cast(g, weights, own), o.values));
}

static void test_softmax_may_be_wider_but_not_narrower(void **state) {
  (void)state;
  EXPECT(with_casts, 0, "attention=1", .absolute = 3e-3);
  EXPECT(with_casts, 1, "attention=0", .absolute = 3e-3);
}

static void near_miss(trial *t, int variant) {
  graph *g = t->graph;
  operands o = make_operands(t, WEFT_FLOAT32, HEADS);
  value *scores = op_matmul(g, o.query, transposed(g, o.key));
  if (variant == 0) scores = op_tanh(g, scores);
  if (variant == 1) scores = op_sub(g, float_input(t, INTS(o.columns)), scores);
  if (variant == 2) scores = op_where(g, random_mask(t, &o), scores, float_input(t, INTS(1)));
  if (variant == 3) scores = op_clamp(g, plus(g, scores, 1), -1, INFINITY);
  value *weights = op_softmax(g, scores, variant == 4 ? 2 : 3);
  if (variant == 5) trial_output(t, weights);
  if (variant == 6)
    weights = op_where(g, op_is_nan(g, weights), scalar_like(g, weights, 1), weights);
  trial_output(t, op_matmul(g, weights, o.values));
}

static void test_near_misses(void **state) {
  (void)state;
  for (int i = 0; i < 7; i++) EXPECT(near_miss, i, "attention=0 softmax=1");
}

/* The optimised runs are built from the decomposition, and the reference run from the operator. */
static int builds;

static void decomposed(trial *t, int variant) {
  graph *g = t->graph;
  operands o = make_operands(t, WEFT_FLOAT32, variant & 1 ? 2 : HEADS);
  value_list inputs = VALUES(o.query, o.key, o.values, variant & 2 ? mask_bias(t, &o, -4) : NULL,
                             variant & 4 ? random_mask(t, &o) : NULL, NULL);
  attention_options options = {0.4, -INFINITY, variant & 8, dim_sub(g->dims, o.columns, o.rows),
                               true};
  bool is_reference = builds++ == 0;
  trial_output(t, is_reference ? graph_op(g, OP_ATTENTION, inputs, &options)
                               : decompose(g, OP_ATTENTION, inputs, &options));
}

static void test_decomposition_equals_the_operator(void **state) {
  (void)state;
  for (int i = 0; i < 16; i++) {
    builds = 0;
    EXPECT(decomposed, i, "attention=1 softmax=0 matmul=0");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_scale_anywhere),
      cmocka_unit_test(test_masks_with_and_without_guard),
      cmocka_unit_test(test_causal_masks_become_the_option),
      cmocka_unit_test(test_other_ranks),
      cmocka_unit_test(test_grouped_heads),
      cmocka_unit_test(test_softmax_may_be_wider_but_not_narrower),
      cmocka_unit_test(test_near_misses),
      cmocka_unit_test(test_decomposition_equals_the_operator),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
