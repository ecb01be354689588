#include "support/draws.h"
#include "support/instruction_sets.h"

static void build_tile(trial *t) {
  const dim *columns = t->context;
  value *x = trial_input(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0), 5));
  trial_output(t, op_matmul(t->graph, x, trial_constant(t, WEFT_FLOAT32, INTS(5, *columns))));
}

static void every_tile_shape_is_right(void **state) {
  (void)state;
  for (dim columns = 1; columns <= 131; columns += columns % 8 == 1 ? 6 : 1) {
    trial_check_seeds(
        (trial_spec){build_tile, &columns, .absolute = 1e-5, .steps = 1, .specials = true,
                     .sizes = {{1}, {2}, {3}, {4}, {5}, {13}, {15}, {0, 1}}},
        1);
  }
}

static void build_layer(trial *t) {
  graph *g = t->graph;
  dim rows = TRIAL_PICK(t, 1, 1, 2, 6, 7, 25, 73, 257);
  dim depth = rows < 30 ? TRIAL_PICK(t, 0, 1, 33, 768, 769, 1600) : TRIAL_PICK(t, 1, 17, 40);
  dim columns = TRIAL_PICK(t, 1, 15, 48, 65, 144, rows < 10 ? 333 : 96);
  value *x = trial_input(t, WEFT_FLOAT32, INTS(1, rows, depth));
  value *w = random_bool(&t->random)
                 ? random_weights(t, INTS(depth, columns))
                 : op_swap_axes(g, random_weights(t, INTS(columns, depth)), 0, 1);
  trial_output(t, random_tail(t, op_matmul(g, x, w)));
}

static void a_layer_and_its_tail_are_one_step(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_layer, .absolute = 3e-4, .relative = 1e-5, .steps = 1}, 80);
}

static void build_batched(trial *t) {
  graph *g = t->graph;
  dim rows = TRIAL_PICK(t, 1, 7, 30), depth = TRIAL_PICK(t, 1, 9, 64),
      columns = TRIAL_PICK(t, rows == 1 ? 2 : 1, 17, 70);
  dim a_outer = TRIAL_PICK(t, 1, 2), a_inner = TRIAL_PICK(t, 1, 3), b_outer = TRIAL_PICK(t, 1, 2);
  dim b_inner = TRIAL_PICK(t, 1, 3);
  value *a =
      op_swap_axes(g, trial_input(t, WEFT_FLOAT32, INTS(a_outer, rows, a_inner, depth)), 1, 2);
  value *b = random_bool(&t->random)
                 ? random_weights(t, INTS(b_outer, b_inner, depth, columns))
                 : op_transpose(g, random_weights(t, INTS(b_outer, columns, b_inner, depth)),
                                INTS(0, 2, 3, 1));
  trial_output(t, random_tail(t, op_matmul(g, a, b)));
}

static void batches_broadcast_and_are_read_through_transposes(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_batched, .absolute = 5e-5, .uses = "matmul"}, 60);
}

static void build_large_weights(trial *t) {
  graph *g = t->graph;
  value *x = trial_input(t, WEFT_FLOAT32, INTS(2, 700));
  trial_output(t, op_matmul(g, x, trial_constant(t, WEFT_FLOAT32, INTS(700, 900))));
  value *transposed = op_swap_axes(g, trial_constant(t, WEFT_FLOAT32, INTS(900, 700)), 0, 1);
  trial_output(t, op_matmul(g, x, transposed));
}

static void weights_packed_in_parts_are_whole(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_large_weights, .absolute = 2e-4, .steps = 2}, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_tile_shape_is_right),
      cmocka_unit_test(a_layer_and_its_tail_are_one_step),
      cmocka_unit_test(batches_broadcast_and_are_read_through_transposes),
      cmocka_unit_test(weights_packed_in_parts_are_whole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
