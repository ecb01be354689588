/* The CPU's steps that pick elements by their values, against the reference evaluator. */
#include <math.h>

#include "base/integer.h"
#include "graph/ops/selection.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

enum { MOST_ITEMS = 20000 };

static data_type any_type(trial *t) {
  return TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT32, WEFT_FLOAT32, WEFT_FLOAT32, WEFT_FLOAT16,
                    WEFT_BFLOAT16, WEFT_FLOAT64, WEFT_INT64, WEFT_UINT64, WEFT_INT32, WEFT_UINT32,
                    WEFT_INT16, WEFT_INT8, WEFT_UINT8);
}

enum { SCATTERED, TIED, RISING, FALLING, EQUAL, ANY_BITS, PATTERNS };

/* An input in one of the orders that ranking treats differently. */
static value *patterned_input(trial *t, data_type type, int_list shape) {
  static const double rare[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0};
  static int64_t data[MOST_ITEMS];
  int64_t count;
  assert_int_equal(shape_count(shape.count, shape.items, &count), WEFT_OK);
  assert_in_range(count, 0, MOST_ITEMS);
  const int64_t pattern = between(t, 0, PATTERNS - 1), rarity = TRIAL_PICK(t, 3, 50, MOST_ITEMS);
  for (int64_t i = 0; i < count; i++) {
    const double values[PATTERNS] = {[SCATTERED] = (double)between(t, -100000, 100000) / 7,
                                     [TIED] = (double)between(t, -2, 2),
                                     [RISING] = (double)(i - 50),
                                     [FALLING] = (double)(count - i) / 3,
                                     [EQUAL] = 1};
    element_set_real(type, data, i,
                     between(t, 0, rarity) ? values[pattern] : rare[between(t, 0, 5)]);
  }
  for (size_t i = 0; pattern == ANY_BITS && i < type_bytes(type, count); i++) {
    ((uint8_t *)data)[i] = (uint8_t)TRIAL_PICK(t, 0, 1, 0x7F, 0x80, 0xFF);
  }
  return trial_input_data(t, type, shape, data);
}

static void output_all(trial *t, op_id op, value_list inputs, const void *options) {
  value_list results = graph_apply(t->graph, op, inputs, options);
  for (int i = 0; i < results.count; i++) trial_output(t, results.items[i]);
}

static void add_top_k(trial *t, int_list shape, int axis, dim k) {
  value *x = patterned_input(t, any_type(t), shape);
  output_all(t, OP_TOP_K, VALUES(x),
             &(top_k_options){min_i64(k, x->shape[axis]), axis, between(t, 0, 1)});
}

static void build_any_axis(trial *t) {
  dim shape[MAX_RANK];
  const int rank = (int)between(t, 1, 3);
  add_top_k(t, trial_shape(t, rank, 4000, shape), (int)between(t, 0, rank - 1),
            TRIAL_PICK(t, 1, 2, 3, 8, 16, 17, 40, 999));
}

static void build_short_lines(trial *t) {
  add_top_k(t, INTS(TRIAL_PICK(t, 4, 7, 63, 65, 130), between(t, 1, 20), TRIAL_PICK(t, 1, 1, 2, 5)),
            1, between(t, 1, 17));
}

static void build_long_lines(trial *t) {
  const dim size = TRIAL_PICK(t, 95, 97, 193, 385, 4095, 4097, 9000), lines = between(t, 1, 2);
  const dim k = TRIAL_PICK(t, 1, 5, 33, 100, 600, MOST_ITEMS);
  if (between(t, 0, 3)) {
    add_top_k(t, INTS(lines, lines == 1 ? size * 2 : size), 1, k);
  } else {
    add_top_k(t, INTS(size, lines), 0, k);
  }
}

static void build_unique(trial *t) {
  const dim length = TRIAL_PICK(t, 0, 1, 1, 1, 1, 2, 5), size = TRIAL_PICK(t, 0, 1, 9, 200, 1500);
  output_all(t, OP_UNIQUE, VALUES(patterned_input(t, any_type(t), INTS(size, length))),
             &(unique_options){.sorted = between(t, 0, 1)});
}

static void build_non_zero(trial *t) {
  dim shape[MAX_RANK];
  const int_list sizes = trial_shape(t, (int)between(t, 0, 4), 6000, shape);
  output_all(t, OP_NON_ZERO,
             VALUES(between(t, 0, 3) ? patterned_input(t, any_type(t), sizes)
                                     : trial_input(t, WEFT_BOOL, sizes)),
             NULL);
}

/* Whole coordinates put overlaps right at the threshold. */
static void build_suppression(trial *t) {
  graph *g = t->graph;
  const dim batch = between(t, 1, 2), classes = between(t, 1, 3);
  const dim size = TRIAL_PICK(t, 0, 1, 15, 17, 70, 700);
  value *boxes = trial_input_in(t, WEFT_FLOAT32, INTS(batch, size, 4), TRIAL_PICK(t, -9, 3), 9);
  if (between(t, 0, 1)) boxes = op_round_even(g, boxes);
  value *scores = patterned_input(t, WEFT_FLOAT32, INTS(batch, classes, size));
  value *limit = graph_scalar(g, WEFT_INT64, TRIAL_PICK(t, 0, 1, 5, 16, 17, 9999));
  value *overlap = graph_scalar(g, WEFT_FLOAT32, TRIAL_PICK(t, 0, 1, 2, 4) / 4.0);
  value *least = between(t, 0, 1) ? graph_scalar(g, WEFT_FLOAT32, TRIAL_PICK(t, -1, 0, 1)) : NULL;
  output_all(t, OP_NON_MAX_SUPPRESSION, VALUES(boxes, scores, limit, overlap, least),
             &(suppression_options){.centered = between(t, 0, 1)});
}

static void build_symbolic(trial *t) {
  const dim rows = trial_symbol(t, 0), columns = trial_symbol(t, 1);
  value *x = op_round_even(t->graph, trial_input_in(t, WEFT_FLOAT32, INTS(rows, columns), -3, 3));
  output_all(t, OP_TOP_K, VALUES(x),
             &(top_k_options){dim_min(t->graph->dims, rows, columns), 1, true});
  output_all(t, OP_UNIQUE, VALUES(x), &(unique_options){.sorted = true});
  output_all(t, OP_NON_ZERO, VALUES(x), NULL);
}

/* With no image, so that it takes no memory. */
static void build_many_boxes(trial *t) {
  graph *g = t->graph;
  const dim rows = trial_symbol(t, 0), columns = trial_symbol(t, 1);
  const dim size = dim_mul(g->dims, rows, columns);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(0, rows, columns, 4));
  value *scores = op_reshape(g, x, INTS(0, 4, size));
  output_all(t, OP_NON_MAX_SUPPRESSION,
             VALUES(op_reshape(g, x, INTS(0, size, 4)), scores, graph_scalar(g, WEFT_INT64, 5),
                    graph_scalar(g, WEFT_FLOAT32, 0.5), NULL),
             &(suppression_options){0});
}

static void top_k(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_any_axis, .uses = "top k"}, 60);
  trial_check_seeds((trial_spec){build_short_lines}, 40);
  trial_check_seeds((trial_spec){build_long_lines}, 70);
}

static void unique(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_unique, .uses = "unique"}, 60);
}

static void non_zero(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_non_zero, .uses = "non-zero"}, 50);
}

static void suppression(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_suppression, .specials = true}, 40);
  trial_check_seeds((trial_spec){build_suppression, .uses = "suppress boxes"}, 60);
}

static void changing_and_empty_sizes(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_symbolic, .sizes = {{3, 500}, {0, 4}, {40, 0}, {70, 3}, {17, 33}}}, 1);
}

static void an_axis_may_outgrow_32_bits(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_many_boxes, .uses = "suppress boxes",
                                 .sizes = {{3, 5}, {1 << 16, 1 << 16}, {2, 2}}},
                    1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(top_k),
      cmocka_unit_test(unique),
      cmocka_unit_test(non_zero),
      cmocka_unit_test(suppression),
      cmocka_unit_test(changing_and_empty_sizes),
      cmocka_unit_test(an_axis_may_outgrow_32_bits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
