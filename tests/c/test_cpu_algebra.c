/* The CPU's determinants, inverses, dot products and rotations, against the reference evaluator.
 */
#include <math.h>

#include "support/draws.h"
#include "support/instruction_sets.h"

/* Far from singular, and with its large elements off the diagonal, which calls for pivoting. */
static value *draw_matrices(trial *t) {
  graph *g = t->graph;
  const data_type type = TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT64);
  const dim size = trial_size(t, 40), count = trial_size(t, 20), shift = between(t, 0, size);
  void *data;
  value *peaks = graph_constant_new(g, type, 2, (dim[]){size, size}, &data);
  for (int64_t k = 0; k < size * size; k++) {
    element_set_real(type, data, k, (k / size + shift) % size == k % size);
  }
  return op_add(g, peaks, trial_input_in(t, type, INTS(count, size, size), -0.05, 0.05));
}

static void build_elimination(trial *t) {
  value *x = draw_matrices(t);
  trial_output(t, op_unary(t->graph, OP_DETERMINANT, x));
  trial_output(t, op_unary(t->graph, OP_INVERSE, x));
}

static void build_odd_determinants(trial *t) {
  static const float singular[] = {1, 2, 2, 4, 0, 0, 0, 0, 0, 1, 0, 3, NAN, 1, 2, 3, 0, 1, NAN, 3};
  value *matrices[] = {trial_input_data(t, WEFT_FLOAT32, INTS(5, 2, 2), singular),
                       trial_input(t, WEFT_FLOAT32, INTS(3, 0, 0))};
  for (int i = 0; i < 2; i++) trial_output(t, op_unary(t->graph, OP_DETERMINANT, matrices[i]));
}

static void elimination(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_elimination, .absolute = 1e-9, .relative = 1e-6,
                                 .uses = "elimination", .allow_reference = true},
                    30);
  trial_check_seeds((trial_spec){build_odd_determinants, .uses = "elimination"}, 1);
}

static void build_dot_products(trial *t) {
  const dim depth = trial_size(t, 200), count = 1 + trial_size(t, 40);
  value *a = trial_input(t, WEFT_FLOAT32, INTS(1, TRIAL_PICK(t, 1, count), 1, depth));
  trial_output(t, op_matmul(t->graph, a, random_weights(t, INTS(count, depth, 1))));
}

static void build_all_pairs(trial *t) {
  value *a = trial_input(t, WEFT_FLOAT32, INTS(3, 1, 1, 20));
  trial_output(t, op_matmul(t->graph, a, trial_input(t, WEFT_FLOAT32, INTS(4, 20, 1))));
}

static void dot_products(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_dot_products, .absolute = 1e-5, .avoids = "matmul"}, 10);
  trial_check_seeds((trial_spec){build_all_pairs, .absolute = 1e-5, .uses = "matmul"}, 1);
}

/* The context is whether the second half is made as a rotation's is. */
static void build_rotation(trial *t) {
  graph *g = t->graph;
  const dim tokens = trial_size(t, 20), heads = between(t, 1, 5), pairs = 1 + trial_size(t, 70);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(tokens, heads, 2 * pairs));
  value *c = trial_input(t, WEFT_FLOAT32, INTS(tokens, 1, pairs));
  value *s = trial_input(t, WEFT_FLOAT32, INTS(pairs));
  value *re = op_slice_axis(g, x, 2, 0, pairs), *im = op_slice_axis(g, x, 2, pairs, pairs);
  value *first =
      op_sub(g, op_mul(g, re, c), random_bool(&t->random) ? op_mul(g, im, s) : op_mul(g, s, im));
  value *terms[] = {op_mul(g, re, s), op_mul(g, c, *(const bool *)t->context ? im : op_neg(g, re))};
  const int lead = (int)between(t, 0, 1), axis = (int)between(t, 0, 2);
  trial_output(t, op_concat(g, VALUES(first, op_add(g, terms[lead], terms[1 - lead])), axis));
}

/* As Transformers writes it. The context is whether the halves are those of the first term. */
static void build_swapped_halves(trial *t) {
  graph *g = t->graph;
  const dim tokens = trial_symbol(t, 0), heads = between(t, 1, 5), pairs = 1 + trial_size(t, 40);
  value *packed = trial_input(t, WEFT_FLOAT32, INTS(tokens, 2, heads, 2 * pairs));
  value *part = op_slice_axis(g, packed, 1, 1, 1);
  value *x = op_reshape(g, part, INTS(tokens, heads, 2 * pairs));
  value *c = trial_input(t, WEFT_FLOAT32, INTS(tokens, 1, 2 * pairs));
  value *s = trial_input(t, WEFT_FLOAT32, INTS(2 * pairs));
  value *re = op_slice_axis(g, x, 2, *(const bool *)t->context ? 0 : 1, pairs);
  value *swapped = op_concat(g, VALUES(op_neg(g, op_slice_axis(g, x, 2, pairs, pairs)), re), 2);
  value *terms[] = {random_bool(&t->random)
                        ? op_mul(g, c, x)
                        : op_reshape(g, op_mul(g, part, op_unsqueeze(g, c, 1)), shape_of(x)),
                    random_bool(&t->random) ? op_mul(g, swapped, s) : op_mul(g, s, swapped)};
  const int lead = (int)between(t, 0, 1);
  trial_output(t, op_add(g, terms[lead], terms[1 - lead]));
}

static void rotation(void **state) {
  (void)state;
  static const bool yes = true, no = false;
  trial_check_seeds((trial_spec){build_rotation, &yes, .absolute = 1e-6, .specials = true,
                                 .steps = 1, .uses = "rotate"},
                    30);
  trial_check_seeds((trial_spec){build_rotation, &no, .absolute = 1e-6, .avoids = "rotate"}, 3);
  trial_check_seeds((trial_spec){build_swapped_halves, &yes, .absolute = 1e-6, .specials = true,
                                 .sizes = {{1}, {9}}, .steps = 1, .uses = "rotate"},
                    20);
  trial_check_seeds(
      (trial_spec){build_swapped_halves, &no, .absolute = 1e-6, .sizes = {{3}}, .avoids = "rotate"},
      3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(elimination),
      cmocka_unit_test(dot_products),
      cmocka_unit_test(rotation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
