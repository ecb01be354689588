#include "backends/cpu/device.h"
#include "backends/cpu/kernels/map.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

typedef struct {
  op_id op;
  double reach;
} operator_case;

static void build_operator(trial *t) {
  const operator_case *c = t->context;
  value *in[3];
  int count = 0;
  for (const operand_def *def = op_get(c->op)->operands; def->name; def++) {
    in[count++] =
        def->types & TYPES_FLOAT
            ? trial_input_in(t, WEFT_FLOAT32, INTS(trial_symbol(t, 0)), -c->reach, c->reach)
            : trial_input(t, WEFT_BOOL, INTS(trial_symbol(t, 0)));
  }
  trial_output(t, graph_op(t->graph, c->op, (value_list){count, in}, NULL));
}

/* Where a result comes from cancelling, or is a tail that is cut off, only its absolute error is
 * small. */
static double absolute_error(op_id op) {
  if (op == OP_GELU || op == OP_GELU_TANH || op == OP_HARD_SIGMOID || op == OP_HARD_SWISH)
    return 1e-7;
  return op == OP_SIN || op == OP_COS || op == OP_TAN ? 1e-10 : 1e-34;
}

static void each_operator_is_within_a_few_ulp(void **state) {
  (void)state;
  static const double reaches[] = {1e-3, 1, 8, 120, 1e7};
  for (op_id op = 0; op < OP_COUNT; op++) {
    for (int i = 0; cpu_kernels_portable.map->operators[op] && i < COUNT_OF(reaches); i++) {
      trial_check_seeds((trial_spec){build_operator, &(operator_case){op, reaches[i]},
                                     .relative = 1e-6, .absolute = absolute_error(op),
                                     .specials = true, .sizes = {{1}, {15}, {17}, {1500}}},
                        1);
    }
  }
}

static void build_whole_powers(trial *t) {
  graph *g = t->graph;
  value *exponents = op_round_even(g, trial_input_in(t, WEFT_FLOAT32, INTS(500), -9, 9));
  trial_output(t, op_pow(g, trial_input_in(t, WEFT_FLOAT32, INTS(500), -9, 9), exponents));
}

static void negative_numbers_have_whole_powers(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_whole_powers, .relative = 1e-6, .steps = 1}, 1);
}

static value *random_leaf(trial *t, const dim shape[3]) {
  dim own[3];
  for (int axis = 0; axis < 3; axis++) own[axis] = TRIAL_PICK(t, 1, shape[axis], shape[axis]);
  data_type type =
      (data_type)TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT32, WEFT_FLOAT16, WEFT_INT8, WEFT_BOOL);
  value *x = random_bool(&t->random)
                 ? trial_input(t, type, (int_list){3, own})
                 : op_swap_axes(t->graph, trial_input(t, type, INTS(own[0], own[2], own[1])), 1, 2);
  return op_cast(t->graph, x, WEFT_FLOAT32);
}

/* These operators round the same way everywhere, so a chain of them must be exact. */
static void build_chain(trial *t) {
  graph *g = t->graph;
  dim shape[] = {TRIAL_PICK(t, 1, 2), 0, 0};
  shape[2] = TRIAL_PICK(t, 1, 3, 65, 1025, 4100);
  shape[1] = shape[2] > 100 ? 2 : TRIAL_PICK(t, 1, 17, 70);
  value *x = random_leaf(t, shape), *earlier = x;
  for (dim links = TRIAL_PICK(t, 1, 4, 20); links > 0; links--) {
    value *other = random_bool(&t->random) ? random_leaf(t, shape) : earlier;
    if (random_bool(&t->random)) earlier = x;
    x = TRIAL_PICK(t, 0, 1, 1)
            ? op_binary(g, (op_id)TRIAL_PICK(t, OP_ADD, OP_SUB, OP_MAX, OP_MUL), x, other)
            : op_where(g, op_lesser(g, x, other), op_neg(g, x), other);
  }
  trial_output(
      t,
      op_cast(g, x, (data_type)TRIAL_PICK(t, WEFT_FLOAT32, WEFT_FLOAT16, WEFT_UINT8, WEFT_BOOL)));
}

/* Each row has a scale of its own, and is several pieces long. */
static void build_scale_and_shift(trial *t) {
  graph *g = t->graph;
  value *x = trial_input(t, WEFT_FLOAT32, INTS(3, trial_symbol(t, 0)));
  value *scale = trial_input(t, WEFT_FLOAT32, INTS(3, 1));
  value *y = op_add(g, scale, op_mul(g, x, scale)), *twice = op_mul(g, y, x);
  trial_output(t, op_add(g, op_mul(g, op_add(g, twice, twice), scale), y));
}

static void a_product_that_joins_a_sum_rounds_as_it_would_alone(void **state) {
  (void)state;
  trial_check_seeds(
      (trial_spec){build_scale_and_shift, .steps = 1, .sizes = {{3}, {17}, {1025}, {2100}, {5000}}},
      1);
}

static void chains_broadcast_convert_and_read_through_views(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_chain}, 60);
}

static void build_scaled_rows(trial *t) {
  graph *g = t->graph;
  value *x = trial_input(t, WEFT_FLOAT32, INTS(3, TRIAL_PICK(t, 63, 64, 65, 131, 4100, 4170)));
  if (random_bool(&t->random)) x = op_sub(g, x, trial_input(t, WEFT_FLOAT32, INTS(3, 1)));
  value *scales = trial_input(t, WEFT_FLOAT32, INTS(3, 1));
  value *product = random_bool(&t->random) ? op_mul(g, x, scales) : op_mul(g, scales, x);
  trial_output(t, op_add(g, product, trial_input(t, WEFT_FLOAT32, INTS(3, 1))));
}

static void rows_are_scaled_and_shifted(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_scaled_rows, .absolute = 1e-6, .steps = 1}, 40);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(rows_are_scaled_and_shifted),
      cmocka_unit_test(each_operator_is_within_a_few_ulp),
      cmocka_unit_test(negative_numbers_have_whole_powers),
      cmocka_unit_test(a_product_that_joins_a_sum_rounds_as_it_would_alone),
      cmocka_unit_test(chains_broadcast_convert_and_read_through_views),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
