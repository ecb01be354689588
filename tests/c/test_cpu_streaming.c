/* Products of a few rows in a model so large that they stream their weights from memory. */
#include "base/half.h"
#include "support/instruction_sets.h"

/* Each of its columns is packed as a whole vector, so it fills 32 MiB with little to evaluate. */
static void add_ballast(trial *t) {
  enum { DEPTH = 1 << 20 };
  graph *g = t->graph;
  void *data;
  value *weights = graph_constant_new(g, WEFT_FLOAT32, 3, (dim[]){4, DEPTH / 4, 1}, &data);
  for (int i = 0; i < DEPTH; i++) ((float *)data)[i] = i % 4096 ? 0 : 1.1f;
  trial_output(t, op_matmul(g, trial_input(t, WEFT_FLOAT32, INTS(1, DEPTH / 4)), weights));
}

static value *bfloat16_in_floats(trial *t, dim depth, dim columns) {
  void *data;
  value *weights = graph_constant_new(t->graph, WEFT_FLOAT32, 2, (dim[]){depth, columns}, &data);
  float *w = data;
  random_fill(&t->random, WEFT_FLOAT32, w, depth * columns, -1, 1);
  for (dim i = 0; i < depth * columns; i++) w[i] = bfloat16_to_float(bfloat16_from_double(w[i]));
  return weights;
}

static value *four_bits(trial *t, dim depth, dim columns) {
  value *levels = trial_constant_in(t, WEFT_UINT4, INTS(depth, columns), 0, 15);
  value *scales = trial_constant_in(t, WEFT_FLOAT32, INTS(depth / 32, columns), 0.01, 0.1);
  value *zeros = trial_constant_in(t, WEFT_UINT4, shape_of(scales), 0, 15);
  return graph_op(t->graph, OP_DEQUANTIZE_LINEAR, VALUES(levels, scales, zeros),
                  &(dequantize_options){0});
}

/* The deep ones have two slices, and each has a last panel that is not full. */
static void build_products(trial *t) {
  graph *g = t->graph;
  const dim rows = trial_symbol(t, 0), deep = 800, columns = 197;
  value *x = trial_input(t, WEFT_FLOAT32, INTS(rows, deep));
  value *residual = trial_input(t, WEFT_FLOAT32, INTS(rows, columns));
  value *weights[] = {trial_constant(t, WEFT_FLOAT32, INTS(deep, columns)),
                      bfloat16_in_floats(t, deep, columns), four_bits(t, deep, columns)};
  for (int i = 0; i < COUNT_OF(weights); i++) {
    value *y =
        op_add(g, op_matmul(g, x, weights[i]), trial_constant(t, WEFT_FLOAT32, INTS(columns)));
    trial_output(t, op_abs(g, op_add(g, y, residual)));
  }
  value *batches = trial_input(t, WEFT_FLOAT32, INTS(2, rows, 33));
  trial_output(t, op_matmul(g, batches, trial_constant(t, WEFT_FLOAT32, INTS(2, 33, 130))));
  add_ballast(t);
}

static void streamed_products_are_right(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_products, .absolute = 2e-4, .relative = 1e-5, .uses = "compressed matmul",
                   .sizes = {{1}, {2}, {3}, {4}, {5}, {6}, {13}, {24}}},
      1);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(streamed_products_are_right)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
